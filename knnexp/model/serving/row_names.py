"""Rows, targets and votes by the names that the user knows, in reports and explanations alike."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from knnexp.data.schema import Column, Schema
from knnexp.data.table import Table
from knnexp.model.serving.neighbour import Neighbour
from knnexp.utils.arrays import Floats
from knnexp.utils.number_format import finite_or_none

if TYPE_CHECKING:  # opening a stored run needs this module, and should not wait for numba
    from knnexp.model.fitted_model import Voters

PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")  # a label that pandas reads as an integer


def row_name(name: object) -> str:
    """A row with no `id` goes by its number in the file."""
    return name if isinstance(name, str) else f"row {name}"


def _amount(value: float) -> str:
    """To six digits, or to its units if it has more."""
    return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"


def target_name(schema: Schema, target: float) -> str:
    return schema.classes[int(target)] if schema.classes else _amount(target)


def cell_text(column: Column, value: float | str) -> str:
    if isinstance(value, str) or np.isnan(value):
        return value if isinstance(value, str) else ""
    if column.categories:
        return [*column.categories, "(unseen)"][int(value)]
    if column.kind == "date":
        return str(np.datetime64(round(value * 1440), "m")).removesuffix("T00:00").replace("T", " ")
    return _amount(value)


def named_neighbours(
    table: Table, voters: "Voters", most: int, columns: Sequence[int] = ()
) -> list[Neighbour]:
    loudest = voters.largest_shares(most)
    return [
        Neighbour(
            name=row_name(table.names[row]) if row >= 0 else "(made up)",
            label=target_name(table.schema, voters.targets[at]),
            distance=finite_or_none(voters.distances[at]),
            share=float(voters.shares[at]),
            cells=[
                cell_text(table.schema.features[j], table.features[row, j]) if row >= 0 else ""
                for j in columns
            ],
        )
        for at, row in zip(loudest, voters.rows[loudest], strict=True)
    ]


def named_shares(schema: Schema, shares: Floats, most: int | None = None) -> dict[str, float]:
    """The classes that got a vote, largest share first."""
    leading = np.argsort(-shares, kind="stable")[:most]
    return {schema.classes[c]: float(shares[c]) for c in leading if shares[c] > 0}
