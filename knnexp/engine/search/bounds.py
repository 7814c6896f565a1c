"""What a metric may promise about itself, to earn the shortlist and the tree."""

from dataclasses import dataclass
from typing import Literal

Norm = Literal["l0", "l1", "l2", "max"]


@dataclass(frozen=True)
class Bound:
    """The promise `distance(a, b) >= factor * norm(a - b) ** power - slack`, on prepared rows.

    With column weights w and differences d (0 or 1 for a category, 0 for a gap), the norms are
    `l1` = Σ w·|d|, `l2` = √Σ w·d² and `max` = max w·|d|. `l0` = Σ w over the columns that differ,
    and to it a gap is one more value.
    """

    norm: Norm
    factor: float = 1.0
    power: float = 1.0
    slack: float = 0.0  # for a metric that snaps rounding noise to 0
