"""The columns as they were read: used, as what, and left out, why."""

from collections.abc import Iterator

from knnexp.data.derived.calendar import CALENDAR_PARTS
from knnexp.data.derived.flags import FLAG
from knnexp.data.schema import Column, LeftOut, Schema
from knnexp.messages import counted, joined
from knnexp.report.text import shortened

MAX_NAME_LENGTH = 30
MAX_LINE_LENGTH = 80
MAX_USUAL_CATEGORIES = 30
KIND_LABELS = {
    "number": "numbers",
    "date": "dates",
    "ordered": "ordered",
    "category": "categories",
    "text": "text",
}
ASKED_FOR = (
    LeftOut.IGNORED,
    LeftOut.NOT_UNDER_FEATURES,
    LeftOut.NOT_UNDER_TEXT,
    LeftOut.NAMES_ROWS,
    LeftOut.SHOWN,
)


def columns_as_read(schema: Schema, width: int | None) -> Iterator[tuple[str, str]]:
    """Yield a labelled line for each way of using a column. `width` counts an array's columns.

    A long line keeps the columns whose reading is most likely to surprise.
    """
    if schema.image:
        yield "pictures", f"{schema.image[0]} × {schema.image[1]} pixels"
        return
    if not schema.columns and width:
        yield "numbers", f"an array of {counted(width, 'column')}"
        return
    derived: dict[str, list[Column]] = {}
    for column in schema.features:
        if column.source:
            derived.setdefault(column.source, []).append(column)
    for kind, label in KIND_LABELS.items():
        remarks = {
            column.name: _remark(column, derived.get(column.name, []))
            for column in [*schema.inputs, *schema.texts]
            if column.kind == kind
        }
        if remarks:
            yield label, _line(remarks, first=[name for name in remarks if remarks[name]])
    if schema.left_out:
        reasons = schema.left_out_reasons
        words = {name: reason.words for name, reason in reasons.items()}
        guessed = [name for name, reason in reasons.items() if reason not in ASKED_FOR]
        yield "left out", _line(words, first=guessed)


def _remark(column: Column, derived: list[Column]) -> str:
    """Say what is unusual about the way a column was read, if anything."""
    for flag in derived:
        if flag.part == FLAG:
            odd_values = ", ".join(shortened(text, 12) for text in flag.categories[1:4])
            return f"{odd_values} read as missing, and flagged"
    parts = [str(part.part).split()[0] for part in derived if part.part in CALENDAR_PARTS]
    if parts:
        return joined(dict.fromkeys([*parts, "elapsed time"] if column.weight else parts))
    if len(column.categories) > MAX_USUAL_CATEGORIES:
        return counted(len(column.categories), "value")
    if column.kind == "category" and all(text.isdigit() for text in column.categories):
        return "as codes"
    return f"in {column.unit}" if column.unit else ""


def _line(remarks: dict[str, str], first: list[str]) -> str:
    """List columns with their remarks, as many as fit a line. Those in `first` have first claim."""
    entries: dict[str, str] = {}
    for name in dict.fromkeys([*first, *remarks]):
        entry = shortened(name, MAX_NAME_LENGTH)
        if remarks[name]:
            entry += f" ({remarks[name]})"
        if entries and len(", ".join([*entries.values(), entry])) > MAX_LINE_LENGTH:
            break
        entries[name] = entry
    line = ", ".join(entries[name] for name in remarks if name in entries)
    n_omitted = len(remarks) - len(entries)
    return f"{line} and {n_omitted:,} more" if n_omitted else line
