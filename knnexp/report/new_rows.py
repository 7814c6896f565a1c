"""The kinds of new row that a table allows, each with the score to expect and its flag."""

from typing import NamedTuple

from knnexp.messages import joined
from knnexp.report.commands import quoted
from knnexp.report.text import shortened
from knnexp.results.result import DatasetResult

HEADLINE = "the headline"


class KindOfRow(NamedTuple):
    """One line of the table that begins "If new rows are"."""

    description: str
    score: float
    flag: str  # that makes it the headline


def kinds_of_new_row(dataset: DatasetResult) -> list[KindOfRow]:
    """List the headline's kind of row and then the others. It is empty if there are no others."""
    info = dataset.info
    if not info.other_splits:
        return []
    expected = dataset.recommended.model.expected
    kinds = [KindOfRow(describe_rows(info.splits.method, info.splits.column), expected, HEADLINE)]
    for split in info.other_splits:
        flag = f"--{split.method} {quoted(split.column)}" if split.column else f"--{split.method}"
        kinds.append(KindOfRow(describe_rows(split.method, split.column), split.value, flag))
    return kinds


def describe_rows(method: str, column: str | None) -> str:
    """Say which new rows a method of validation stands for."""
    names = joined(repr(shortened(name, 30)) for name in (column or "").split(","))
    if method == "time":
        return f"later in time ({names})" if column else "later in time"
    if method == "group":
        return f"of another {names}" if column else "of other subjects"
    if method == "blocks":
        return "from another run or subject"
    return "more rows like these"
