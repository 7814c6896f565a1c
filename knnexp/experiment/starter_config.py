"""A commented config that starts from what is found in a table."""

import os
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from knnexp.data.read.loading import column_names
from knnexp.experiment.config.document import Document
from knnexp.experiment.config.experiment import Experiment, check
from knnexp.experiment.config.overrides import override
from knnexp.experiment.config.sources import materialise
from knnexp.experiment.config.yaml_writer import inline
from knnexp.experiment.prepare import Prepared, prepare
from knnexp.experiment.runner import settled
from knnexp.messages import KnnexpError, Notice, counted, listing
from knnexp.report.text import printable
from knnexp.utils.threads import threads_for

TARGET_NAMES = ("target", "label", "class", "outcome")
COMMENT_COLUMN = 32
COMMENT_WIDTH = 96

REMARKS = {
    "k": "5 | [1, 3, 5] | 1..30 | {start: 1, stop: 51, step: 2} | auto",
    "metrics": "`knnexp plugins list` shows all the metrics, scalers and votes",
    "validation": "auto | loo | {method: kfold, folds: 5} | {method: group, column: ...}",
    "scores": "the first one chooses the model",
    "select": "blend | best | one_se",
}
MORE_DATASET_KEYS = {
    "test": ("test.csv", "scored once, with the chosen model"),
    "ignore": ("[notes]", "or `features:` to list the columns to use"),
    "categorical": ("[zip]", "columns of numbers that are codes"),
    "missing": ("[-999]", "more values that mean a gap"),
}
MORE_KEYS = {
    "plugins": ("[my_metric.py]", "`knnexp plugins new metric my_metric` writes one"),
    "predict": ("new_rows.csv", "rows to predict in the report"),
}


def starter_config(document: Document, folder: Path) -> tuple[str, list[Notice]]:
    """The text of a config to be saved in `folder`, and what the user should know about it."""
    guesses = _guess_target(document)
    experiment = check(document)
    try:
        (prepared,) = prepare(experiment, experiment.sources[:1], threads_for(None))
    except KnnexpError as error:
        raise KnnexpError("\n".join([str(error), *(guess.text for guess in guesses)])) from None
    lines = [
        "# A knnexp experiment. Only `dataset` is required; paths start at this file's folder.",
        *_findings(prepared),
        "",
        *_dataset_lines(prepared, folder, guessed=bool(guesses)),
        "",
        *_sweep_lines(experiment, prepared),
    ]
    return "\n".join(lines) + "\n", guesses + [n for n in prepared.notices if n.warning]


def _guess_target(document: Document) -> list[Notice]:
    experiment = check(document)
    source = experiment.sources[0]
    if source.options.target is not None:
        return []
    names = column_names(materialise(source.table, experiment.config.seed), source.options)
    target = next((name for name in names if name.lower() in TARGET_NAMES), names[-1])
    override(document, ("dataset", "target"), target, "--target")
    return [Notice(f"The target is a guess: '{target}'. If that is wrong, give --target COLUMN.")]


def _findings(prepared: Prepared) -> Iterator[str]:
    schema = prepared.data.table.schema
    yield from _comment(
        f"The table has {counted(len(prepared.data.table), 'row')}. It was read as:", ""
    )
    for kind in dict.fromkeys(column.kind for column in schema.features):
        names = listing(column.name for column in schema.features if column.kind == kind)
        yield from _comment(f"{kind}: {names}", "  ")
    if schema.left_out:
        reasons = listing(f"{name} ({reason})" for name, reason in schema.left_out.items())
        yield from _comment(f"left out: {reasons}", "  ")
    for notice in prepared.notices:
        if notice.warning or notice.mended:
            fix = f" To mend it: {notice.fix}" if notice.fix else ""
            yield from _comment(f"{'Warning: ' * notice.warning}{notice.text}{fix}", "")


def _dataset_lines(prepared: Prepared, folder: Path, *, guessed: bool) -> Iterator[str]:
    schema = prepared.data.table.schema
    keys = prepared.data.source.resolved() | {"target": schema.target, "task": schema.task}
    if "path" in keys:
        del keys["name"]
    remarks = {
        "target": "a guess: check it" if guessed else "",
        "task": printable(f"classes: {listing(schema.classes)}") if schema.classes else "",
    }
    yield "dataset:"
    for key, value in keys.items():
        shown = _relative(value, folder) if key in ("path", "test") else value
        yield _line(f"  {key}: {inline(shown)}", remarks.get(key, ""))
    yield from _offers(MORE_DATASET_KEYS, keys, "  ")


def _sweep_lines(experiment: Experiment, prepared: Prepared) -> Iterator[str]:
    keys, chosen = experiment.resolved(), settled(prepared)
    del keys["dataset"]
    keys = {"name": keys["name"], "k": keys["k"]} | chosen | keys | chosen
    if len(keys["validation"]) == 1:
        keys["validation"] = keys["validation"]["method"]
    for key, value in keys.items():
        yield _line(f"{key}: {inline(value)}", REMARKS.get(key, ""))
    yield from _offers(MORE_KEYS, keys, "")


def _offers(offers: dict[str, tuple[str, str]], keys: dict[str, Any], indent: str) -> Iterator[str]:
    for key, (example, remark) in offers.items():
        if key not in keys:
            yield _line(f"{indent}# {key}: {example}", remark)


def _relative(path: str, folder: Path) -> str:
    """Relative where the two may well move together."""
    if Path(path).is_relative_to(folder.parent):
        return Path(os.path.relpath(path, folder)).as_posix()
    return path


def _line(text: str, remark: str) -> str:
    return f"{text:<{COMMENT_COLUMN - 2}}  # {remark}" if remark else text


def _comment(text: str, indent: str) -> list[str]:
    lines = textwrap.wrap(printable(text), COMMENT_WIDTH, subsequent_indent="  ")
    return [f"# {indent}{line}" for line in lines]
