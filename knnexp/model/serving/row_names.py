"""Rows, targets and votes by the names that the user knows, in reports and explanations alike."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from knnexp.data.schema import Column, Schema
from knnexp.data.table import Table
from knnexp.model.serving.neighbour import Neighbour
from knnexp.utils.arrays import Array, Floats
from knnexp.utils.number_format import finite_or_none

if TYPE_CHECKING:  # opening a stored run needs this module, and should not wait for numba
    from knnexp.model.fitted_model import Voters

MINUTES_PER_DAY = 1440
PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")  # a label that pandas reads as an integer


def row_name(name: object) -> str:
    """Name a row by its `id`, or by its number in the file if it has none."""
    return name if isinstance(name, str) else f"row {name}"


def shown_cells(shown: dict[str, Array], row: int) -> dict[str, str]:
    """Pick one row's cells from the columns under `show`."""
    return {name: str(cells[row]) for name, cells in shown.items()}


def format_number(number: float) -> str:
    """Format a number to six significant digits, or in full if its whole part is longer."""
    return f"{number:.0f}" if 1e5 <= abs(number) < 1e15 else f"{number:.6g}"


def target_name(schema: Schema, target: float) -> str:
    """Write an encoded target as its class label, or for regression as a number."""
    return schema.classes[int(target)] if schema.classes else format_number(target)


def cell_text(column: Column, cell: float | str) -> str:
    """Write an encoded cell as the user knows it. A missing number is an empty string."""
    if isinstance(cell, str):
        return cell
    if np.isnan(cell):
        return ""
    if column.categories:
        return [*column.categories, "(unseen)"][int(cell)]
    if column.kind == "date":
        moment = np.datetime64(round(cell * MINUTES_PER_DAY), "m")
        return str(moment).removesuffix("T00:00").replace("T", " ")
    return format_number(cell)


def named_neighbours(
    table: Table, voters: "Voters", most: int, columns: Sequence[int] = ()
) -> list[Neighbour]:
    """Describe the `most` neighbours with the largest votes, with their cells in `columns`."""
    schema = table.schema
    features = table.as_seen.features
    neighbours = []
    for voter in voters.largest_shares(most):
        row = voters.rows[voter]
        if row >= 0:
            name = row_name(table.names[row])
            cells = [cell_text(schema.features[j], features[row, j]) for j in columns]
        else:  # a synthetic row from a sampler, which is not in the table
            name = "(made up)"
            cells = [""] * len(columns)
        neighbour = Neighbour(
            name=name,
            label=target_name(schema, voters.targets[voter]),
            distance=finite_or_none(voters.distances[voter]),
            share=float(voters.shares[voter]),
            cells=cells,
            shown=shown_cells(table.shown, row) if row >= 0 else {},
            adjusted=None if voters.adjusted is None else float(voters.adjusted[voter]),
        )
        neighbours.append(neighbour)
    return neighbours


def named_shares(schema: Schema, shares: Floats, most: int | None = None) -> dict[str, float]:
    """Map each class that got a vote to its share, largest first, for up to `most` classes."""
    leading = np.argsort(-shares, kind="stable")[:most]
    return {schema.classes[code]: float(shares[code]) for code in leading if shares[code] > 0}
