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
from knnexp.experiment.prepare import PreparedDataset, prepare
from knnexp.experiment.runner import settled_keys
from knnexp.messages import KnnexpError, Notice, counted, listing
from knnexp.report.text import printable
from knnexp.utils.threads import threads_for

LIKELY_TARGET_NAMES = ("target", "label", "class", "outcome")
COMMENT_COLUMN = 32
COMMENT_WIDTH = 96

REMARKS = {
    "k": "5 | [1, 3, 5] | 1..30 | {start: 1, stop: 51, step: 2} | auto",
    "metrics": "`knnexp plugins list` shows all the metrics, scalers and votes",
    "validation": "auto | loo | {method: kfold, folds: 5} | {method: group, column: ...}",
    "scores": "the first one chooses the model",
    "select": "blend | best | one_se",
}
# Keys that are shown commented out, each with an example and a remark.
OPTIONAL_DATASET_KEYS = {
    "test": ("test.csv", "scored once, with the chosen model"),
    "ignore": ("[notes]", "or `features:` to list the columns to use"),
    "categorical": ("[zip]", "columns of numbers that are codes"),
    "missing": ("[-999]", "more values that mean missing"),
}
OPTIONAL_TOP_LEVEL_KEYS = {
    "plugins": ("[my_metric.py]", "`knnexp plugins new metric my_metric` writes one"),
    "predict": ("new_rows.csv", "rows to predict in the report"),
}


def starter_config(document: Document, folder: Path) -> tuple[str, list[Notice]]:
    """Return the text of a config to be saved in `folder`, and the notices to show with it."""
    guesses = _guess_target(document)
    experiment = check(document)
    try:
        (prepared,) = prepare(experiment, experiment.sources[:1], threads_for(None))
    except KnnexpError as error:
        # A wrong guess at the target may be the cause.
        guess_texts = [guess.text for guess in guesses]
        raise KnnexpError("\n".join([str(error), *guess_texts])) from None
    lines = [
        "# A knnexp experiment. Only `dataset` is required; paths start at this file's folder.",
        *_findings(prepared),
        "",
        *_dataset_lines(prepared, folder, guessed=bool(guesses)),
        "",
        *_sweep_lines(experiment, prepared),
    ]
    warnings = [notice for notice in prepared.notices if notice.warning]
    return "\n".join(lines) + "\n", guesses + warnings


def _guess_target(document: Document) -> list[Notice]:
    """Set the target if the config has none, and return a notice of the guess."""
    experiment = check(document)
    source = experiment.sources[0]
    if source.options.target is not None:
        return []
    table = materialise(source.table, experiment.config.seed)
    names = column_names(table, source.options)
    likely_names = [name for name in names if name.lower() in LIKELY_TARGET_NAMES]
    target = likely_names[0] if likely_names else names[-1]
    override(document, ("dataset", "target"), target, "--target")
    return [Notice(f"The target is a guess: '{target}'. If that is wrong, give --target COLUMN.")]


def _findings(prepared: PreparedDataset) -> Iterator[str]:
    """Yield comments that say how the table was read, and what is wrong with it."""
    table = prepared.data.table
    schema = table.schema
    yield from _comment(f"The table has {counted(len(table), 'row')}. It was read as:", "")
    for kind in dict.fromkeys(column.kind for column in schema.features):
        names = listing(column.name for column in schema.features if column.kind == kind)
        yield from _comment(f"{kind}: {names}", "  ")
    if schema.left_out:
        reasons = listing(f"{name} ({reason})" for name, reason in schema.left_out.items())
        yield from _comment(f"left out: {reasons}", "  ")
    for notice in prepared.notices:
        if notice.warning:
            yield from _comment(f"Warning: {notice}", "")
        elif notice.mended:
            yield from _comment(str(notice), "")


def _dataset_lines(prepared: PreparedDataset, folder: Path, *, guessed: bool) -> Iterator[str]:
    """Yield the `dataset` section. `guessed` says that the target is a guess."""
    schema = prepared.data.table.schema
    keys = prepared.data.source.resolved() | {"target": schema.target, "task": schema.task}
    if "path" in keys:
        del keys["name"]
    remarks = {}
    if guessed:
        remarks["target"] = "a guess: check it"
    if schema.classes:
        remarks["task"] = printable(f"classes: {listing(schema.classes)}")
    yield "dataset:"
    for key, setting in keys.items():
        if key in ("path", "test"):
            setting = _portable_path(setting, folder)
        yield _with_remark(f"  {key}: {inline(setting)}", remarks.get(key, ""))
    yield from _commented_out(OPTIONAL_DATASET_KEYS, keys, "  ")


def _sweep_lines(experiment: Experiment, prepared: PreparedDataset) -> Iterator[str]:
    """Yield the top-level keys, with the defaults that were chosen for this table written out."""
    configured = experiment.resolved()
    del configured["dataset"]
    chosen = settled_keys(prepared)
    # `name` and `k` come first, then what was chosen for the table, then the rest.
    keys = {"name": configured["name"], "k": configured["k"]} | chosen
    for key, setting in configured.items():
        keys.setdefault(key, setting)
    if len(keys["validation"]) == 1:
        keys["validation"] = keys["validation"]["method"]
    for key, setting in keys.items():
        yield _with_remark(f"{key}: {inline(setting)}", REMARKS.get(key, ""))
    yield from _commented_out(OPTIONAL_TOP_LEVEL_KEYS, keys, "")


def _commented_out(
    optional_keys: dict[str, tuple[str, str]], keys_in_use: dict[str, Any], indent: str
) -> Iterator[str]:
    """Yield a commented-out example of each optional key that the config does not use."""
    for key, (example, remark) in optional_keys.items():
        if key not in keys_in_use:
            yield _with_remark(f"{indent}# {key}: {example}", remark)


def _portable_path(path: str, folder: Path) -> str:
    """Make a path relative to `folder`, if they are close enough to be moved together."""
    if Path(path).is_relative_to(folder.parent):
        return Path(os.path.relpath(path, folder)).as_posix()
    return path


def _with_remark(text: str, remark: str) -> str:
    return f"{text:<{COMMENT_COLUMN - 2}}  # {remark}" if remark else text


def _comment(text: str, indent: str) -> list[str]:
    """Wrap a text into lines of YAML comment."""
    lines = textwrap.wrap(printable(text), COMMENT_WIDTH, subsequent_indent="  ")
    return [f"# {indent}{line}" for line in lines]
