"""Which values of k the decision maps show."""

import numpy as np

from knnexp.model.scoring.ranking import as_merit
from knnexp.results.overfitting import Diagnosis, KCurve, diagnose
from knnexp.utils.arrays import Ints

STOPS = 14


def panels(curve: KCurve, recommended_k: int | None, limit: int) -> list[tuple[int, str]]:
    """Too small, the best and too large a k, up to `limit`, captioned by what the curve shows."""
    diagnosis = diagnose(curve)
    ks = curve.k[curve.k <= limit]
    best = min(recommended_k or diagnosis.best_k, int(ks[-1]))
    shown = {int(ks[0]), best, min(_too_large(curve, diagnosis), int(ks[-1]))}
    for spare in (_nearest(ks, np.sqrt(ks[0] * ks[-1])), ks[-1], ks[len(ks) // 2]):
        if len(shown) < 3:
            shown.add(int(spare))
    return [(k, _caption(k, diagnosis, recommended_k, best)) for k in sorted(shown)]


def _too_large(curve: KCurve, diagnosis: Diagnosis) -> int:
    """Half way down the underfitting end: at its very end a map is one blank colour."""
    if diagnosis.underfits_from is None:  # a k just above the best would show the same map twice
        return int(curve.k[-1]) if curve.k[-1] >= 1.5 * diagnosis.best_k else diagnosis.best_k
    merits = as_merit(curve.validation, curve.score)
    fallen = merits <= (merits.max() + merits[-1]) / 2
    return int(curve.k[fallen & (curve.k >= diagnosis.underfits_from)][0])


def _caption(k: int, diagnosis: Diagnosis, recommended_k: int | None, best: int) -> str:
    if k == (recommended_k or diagnosis.best_k):
        return "best"
    return diagnosis.verdict(k) or ("smaller k" if k < max(best, diagnosis.best_k) else "larger k")


def slider_stops(ks: Ints, shown: list[int]) -> list[int]:
    """Every k of a short sweep; of a long one, `shown` and steps that grow with k."""
    if len(ks) <= STOPS + len(shown):
        return [int(k) for k in ks]
    return sorted({*shown, *(_nearest(ks, k) for k in np.geomspace(ks[0], ks[-1], STOPS))})


def _nearest(ks: Ints, k: float) -> int:
    return int(ks[np.abs(ks - k).argmin()])
