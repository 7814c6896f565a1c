"""One way of holding rows out, which stands for one kind of new row."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

from knnexp.data.folds import (
    AUTO_FOLDS,
    Folds,
    auto_repeats,
    block_folds,
    default_folds,
    group_folds,
    time_folds,
)
from knnexp.data.table import Table
from knnexp.messages import joined
from knnexp.utils.arrays import Ints


@dataclass(frozen=True)
class Split:
    """Describes folds that a table's rows may call for.

    Attributes:
        method: Whether new rows are other subjects, later ones, another run, or more of the same.
        columns: The columns that say which subject or which time a row is of.
        keys: For each row, its group's number or its rank in time.
        may_lead: Whether the evidence is good enough for the headline. If not, it is only shown.
        unusable: The features that the model must do without, as no new row has a known value.
        reason: Why the rows are not shuffled, if this split leads.
    """

    method: Literal["group", "time", "blocks", "shuffle"]
    columns: list[str] = field(default_factory=list)
    keys: Ints | None = None
    may_lead: bool = True
    unusable: list[str] = field(default_factory=list)
    reason: str | None = None

    @property
    def column(self) -> str | None:
        """The columns as `validation.column` names them."""
        return ",".join(self.columns) or None

    @property
    def validation(self) -> dict[str, str]:
        """The `validation` keys that ask for this split."""
        keys = {"method": str(self.method)}
        if self.column:
            keys["column"] = self.column
        return keys

    def take(self, rows: Ints) -> Self:
        """Return the split of some of the rows."""
        return self if self.keys is None else replace(self, keys=self.keys[rows])

    def folds(self, table: Table, seed: int) -> Folds:
        """Make the folds."""
        if self.method == "shuffle":
            return default_folds(table, seed, leave_one_out=False)
        if self.method == "blocks":
            return block_folds(table, AUTO_FOLDS)
        assert self.keys is not None
        if self.method == "time":
            return time_folds(self.keys, joined(map(repr, self.columns)), AUTO_FOLDS)
        repeats = auto_repeats(len(table))
        return group_folds(table, self.keys, self.columns[0], AUTO_FOLDS, seed, repeats)
