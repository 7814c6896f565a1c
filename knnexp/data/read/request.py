"""What is known about a table before it is opened."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from knnexp.data.column_names import name_key
from knnexp.data.options import TableOptions
from knnexp.data.schema import FileRules, Merging, NumberRules, Schema

DEFAULT_FILE_RULES = FileRules()
DEFAULT_NUMBER_RULES = NumberRules()


@dataclass(frozen=True)
class Request:
    """Says which table is expected, and by which rules it is to be read."""

    options: TableOptions
    wanted_names: Sequence[str] = ()  # the names that its header should hold
    training_columns: Sequence[str] = ()  # given only for a test table or rows to predict
    to_predict: bool = False  # every row is owed an answer, so a blank one keeps its place
    schema: Schema | None = None  # how the training table was read, once it has been

    @property
    def is_rereading(self) -> bool:
        """Whether this is a stored run's training table, which its fingerprint will check."""
        return self.schema is not None and not self.training_columns

    @property
    def file_rules(self) -> FileRules:
        """The rules by which the file becomes rows of cells."""
        return self.schema.file_rules if self.schema else DEFAULT_FILE_RULES

    @property
    def label_merging(self) -> Merging | None:
        """Which spellings of a class or a group are one, if the schema says."""
        return self.schema.label_merging if self.schema else None

    def number_rules(self, name: str) -> NumberRules:
        """Return the rules by which a column's cells become numbers."""
        if self.schema is None:
            return DEFAULT_NUMBER_RULES
        return self._feature_number_rules.get(name_key(name), self.schema.label_number_rules)

    def had_column(self, name: str) -> bool:
        """Tell whether the training table had a column of this name."""
        return self.schema is not None and name_key(name) in self._column_keys

    @cached_property
    def _feature_number_rules(self) -> dict[str, NumberRules]:
        assert self.schema is not None
        return {name_key(column.name): column.number_rules for column in self.schema.features}

    @cached_property
    def _column_keys(self) -> set[str]:
        assert self.schema is not None
        return {name_key(name) for name in self.schema.columns}
