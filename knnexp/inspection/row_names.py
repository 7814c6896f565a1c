"""Rows, targets and votes by the names that the user knows, in reports and explanations alike."""

import numpy as np

from knnexp.data.schema import Schema
from knnexp.data.table import Table
from knnexp.engine.arrays import Floats
from knnexp.model.searcher import Explanation
from knnexp.results.manifest import Neighbour


def row_name(name: object) -> str:
    """A row with no `id` goes by its number in the file."""
    return name if isinstance(name, str) else f"row {name}"


def target_name(schema: Schema, target: float) -> str:
    """A class by its label; a regression's value to six digits, or to its units if it has more."""
    if schema.classes:
        return schema.classes[int(target)]
    return f"{target:.0f}" if 1e5 <= abs(target) < 1e15 else f"{target:.6g}"


def named_neighbours(table: Table, voters: Explanation, most: int) -> list[Neighbour]:
    return [
        Neighbour(
            name=row_name(table.names[row]),
            label=target_name(table.schema, table.target[row]),
            distance=distance,
            share=share,
        )
        for row, distance, share in zip(
            voters.rows[:most], voters.distances, voters.shares, strict=False
        )
    ]


def named_shares(schema: Schema, shares: Floats, most: int | None = None) -> dict[str, float]:
    """The classes that got a vote, largest share first."""
    leading = np.argsort(-shares, kind="stable")[:most]
    return {schema.classes[c]: float(shares[c]) for c in leading if shares[c] > 0}
