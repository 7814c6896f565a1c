"""How good is the default model on rows that it has not seen?

    python benchmarks/defaults.py FOLDER [--group fresh] [--only NAME ...] [--no-peers]

Each table is cut into five outer folds, with copies kept together. A model is tuned on four of
them and scored on the fifth. A figure is its ratio to the usual recipe (standard scaling,
Euclidean, majority vote, k tuned over 1..30): of errors + 1, or of RMSE. Peers are untuned.

FOLDER holds the public files named below. The defaults were chosen on the groups `tuned` and
`usual`, and never on `fresh`.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets, ensemble
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

import knnexp
from knnexp.data.options import TableOptions
from knnexp.data.read.loading import load_table
from knnexp.data.table import Table

OUTER_FOLDS = 5
RECIPE = {"scalers": ["standard"], "metrics": ["euclidean"], "votes": ["majority"], "k": "1..30"}
TUNED = "australian car german kr-vs-k page-blocks splice airfoil communities insurance"
FRESH = "balance dermatology kc1 movement_libras segment casp concrete puma32h wizmir"
GROUPS: dict[str, dict[str, dict[str, Any]]] = {
    "tuned": {f"answers/{name}.csv": {} for name in [*TUNED.split(), "real_estate_valuation"]},
    "fresh": {f"answers/{name}.csv": {} for name in FRESH.split()},
    "usual": {
        **{name: {"target": "target"} for name in ("iris", "wine", "breast_cancer", "digits")},
        "penguins.csv": {"target": "species"},
        "wisc_bc_data.csv": {"target": "diagnosis"},
        "Raisin_Dataset.xlsx": {"target": "Class"},
        "winequality-red.csv": {"target": "quality"},
        "optdigits_train.csv": {"target": "digit"},
        "mushroom.csv": {"target": "class"},
        "letter.csv": {"target": "lettr"},
        "adult.data": {"target": "column15", "header": False},
    },
    "large": {"friedman": {}},
}


def load(folder: Path, file: str, keys: dict[str, Any]) -> Table | None:
    source: Path | pd.DataFrame = folder / file
    if file == "friedman":
        rows, values = datasets.make_friedman1(25_000, noise=1.0, random_state=0)
        source = pd.DataFrame(rows).add_prefix("x").assign(y=values)
    elif "." not in file:
        source = getattr(datasets, f"load_{file}")(as_frame=True).frame
    elif not (folder / file).exists():
        return None
    is_number = file.startswith("answers") and pd.read_csv(source)["y"].dtype.kind in "if"
    options = {"target": "y", **({"task": "regression"} if is_number else {}), **keys}
    return load_table(source, TableOptions(**options))


def outer_splits(table: Table, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    frame = pd.DataFrame(table.features)
    copies = frame.groupby(list(frame.columns), dropna=False).ngroup()
    splitter = StratifiedGroupKFold if table.classes else GroupKFold
    return splitter(OUTER_FOLDS, shuffle=True, random_state=seed).split(frame, table.target, copies)


def by_knnexp(grid: dict[str, Any], table: Table, train: np.ndarray, test: np.ndarray) -> Any:
    frame = pd.DataFrame(table.features).add_prefix("x")
    dataset = {
        "target": "y",
        "task": table.schema.task,
        "features": list(frame.columns),
        "categorical": list(frame.columns[table.schema.categorical]),
    }
    config = {"dataset": dataset, "train_rows": 0, **grid}
    run = knnexp.run(config, data=frame.assign(y=table.target).iloc[train])
    return run.predict(frame.iloc[test])["prediction"]


def by_peer(name: str, table: Table, train: np.ndarray, test: np.ndarray) -> Any:
    from catboost import CatBoostClassifier, CatBoostRegressor

    frame, kind = pd.DataFrame(table.features), "Classifier" if table.classes else "Regressor"
    rows = pd.get_dummies(frame, columns=np.flatnonzero(table.schema.categorical)).to_numpy(float)
    if name == "CatBoost":
        cat = CatBoostClassifier if table.classes else CatBoostRegressor
        model = cat(verbose=False, allow_writing_files=False)
    elif name == "forest":
        model = getattr(ensemble, f"RandomForest{kind}")(random_state=0, n_jobs=-1)
    else:
        model = getattr(ensemble, f"HistGradientBoosting{kind}")(random_state=0)
    return model.fit(rows[train], table.target[train]).predict(rows[test])


def loss(table: Table, predict: Callable[..., Any], seed: int) -> float:
    said = np.empty(len(table))
    for train, test in outer_splits(table, seed):
        said[test] = np.ravel(predict(table, train, test))
    if table.classes:
        return np.count_nonzero(said != table.target) + 1
    return float(np.sqrt(np.mean((said - table.target) ** 2)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--group", nargs="+", choices=GROUPS, default=["tuned", "fresh"])
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these tables alone")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--seed", type=int, default=0, help="of the outer folds")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    peers = [] if arguments.no_peers else ["forest", "boosting", "CatBoost"]
    models = {"default": partial(by_knnexp, {})} | {name: partial(by_peer, name) for name in peers}
    print(f"{'table':<24}{'rows':>7}{'recipe':>11}", *(f"{name:>9}" for name in models), " seconds")
    found = []
    for group in arguments.group:
        for file, keys in GROUPS[group].items():
            name, start = Path(file).stem, time.perf_counter()
            if name in (arguments.only or [name]) and (table := load(arguments.folder, file, keys)):
                recipe = loss(table, partial(by_knnexp, RECIPE), arguments.seed)
                ratios = {own: loss(table, f, arguments.seed) / recipe for own, f in models.items()}
                found.append({"group": group, "task": table.schema.task, **ratios})
                figures = " ".join(f"{ratio:9.3f}" for ratio in ratios.values())
                seconds = time.perf_counter() - start
                print(
                    f"{name:<24}{len(table):>7}{recipe:>11.5g} {figures}{seconds:9.0f}", flush=True
                )
    results = pd.DataFrame(found)
    for by in (["group", "task"], ["task"]):
        print(f"\n{results.groupby(by)[list(models)].mean().round(3)}")
    for rivals in (["forest", "boosting"], ["CatBoost"]) if peers else ():
        wins = (results["default"] < results[rivals].min(axis=1)).groupby(results["group"])
        counts = ", ".join(f"{own.sum()} of {len(own)} {group}" for group, own in wins)
        print(f"The default beats {' and '.join(rivals)} on {counts}.")


if __name__ == "__main__":
    main()
