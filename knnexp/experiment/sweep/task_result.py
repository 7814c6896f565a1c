"""What one task of a sweep returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields

import numpy as np

from knnexp.utils.arrays import Array, Floats

# The first axis of every total has two weightings of the rows.
HELD_OUT = 0
TRAIN = 1


@dataclass(frozen=True)
class TaskResult:
    """The results of every vote and k that one search serves, on some rows.

    Attributes:
        totals: Weightings × settings (× classes). They add up over tasks. `model/scoring/totals.py`
            names them.
        outcomes: The `rows` whose outcomes the plan keeps, and for each setting and such row the
            fields of `OutOfFold`. The last axis is the row.
        answers: Empty unless some score needs every answer. Then it has all the `rows`, whether
            each `is_held_out`, and each setting's `outputs`. For classes those are the shares that
            can be above 0: a row has `counts` of them, which belong to `classes`.
    """

    totals: dict[str, Floats] = field(default_factory=dict)
    outcomes: dict[str, Array] = field(default_factory=dict)
    answers: dict[str, Array] = field(default_factory=dict)

    @classmethod
    def over_rows(cls, parts: Sequence["TaskResult"]) -> "TaskResult":
        """Merge the results for different rows, in the order given, so that sums never vary."""
        first, *others = parts
        if not others:
            return first
        return cls(
            {
                name: sum((part.totals[name] for part in others), total)
                for name, total in first.totals.items()
            },
            _concatenated([part.outcomes for part in parts], axis=-1),
            _concatenated([part.answers for part in parts], axis=-1),
        )

    @classmethod
    def over_settings(cls, parts: Sequence["TaskResult"]) -> "TaskResult":
        """Merge the results of different settings for the same rows."""
        return cls(
            _concatenated([part.totals for part in parts], axis=1),
            _concatenated([part.outcomes for part in parts], axis=0),
            _concatenated([part.answers for part in parts], axis=0),
        )

    def to_arrays(self) -> dict[str, Array]:
        """Flatten the result into named arrays, for an .npz file."""
        return {
            f"{group.name}/{name}": array
            for group in fields(self)
            for name, array in getattr(self, group.name).items()
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "TaskResult":
        """Undo `to_arrays`."""
        restored = cls()
        for key, array in arrays.items():
            group, name = key.split("/")
            getattr(restored, group)[name] = array
        return restored


def _concatenated(parts: list[dict[str, Array]], axis: int) -> dict[str, Array]:
    return {name: np.concatenate([part[name] for part in parts], axis=axis) for name in parts[0]}
