"""A neighbour, as explanations and run.json name it."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Neighbour:
    """A training row that voted. Its fields are stored, so add to them and never change one."""

    name: str
    label: str  # its class, or its value
    distance: float | None  # None for a row that the leading setting of a blend lacks
    share: float  # of the vote
    cells: list[str] = field(default_factory=list)  # in the columns that are shown beside it
    shown: dict[str, str] = field(default_factory=dict)  # its cells in the columns under `show`
    adjusted: float | None = None  # its value after a vote has corrected it for its differences
