"""How good is the default model on everyday tables: with dates, with text, and with neither?

    python benchmarks/everyday.py FOLDER [--only WORD]

FOLDER holds pairs of files, NAME.csv.gz and NAME_test.csv.gz, whose target is `y`. A name that
starts with `future_` has a date in `when` and a later test part. One that starts with `text_` has
free text in `text`. For the others, peers.csv has the losses of the usual recipe and of CatBoost.
"""

import argparse
import time
import warnings
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor

import knnexp

LEVEL = 0.9


def default_answers(train: pd.DataFrame, test: pd.DataFrame, **keys: Any) -> pd.DataFrame:
    is_regression = train["y"].dtype.kind in "if"
    task = "regression" if is_regression else "classification"
    config = {"dataset": {"target": "y", "task": task, **keys}, "train_rows": 0}
    return knnexp.run(config, data=train).predict(test, interval=LEVEL if is_regression else None)


def rmse(predictions: Any, test: pd.DataFrame) -> float:
    return float(np.sqrt(np.mean((predictions - test["y"]) ** 2)))


def brier(answers: pd.DataFrame) -> float:
    shares = answers.filter(like="share_")
    is_true = shares.columns.to_numpy() == ("share_" + answers["y"].astype(str)).to_numpy()[:, None]
    return float(np.square(shares.to_numpy() - is_true).sum(axis=1).mean())


def boosting_on_calendar(train: pd.DataFrame, test: pd.DataFrame) -> float:
    both = pd.concat([train, test]).drop(columns="y")
    dates = pd.to_datetime(both.pop("when"))
    both = both.assign(
        elapsed=(dates - dates.min()).dt.total_seconds(),
        weekday=dates.dt.weekday,
        hour=dates.dt.hour,
        day=dates.dt.dayofyear,
    )
    both = pd.get_dummies(both)
    model = HistGradientBoostingRegressor(random_state=0).fit(both[: len(train)], train["y"])
    return rmse(model.predict(both[len(train) :]), test)


def measure(name: str, train: pd.DataFrame, test: pd.DataFrame, peers: pd.DataFrame) -> dict:
    start = time.perf_counter()
    answers = default_answers(train, test)
    figures = {"table": name, "seconds": time.perf_counter() - start}
    if name.startswith("future_"):
        ratio = rmse(answers["prediction"], test) / boosting_on_calendar(train, test)
        return figures | {"kind": "futures, to boosting", "ratio": ratio}
    if name.startswith("text_"):
        alone = [
            default_answers(train, test, **keys) for keys in ({"text": "text"}, {"ignore": "text"})
        ]
        ours, *others = [(one["prediction"] != test["y"]).mean() for one in (answers, *alone)]
        return figures | {"kind": "text, to the better alone", "ratio": ours / min(others)}
    if "low" in answers:
        loss = rmse(answers["prediction"], test)
        is_covered = answers["y"].between(answers["low"], answers["high"])
        ranks = answers["prediction"].rank(pct=True, method="first")
        figures["bottom fifth"] = is_covered[ranks <= 0.2].mean()
        figures["top fifth"] = is_covered[ranks > 0.8].mean()
    else:
        loss = brier(answers)
    figures["ahead of CatBoost"] = float(loss < peers.at[name, "catboost"])
    kind = f"{peers.at[name, 'loss']}, to the recipe"
    return figures | {"kind": kind, "ratio": loss / peers.at[name, "recipe"]}


def main() -> None:
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--only", default="", metavar="WORD", help="the tables with it in their name"
    )
    arguments = parser.parse_args()
    peers = pd.read_csv(arguments.folder / "peers.csv", index_col="table")
    rows = []
    for test_file in sorted(arguments.folder.glob("*_test.csv.gz")):
        name = test_file.name.removesuffix("_test.csv.gz")
        if arguments.only not in name:
            continue
        train = pd.read_csv(arguments.folder / f"{name}.csv.gz")
        rows.append(measure(name, train, pd.read_csv(test_file), peers))
    results = pd.DataFrame(rows).set_index("table")
    print(results.round(3).to_string(), end="\n\n")
    means = results.groupby("kind").mean()
    means["geometric mean"] = results.groupby("kind")["ratio"].agg(geometric_mean)
    print(means.round(3).to_string())


if __name__ == "__main__":
    main()
