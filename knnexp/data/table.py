"""A typed table: the rows that the engine sees, with their targets and names."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from knnexp.data.derived.text_guesses import GUESS, TextGuesser
from knnexp.data.schema import Column, Kind, Schema
from knnexp.messages import Notice
from knnexp.utils.arrays import Array, Floats, Ints, RowKind, Rows, is_sparse, take_rows
from knnexp.utils.hashing import fingerprint

if TYPE_CHECKING:
    import pandas as pd

LARGE_TABLE_CELLS = 5_000_000


@dataclass
class Table:
    """Labelled rows, ready for an experiment."""

    schema: Schema
    # Rows × columns, in C order. NaN is a missing value, in a categorical column too. In place of
    # a text's guess it has a hash of that text: a model gets its rows from `features_for`.
    features: Rows
    target: Array  # class numbers (int64), or a regression's values (float64)
    names: Array  # the id column's text, or else line numbers (int64)
    split: Floats | None = None  # the column that validation names: values in order, or codes
    split_kind: Kind | None = None
    notices: list[Notice] = field(default_factory=list)
    lines: Ints | None = None  # where each row stands in its file, counted from 1
    positions: Ints | None = None  # among the source's rows of data, before any was left out
    # The columns that are not features, but may say which rows belong together. A date is in days,
    # and any other column is codes, which are equal for equal cells. NaN is a missing value.
    left_out_codes: dict[str, Floats] = field(default_factory=dict)
    left_out_dates: dict[str, Floats] = field(default_factory=dict)
    texts: dict[str, Array] = field(default_factory=dict)  # by column; see `Schema.texts`
    shown: dict[str, Array] = field(default_factory=dict)  # the cells of the columns under `show`
    of_distances: bool = False  # a row holds its distances to every row of the source

    @classmethod
    def from_arrays(cls, features: Rows, target: Array, classes: list[str] | None = None) -> Self:
        """Make a table whose columns are named by their numbers.

        With `classes`, the target holds class numbers. Without, it holds a regression's values.
        """
        if is_sparse(features):
            column_names = ["sparse rows"]
        else:
            column_names = [str(number) for number in range(features.shape[1])]
        schema = Schema(
            features=[Column(name=name, kind="number") for name in column_names],
            target="y",
            task="classification" if classes else "regression",
            classes=classes or [],
            keeps_sign=True,
        )
        positions = np.arange(len(target))
        return cls(schema, features, target, names=positions, positions=positions)

    def __len__(self) -> int:
        return len(self.target)

    @property
    def kind(self) -> RowKind:
        """What a row is: "dense", "sparse", "text" or "distances"."""
        if self.of_distances:
            return "distances"
        if is_sparse(self.features):
            return "sparse"
        return "text" if self.features.dtype == object else "dense"

    @property
    def has_columns(self) -> bool:
        """Whether the rows are dense, with a column for each of the schema's features.

        Only then can a column be scaled, inspected or left out.
        """
        return self.kind == "dense"

    @property
    def is_large(self) -> bool:
        """Whether a copy of the rows takes so much memory that few should exist at once."""
        return bool(self.features.size > LARGE_TABLE_CELLS)

    @property
    def has_sparse_rows(self) -> bool:
        """Whether `features` is a sparse matrix."""
        return self.kind == "sparse"

    @property
    def has_texts(self) -> bool:
        """Whether each row is one text."""
        return self.kind == "text"

    @property
    def takes_matrix_queries(self) -> bool:
        """Whether new rows must come as a matrix, since there are no named columns to read."""
        return self.kind in ("sparse", "distances")

    @property
    def classes(self) -> int:
        """The number of classes, or 0 for regression."""
        return len(self.schema.classes)

    def take(self, rows: Ints) -> Self:
        """Make a table of the rows with these numbers."""

        def take_if_present(array: Any) -> Any:
            return None if array is None else take_rows(array, rows)

        return replace(
            self,
            features=take_if_present(self.features),
            target=take_if_present(self.target),
            names=take_if_present(self.names),
            split=take_if_present(self.split),
            lines=take_if_present(self.lines),
            positions=take_if_present(self.positions),
            texts={name: texts[rows] for name, texts in self.texts.items()},
            shown={name: cells[rows] for name, cells in self.shown.items()},
            left_out_codes={name: codes[rows] for name, codes in self.left_out_codes.items()},
            left_out_dates={name: days[rows] for name, days in self.left_out_dates.items()},
        )

    def column(self, name: str) -> Floats:
        """Return the values of the feature that has this name."""
        names = [column.name for column in self.schema.features]
        return np.asarray(self.features[:, names.index(name)])

    def without_columns(self, names: list[str]) -> Self:
        """Make a table without the features of these names, or any derived from them."""
        if not names:
            return self
        return self._only(lambda column: column.name not in names and column.source not in names)

    def only_weighted_columns(self) -> Self:
        """Make a table without the features whose weight is 0."""
        return self if self.schema.weights.all() else self._only(lambda column: column.weight > 0)

    def _only(self, is_kept: Callable[[Column], bool]) -> Self:
        schema = self.schema
        places = [place for place, column in enumerate(schema.features) if is_kept(column)]
        columns = [schema.features[place] for place in places]
        texts = list(filter(is_kept, schema.texts))
        return replace(
            self,
            schema=schema.model_copy(update={"features": columns, "texts": texts}),
            features=self.features.take(places, axis=1),
            texts={column.name: self.texts[column.name] for column in texts},
        )

    def with_columns(self, columns: list[Column], values: list[Floats]) -> Self:
        """Make a table with these features after its own."""
        schema = self.schema.model_copy(update={"features": [*self.schema.features, *columns]})
        return replace(self, schema=schema, features=np.column_stack([self.features, *values]))

    def features_for(self, train: Ints | None) -> Rows:
        """Return every row's features as a model sees them that trains on these rows, or on all.

        Only the guesses from free text depend on that, since they are learnt from the target.
        """
        if not self.texts:
            return self.features
        features = self.features.copy()
        rows = np.arange(len(self)) if train is None else train
        for name, guesser in self._text_guessers.items():
            features[:, self._places_of_guesses(name)] = guesser.guesses(rows)
        return features

    def features_of_new(self, features: Rows, texts: dict[str, Array]) -> Rows:
        """Return new rows' features, with the guesses from their texts filled in."""
        if not self.texts:
            return features
        features = features.copy()
        for name, guesser in self._text_guessers.items():
            features[:, self._places_of_guesses(name)] = guesser.guess_new(texts[name])
        return features

    @cached_property
    def as_seen(self) -> Self:
        """The table as a model of all its rows sees it, for showing and for rough checks."""
        if not self.texts:
            return self
        schema = self.schema.model_copy(update={"texts": []})
        return replace(self, schema=schema, features=self.features_for(None), texts={})

    @cached_property
    def _text_guessers(self) -> dict[str, TextGuesser]:
        guessers = {}
        for name, texts in self.texts.items():
            columns = [self.schema.features[place] for place in self._places_of_guesses(name)]
            guessers[name] = TextGuesser(texts, self.features, self.target, columns)
        return guessers

    def _places_of_guesses(self, text_name: str) -> list[int]:
        return [
            place
            for place, column in enumerate(self.schema.features)
            if column.source == text_name and column.part == GUESS
        ]

    def forget_left_out_cells(self) -> None:
        """Drop the notices that quote a left-out column, so that no stored file has its cells."""
        left_out = self.schema.left_out
        self.notices = [notice for notice in self.notices if notice.column not in left_out]

    def fingerprints(self) -> dict[str, str]:
        """Hash the features and the labels as read, so that the file's format changes neither."""
        return {
            "features": self._features_fingerprint(),
            "labels": fingerprint([self.schema.task, self.schema.classes], self.target),
        }

    def _features_fingerprint(self) -> str:
        rows = self.features
        columns: list[Any] = [
            (column.name, column.kind, column.categories, column.weight)
            for column in self.schema.features
        ]
        if self.has_texts:
            return fingerprint([columns, rows.tolist()])
        if self.has_sparse_rows:
            shape = [int(length) for length in rows.shape]
            indices = rows.indices.astype(np.int64)
            row_starts = rows.indptr.astype(np.int64)
            return fingerprint([columns, shape], rows.data, indices, row_starts)
        return fingerprint(columns, rows)


@dataclass
class Queries:
    """Rows to predict, read with a training table's schema."""

    frame: "pd.DataFrame"  # the input's columns, as written
    features: Rows  # an unseen category has a code that no training row has
    names: Array
    notices: list[Notice] = field(default_factory=list)
    texts: dict[str, Array] = field(default_factory=dict)
    shown: dict[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.names)
