"""What each column is for: the target, the rows' names, the split, a feature, or nothing."""

from dataclasses import dataclass

from knnexp.data.column_names import Names, named_like_identifier
from knnexp.data.options import TableOptions
from knnexp.data.read.cells import Cells
from knnexp.messages import KnnexpError, Notice, listing

NAMES_ROWS = "names the rows"
NEVER_REPEATS = "an identifier: text that almost never repeats"
NAMED_LIKE_ID = "an identifier, by its name"
EMPTY = "empty"


@dataclass
class Roles:
    """Columns by their names in the file."""

    target: str
    split: str | None
    features: list[str]  # still to be typed, which may leave out more
    left_out: dict[str, str]

    def row_names(self) -> str | None:
        """The column that names the rows best."""
        for wanted in (NAMES_ROWS, NEVER_REPEATS, NAMED_LIKE_ID):
            for name, reason in self.left_out.items():
                if reason == wanted:
                    return name
        return None

    def notices(self, source: str) -> list[Notice]:
        """About the columns that the config did not ask to leave out."""
        notices = []
        for wanted in (NAMED_LIKE_ID, NEVER_REPEATS, EMPTY):
            if names := [repr(name) for name, reason in self.left_out.items() if reason == wanted]:
                notices.append(Notice(f"{source}: left out {listing(names)} ({wanted})."))
        return notices


def assign_roles(cells: Cells, options: TableOptions, split_column: str | None) -> Roles:
    if options.target is None:
        raise KnnexpError(
            f"Which column of {cells.source} is to be predicted? Set `target` (--target on the"
            f" command line) to one of: {listing(map(repr, cells.columns))}."
        )
    names = Names(cells.columns, cells.source)
    target = names.find(options.target, "target")
    split = names.find(split_column, "validation") if split_column else None
    named = {
        key: [names.find(name, key) for name in listed] for key, listed in _keys(options).items()
    }
    for key in ("id", "ignore", "features"):
        if target in named[key]:
            raise KnnexpError(f"'{target}' is the target, so it cannot be under `{key}` too.")
    if split == target:
        raise KnnexpError(f"'{target}' is the target, so validation cannot split by it.")
    if both := set(named["features"]) & {*named["ignore"], *named["id"]}:
        raise KnnexpError(f"'{min(both)}' is under `features`, and under `ignore` or `id` too.")
    reasons = dict.fromkeys(named["ignore"], "ignored")
    reasons |= dict.fromkeys(filter(None, [split]), "splits the folds")
    reasons |= dict.fromkeys(named["id"], NAMES_ROWS)
    meant = {*named["features"], *named["categorical"], *named["ordered"], *named["weights"]}
    chosen = set(named["features"] if options.features is not None else cells.columns)
    for name in cells.columns:
        if name not in chosen:
            reasons.setdefault(name, "not under `features`")
        elif name not in meant and named_like_identifier(name):
            reasons.setdefault(name, NAMED_LIKE_ID)
    others = [name for name in cells.columns if name != target]
    left_out = {name: reasons[name] for name in others if name in reasons}
    return Roles(target, split, [name for name in others if name not in reasons], left_out)


def _keys(options: TableOptions) -> dict[str, list[str]]:
    """The columns that each key names."""
    by_column = {"missing": options.missing, "date_format": options.date_format}
    return {
        "id": [options.id] if options.id else [],
        "ignore": options.ignore,
        "features": options.features or [],
        "categorical": options.categorical,
        "ordered": list(options.ordered),
        "weights": list(options.weights),
    } | {key: list(value) for key, value in by_column.items() if isinstance(value, dict)}
