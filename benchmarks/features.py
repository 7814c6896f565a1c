"""Times every command and Python entry point, and each built-in, on tables of five shapes.

Each time is also given in searches: one `knnexp.nearest` of the table's rows among themselves.
"""

import contextlib
import io
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import tables
import yaml
from scipy import sparse
from sklearn.metrics import pairwise_distances
from timing import once

import knnexp
from knnexp.cli import main as command_line
from knnexp.plugins.builtin import load_registry

K = 30
MOST_FOR_ALL_PAIRS = 10_000
SHAPES = {  # rows, columns, classes
    "small": (300, 8, 3),
    "usual": (10_000, 20, 5),
    "large": (100_000, 20, 5),
    "wide": (2_000, 5_000, 3),
    "classes": (20_000, 20, 1_000),
}
CONFIG = {
    "dataset": {"target": "label"},
    "k": f"1..{K}",
    "metrics": ["euclidean"],
    "scalers": ["standard"],
    "votes": ["majority"],
    "validation": {"method": "kfold"},
}

Job = tuple[str, Callable[[], object]]


def command(*arguments: object) -> None:
    quiet = io.TextIOWrapper(io.BytesIO())
    with contextlib.redirect_stdout(quiet), contextlib.redirect_stderr(quiet):
        try:
            command_line(list(map(str, arguments)))
        except SystemExit as ending:
            assert not ending.code, arguments


def built_ins(table: pd.DataFrame, numeric: pd.DataFrame) -> Iterator[Job]:
    registry = load_registry()
    for kind in (knnexp.Metric, knnexp.Scaler, knnexp.Vote, knnexp.Sampler, knnexp.Score):
        for entry in registry.entries(kind):
            part = entry.component
            if "dense" in getattr(part, "row_kinds", ["dense"]):
                data = table if "classification" in part.tasks else numeric
                config = CONFIG | {f"{kind.kind}s": [part.name]}
                config |= {"positive": "c0"} if kind is knnexp.Score and data is table else {}
                config |= {"k": 5} if getattr(part, "each_class", False) else {}  # all rows vote
                yield f"{kind.kind} {part.name}", partial(knnexp.run, config, data=data)


def other_rows(table: pd.DataFrame) -> Iterator[Job]:
    rows, labels = tables.numbers(table), table["label"].to_numpy()
    config = CONFIG | {"dataset": {}, "scalers": ["none"]}
    yield "rows array", partial(knnexp.run, config, data=(rows, labels))
    few = sparse.csr_array(rows * (np.abs(rows) > 1.6))
    yield "rows sparse", partial(knnexp.run, config, data=(few, labels))
    texts = tables.texts(len(table), 20)
    config |= {"dataset": {"target": "label", "text": "text"}}
    yield "rows tfidf", partial(knnexp.run, config | {"metrics": "tfidf"}, data=texts)
    if len(table) <= MOST_FOR_ALL_PAIRS:
        names = tables.texts(len(table), 3)
        yield (
            "rows levenshtein",
            partial(knnexp.run, config | {"metrics": "levenshtein"}, data=names),
        )
        config |= {"dataset": {}, "metrics": "precomputed"}
        yield (
            "rows precomputed",
            partial(knnexp.run, config, data=(pairwise_distances(rows), labels)),
        )


def decisions(table: pd.DataFrame, numeric: pd.DataFrame) -> Iterator[Job]:
    two = table.assign(label=np.where(table["label"] == "c0", "yes", "no"))
    costs = {"costs": {"yes": {"no": 5}}}
    yield "python costs", partial(knnexp.run, CONFIG | costs, data=two)
    yield "python blend", partial(knnexp.run, CONFIG | {"select": "blend"}, data=table)
    yield "python default", partial(knnexp.run, {"dataset": {"target": "label"}}, data=table)
    yield "python linear", partial(knnexp.run, CONFIG | {"references": "linear"}, data=table)
    values = knnexp.run(CONFIG, data=numeric)
    yield "python interval", partial(values.predict, numeric, interval=0.9)
    yield "python predictions", lambda: values.predictions
    yield "python export", partial(values.export, "values.knnexp")
    yield "python load exported", lambda: knnexp.load("values.knnexp").predict(numeric[:1])


def entry_points(table: pd.DataFrame, numeric: pd.DataFrame) -> Iterator[Job]:
    rows = table.drop(columns="label")
    table.to_csv("table.csv", index=False, float_format="%.5g")
    Path("run.yaml").write_text(
        yaml.safe_dump(CONFIG | {"dataset": {"path": "table.csv", "target": "label"}})
    )
    table[:3].to_csv("few.csv", index=False)
    command("run", "run.yaml", "--out", "stored")
    command("run", "run.yaml", "--out", "other", "--no-report", "--set", "metrics=manhattan")
    yield "command run", partial(command, "run", "run.yaml", "--out", "a")
    yield (
        "command run --no-report",
        partial(command, "run", "run.yaml", "--out", "b", "--no-report"),
    )
    yield "command run, no config", partial(command, "run", "table.csv", "--target", "label")
    yield (
        "command run --dry-run",
        partial(command, "run", "table.csv", "--target", "label", "--dry-run"),
    )
    yield "command predict", partial(command, "predict", "stored", "table.csv", "--out", "out.csv")
    yield "command predict --explain", partial(command, "predict", "stored", "few.csv", "--explain")
    yield "command export", partial(command, "export", "stored", "model.knnexp")
    yield "command predict exported", partial(command, "predict", "model.knnexp", "few.csv")
    yield "command compare", partial(command, "compare", "stored", "other", "--out", "c")
    yield "command report", partial(command, "report", "stored")
    yield "command list", partial(command, "list")
    yield "command init", partial(command, "init", "table.csv", "--target", "label")
    yield "python load", partial(knnexp.load, "stored")
    yield "python Run.predict", lambda: knnexp.load("stored").predict(rows)
    yield "python Run.plot", lambda: knnexp.load("stored").plot()
    yield "python Run.estimator", lambda: knnexp.load("stored").estimator()
    yield (
        "python KNNClassifier",
        lambda: knnexp.KNNClassifier().fit(rows, table["label"]).predict(rows),
    )
    yield (
        "python KNNClassifier, auto",
        lambda: knnexp.KNNClassifier("auto").fit(rows, table["label"]),
    )
    yield (
        "python KNNRegressor",
        lambda: knnexp.KNNRegressor().fit(rows, numeric["label"]).predict(rows),
    )


def measure(shape: str, only: str) -> None:
    rows, columns, classes = SHAPES[shape]
    table, numeric = tables.labelled(rows, columns, classes), tables.labelled(rows, columns, 0)
    search = partial(knnexp.nearest, *[tables.numbers(table)] * 2, K)
    unit = min(once(search)[0] for _ in range(2))
    print(f"\n{shape}: {rows:,} × {columns:,}, {classes:,} classes; one search {unit:.3f} s")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, job in chain(
            built_ins(table, numeric),
            other_rows(table),
            decisions(table, numeric),
            entry_points(table, numeric),
        ):
            if only in name:
                try:
                    seconds, _ = once(job)
                    print(f"{name:30} {seconds:8.2f} s {seconds / unit:8.1f}", flush=True)
                except knnexp.KnnexpError as error:
                    print(f"{name:30} refused: {error}")


def main() -> None:
    """`--only wide:metric` picks a shape and the rows whose name holds the text."""
    warnings.simplefilter("ignore", knnexp.KnnexpWarning)
    shapes, _, only = tables.arguments(__doc__).only.partition(":")
    for shape in SHAPES:
        if shapes in shape:
            measure(shape, only)


if __name__ == "__main__":
    main()
