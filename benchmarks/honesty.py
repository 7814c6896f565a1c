"""Simulations of whether the headline, the corrected score and `compare` can be trusted.

    python benchmarks/honesty.py headline [--trials 30] [--case NAME]
    python benchmarks/honesty.py corrected [--trials 30] [--case NAME]
    python benchmarks/honesty.py compare [--trials 40] [--case NAME]
    python benchmarks/honesty.py winners [--trials 200] [--case NAME]
    python benchmarks/honesty.py linear [--trials 20] [--case SCORE]

The tables are made here, so the truth is known. Trial i uses seed i. With a checkout of 0.2.0
first on PYTHONPATH, the same commands measure that release.
"""

import argparse
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

import knnexp
from knnexp.results.result import RunResult

try:
    from knnexp.results.compare.compare import compare
except ImportError:  # 0.2.0
    from knnexp.analysis.compare import compare

LEVEL = 0.05
ROWS, COLUMNS = 200, 4
TABLE_ROWS, FRESH_ROWS = 400, 5000
RUNS_A_SIDE = 3
GRID = {  # 200 settings
    "k": "1..25",
    "metrics": ["euclidean", "manhattan"],
    "scalers": ["none", "standard"],
    "votes": ["majority", "distance"],
}
ONE_SETTING = {"k": 5, "metrics": ["euclidean"], "scalers": ["none"], "votes": ["majority"]}
KFOLD = {"validation": {"method": "kfold", "folds": 5}}
LOO = {"validation": "loo", "scalers": ["none"], "k": "1..50"}
HOLDOUT = {"validation": {"method": "holdout", "fraction": 0.3}}

Tables = tuple[pd.DataFrame, pd.DataFrame]  # to train on, and fresh


@dataclass(frozen=True)
class Case:
    signal: float = 0.0  # how far apart the two classes' means are, in each column
    config: dict[str, Any] = field(default_factory=dict)
    second: dict[str, Any] = field(default_factory=dict)  # what the second run changes
    second_signal: float | None = None


CORRECTED = {
    "noise": Case(),
    "noise-kfold": Case(config=KFOLD),
    "noise-loo": Case(config=LOO),
    "noise-one-se": Case(config={"select": "one_se"}),
    "noise-auc": Case(config={"scores": ["roc_auc"]}),
    "signal": Case(0.6),
}
COMPARE = {
    "noise": Case(),
    "signal": Case(0.6),
    "signal-kfold": Case(0.6, KFOLD),
    "noise-loo": Case(config=LOO),
    "signal-loo": Case(0.6, LOO),
    "signal-holdout": Case(0.6, HOLDOUT),
    "one-setting-loo": Case(0.6, LOO | ONE_SETTING | {"k": 1}),
    "noise-unequal-sweeps": Case(config=KFOLD, second=ONE_SETTING),
    "real-gap": Case(0.3, KFOLD, second_signal=1.0),
}


def table(labels: np.ndarray, signal: float, random: np.random.Generator) -> pd.DataFrame:
    features = random.normal(size=(len(labels), COLUMNS)) + signal * labels[:, None]
    return pd.DataFrame(features).add_prefix("x").assign(y=labels)


def balanced(rows: int, random: np.random.Generator) -> np.ndarray:
    return random.permutation(rows) % 2


def sweep(
    frame: pd.DataFrame, config: dict[str, Any], test: pd.DataFrame | None = None
) -> RunResult:
    config = {"dataset": {"target": "y"}, "train_rows": 0, **GRID, **config}
    return knnexp.run(config, data=frame, test=test, jobs=1)._result


def labelled(features: np.ndarray, signal: np.ndarray, random: np.random.Generator) -> pd.DataFrame:
    labels = signal + random.normal(size=len(signal)) > 0
    return pd.DataFrame(features).add_prefix("x").assign(y=np.where(labels, "yes", "no"))


def independent(random: np.random.Generator, strength: float = 1.0) -> Tables:
    rows = random.normal(size=(TABLE_ROWS + FRESH_ROWS, COLUMNS))
    frame = labelled(rows, strength * (rows[:, 0] + np.sin(2 * rows[:, 1])), random)
    return frame[:TABLE_ROWS], frame[TABLE_ROWS:]


def values(random: np.random.Generator) -> Tables:
    rows = random.normal(size=(TABLE_ROWS + FRESH_ROWS, COLUMNS))
    frame = pd.DataFrame(rows).add_prefix("x")
    frame["y"] = rows[:, 0] + np.sin(2 * rows[:, 1]) + random.normal(0, 0.5, len(rows))
    return frame[:TABLE_ROWS], frame[TABLE_ROWS:]


def panel(random: np.random.Generator) -> Tables:
    """Twenty shops, each with a level of its own, under one drift. The fresh rows are later."""
    day, shop = np.divmod(np.arange(TABLE_ROWS * 7 // 6), 20)
    drift = random.normal(0, 0.5, day.max() + 1).cumsum()[day]
    frame = pd.DataFrame({"x": random.normal(size=len(day)), "shop": [f"s{n}" for n in shop]})
    frame["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D")
    frame["y"] = frame["x"] + random.normal(size=20)[shop] + drift + random.normal(0, 0.3, len(day))
    return frame[:TABLE_ROWS].sample(frac=1, random_state=random), frame[TABLE_ROWS:]


def ignored(random: np.random.Generator) -> Tables:
    """The grouped rows, under a config that ignores their identifier."""
    train, fresh = grouped(random)
    train.attrs["dataset"] = {"ignore": ["patient_id"]}
    return train, fresh


def grouped(random: np.random.Generator, named: bool = True) -> Tables:
    """Four rows of each patient, whose label is partly her own."""
    patient = np.arange(TABLE_ROWS + FRESH_ROWS) // 4
    own = random.normal(size=(patient.max() + 1, COLUMNS + 1))[patient]
    rows = own[:, 1:] + random.normal(0, 0.1, (len(patient), COLUMNS))
    frame = labelled(rows, 3 * own[:, 0] + 3 * own[:, 1], random)
    if not named:
        return frame[:TABLE_ROWS], frame[TABLE_ROWS:]
    frame["patient_id"] = patient
    return frame[:TABLE_ROWS].sample(frac=1, random_state=random), frame[TABLE_ROWS:]


def drifting(random: np.random.Generator) -> Tables:
    """The level and two columns wander. The fresh rows are the period that follows."""
    count = TABLE_ROWS + TABLE_ROWS // 6
    rows, walks = random.normal(size=(count, 2)), random.normal(0, 0.15, (count, 3)).cumsum(axis=0)
    frame = pd.DataFrame(np.hstack([rows, walks[:, 1:]])).add_prefix("x")
    frame["day"] = pd.date_range("2020-01-01", periods=count)
    frame["y"] = rows[:, 0] + walks[:, 0] + random.normal(0, 0.3, count)
    return frame[:TABLE_ROWS].sample(frac=1, random_state=random), frame[TABLE_ROWS:]


def copied(random: np.random.Generator) -> Tables:
    train, fresh = independent(random)
    return train[: TABLE_ROWS // 2].sample(TABLE_ROWS, replace=True, random_state=random), fresh


def common(random: np.random.Generator) -> Tables:
    """Two rows in five are all zeros, with one label."""
    frame = pd.concat(independent(random), ignore_index=True)
    frame.loc[random.random(len(frame)) < 0.4] = [0.0] * COLUMNS + ["no"]
    return frame[:TABLE_ROWS], frame[TABLE_ROWS:]


HEADLINE = {
    "independent": independent,
    "values": values,
    "noise": partial(independent, strength=0.0),
    "grouped": grouped,
    "replicates": partial(grouped, named=False),
    "drifting": drifting,
    "ignored": ignored,
    "panel": panel,
    "copied": copied,
    "common": common,
}


def headline_trials(make: Callable[[np.random.Generator], Tables], seeds: range) -> str:
    """A run with no config, and its model's score on fresh rows from the same process."""
    found, methods = [], Counter[str]()
    for seed in seeds:
        train, fresh = make(np.random.default_rng(seed))
        dataset = {"target": "y", **train.attrs.get("dataset", {})}
        run = knnexp.run({"dataset": dataset, "train_rows": 0}, data=train)
        said, model = run.predict(fresh)["prediction"], run.recommended[0].model
        is_value = said.dtype.kind == "f"
        truth = (
            np.sqrt(np.mean((said - fresh["y"]) ** 2)) if is_value else np.mean(said == fresh["y"])
        )
        found.append((model.corrected, truth, model.interval[0] <= truth <= model.interval[1]))
        methods[run._result.datasets[0].info.splits.method] += 1
    expected, truth, covered = np.mean(found, axis=0)
    return (
        f"expected {expected:.3f}, fresh rows {truth:.3f}; the interval holds that in "
        f"{covered:.0%}; folds: {dict(methods)}"
    )


def corrected_trials(case: Case, seeds: range) -> str:
    """The winner's three scores, the last on fresh rows, and how often the interval holds it."""
    found = []
    for seed in seeds:
        random = np.random.default_rng(seed)
        frame, fresh = (table(balanced(n, random), case.signal, random) for n in (ROWS, FRESH_ROWS))
        best = sweep(frame, case.config | {"seed": seed}, fresh).datasets[0].recommended
        low, high = best.interval
        found.append((best.validation, best.corrected, best.test, low <= best.test <= high))
    validation, corrected, truth, covered = np.mean(found, axis=0)
    return (
        f"best validation {validation:.3f}, corrected {corrected:.3f}, fresh rows {truth:.3f}; "
        f"the interval holds that in {covered:.0%}"
    )


def compare_trials(case: Case, seeds: range) -> str:
    """Runs on the same labels and folds, each with columns of its own, compared two at a time."""
    pairs = []
    for seed in seeds:
        random = np.random.default_rng(seed)
        labels, config = balanced(ROWS, random), case.config | {"seed": seed}
        sides = (case.signal, config), (case.second_signal or case.signal, config | case.second)
        firsts, seconds = (
            [sweep(table(labels, signal, random), keys) for _ in range(RUNS_A_SIDE)]
            for signal, keys in sides
        )
        pairs += [compare(two).pairs[0] for two in product(firsts, seconds)]
    verdicts = np.mean([pair.better is not None for pair in pairs])
    small_p = np.mean([pair.p_value < LEVEL for pair in pairs])
    return f"of {len(pairs)} pairs, {verdicts:.1%} got a winner and {small_p:.1%} had p < {LEVEL}"


FOUR_SCALERS = ["none", "standard", "quantile", "within_class"]
# Gower ignores the scaler, so beside it Manhattan has four times the tries.
WINNERS = {
    "equal-grids": Case(config={"metrics": ["manhattan", "euclidean"], "scalers": ["standard"]}),
    "unequal-grids": Case(config={"metrics": ["manhattan", "gower"], "scalers": FOUR_SCALERS}),
    "unequal-grids-holdout": Case(
        config={"metrics": ["manhattan", "gower"], "scalers": FOUR_SCALERS, **HOLDOUT}
    ),
    "small-gap": Case(0.8, {"metrics": ["euclidean", "canberra"], "scalers": ["none"]}),
    "large-gap": Case(0.8, {"metrics": ["euclidean", "jaccard"], "scalers": ["none"]}),
}
STUDY_SIZE, STUDY_ROWS = 10, 120


def winner_trials(case: Case, seeds: range) -> str:
    """Two metrics on one table, and over studies of ten tables that are drawn from those."""
    runs = []
    for seed in seeds:
        random = np.random.default_rng(seed)
        frame = table(balanced(STUDY_ROWS, random), case.signal, random)
        keys = {"k": "1..15", "name": str(seed), "seed": seed, **KFOLD, **case.config}
        runs.append(sweep(frame, keys | {"dataset": {"name": str(seed), "target": "y"}}))
    within = [compare([run], "metric").pairs[0].better for run in runs]
    across = []
    for seed in seeds:
        study = np.random.default_rng(seed).choice(len(runs), STUDY_SIZE, replace=False)
        across.append(compare([runs[number] for number in study], "metric").across.pairs[0].better)
    rates = [np.mean([winner is not None for winner in verdicts]) for verdicts in (within, across)]
    return f"a winner on {rates[0]:.1%} of the tables, and in {rates[1]:.1%} of the studies of ten"


LINEAR_SCORES = [
    "accuracy",
    "balanced_accuracy",
    "macro_f1",
    "mcc",
    "kappa",
    "precision",
    "recall",
    "f1",
    "roc_auc",
    "average_precision",
    "log_loss",
    "brier",
    "rmse",
    "mae",
    "r2",
]


def linear_trials(score: str, seeds: range) -> str:
    """How often kNN is said to beat the linear model, where the truth is linear."""
    wins = 0
    for seed in seeds:
        random = np.random.default_rng([seed, LINEAR_SCORES.index(score)])
        features = random.normal(size=(TABLE_ROWS, COLUMNS))
        signal = features[:, 0] + 0.7 * features[:, 1]
        frame = labelled(features, signal - 2, random)  # one row in ten is a "yes"
        if score in ("rmse", "mae", "r2"):
            frame["y"] = signal + random.normal(size=TABLE_ROWS)
        config = {"dataset": {"target": "y"}, "scores": [score], "references": ["linear"], **KFOLD}
        run = knnexp.run(config | {"train_rows": 0}, data=frame)
        wins += run._result.datasets[0].info.reference_tests[0].lead == "ours"
    return f"kNN beats the linear model in {wins}"


def main() -> None:
    warnings.simplefilter("ignore")
    studies = {
        "headline": (HEADLINE, headline_trials, 30),
        "corrected": (CORRECTED, corrected_trials, 30),
        "compare": (COMPARE, compare_trials, 40),
        "winners": (WINNERS, winner_trials, 200),
        "linear": ({score: score for score in LINEAR_SCORES}, linear_trials, 20),
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", choices=studies)
    parser.add_argument("--trials", type=int)
    parser.add_argument("--case", action="append")
    arguments = parser.parse_args()
    cases, simulate, usual_trials = studies[arguments.study]
    seeds = range(arguments.trials or usual_trials)
    for name, case in cases.items():
        if name in (arguments.case or cases):
            print(f"{name}, {len(seeds)} trials: {simulate(case, seeds)}", flush=True)


if __name__ == "__main__":
    main()
