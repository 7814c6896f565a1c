"""Times every command and Python entry point, and each built-in, on tables of five shapes.

Each time is also given in searches: one `knnexp.nearest` of the table's rows among themselves.
"""

import contextlib
import io
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd
import tables
import yaml
from timing import once

import knnexp
from knnexp.builtin import load_registry
from knnexp.cli import main as command_line
from knnexp.scoring.scores import SCORES

K = 30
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
    for kind in (knnexp.Metric, knnexp.Scaler, knnexp.Vote):
        for name in registry.names(kind):
            config = CONFIG | {f"{kind.kind}s": [name]}
            yield f"{kind.kind} {name}", partial(knnexp.run, config, data=table)
    for name, score in SCORES.items():
        data = table if score.task == "classification" else numeric
        yield f"score {name}", partial(knnexp.run, CONFIG | {"scores": [name]}, data=data)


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
        for name, job in [*built_ins(table, numeric), *entry_points(table, numeric)]:
            if only in name:
                try:
                    seconds, _ = once(job)
                    print(f"{name:30} {seconds:8.2f} s {seconds / unit:8.1f}", flush=True)
                except knnexp.KnnexpError as error:
                    print(f"{name:30} refused: {error}")


def main() -> None:
    """`--only wide:metric` picks a shape and the rows whose name holds the text."""
    shapes, _, only = tables.arguments(__doc__).only.partition(":")
    for shape in SHAPES:
        if shapes in shape:
            measure(shape, only)


if __name__ == "__main__":
    main()
