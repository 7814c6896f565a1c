"""Which of some scores is best, and which are equal."""

from typing import Any

import numpy as np

from knnexp.model.scoring.scorer import ScoreInfo
from knnexp.utils.arrays import TIE_TOLERANCE, Floats, Mask


def as_merit(values: Any, score: ScoreInfo) -> Floats:
    """Scores turned so that more is better, with an undefined one worst of all."""
    turned = score.sign * np.asarray(values, dtype=np.float64)
    return np.where(np.isfinite(turned), turned, -np.inf)


def tolerance(merits: Floats) -> float:
    """How close two scores must be to count as equal. It is relative, as an error has a unit."""
    return TIE_TOLERANCE * float(np.abs(merits[np.isfinite(merits)]).max(initial=0.0))


def among_best(merits: Floats) -> Mask:
    """Whether each is equal to the best along the last axis."""
    return np.asarray(merits >= merits.max(axis=-1, keepdims=True) - tolerance(merits))
