"""Which of some scores is best, and which are equal."""

from typing import Any

import numpy as np

from knnexp.model.scoring.scorer import ScoreInfo
from knnexp.utils.arrays import TIE_TOLERANCE, Floats, Mask


def as_merit(values: Any, score: ScoreInfo) -> Floats:
    """Turn scores into merits, for which higher is better and an undefined score is worst."""
    merits = score.sign * np.asarray(values, dtype=np.float64)
    return np.where(np.isfinite(merits), merits, -np.inf)


def tolerance(merits: Floats) -> float:
    """Return the gap within which scores count as equal. It is relative, as errors have units."""
    return TIE_TOLERANCE * float(np.abs(merits[np.isfinite(merits)]).max(initial=0.0))


def among_best(merits: Floats) -> Mask:
    """Mark the merits that equal the best along the last axis."""
    return np.asarray(merits >= merits.max(axis=-1, keepdims=True) - tolerance(merits))
