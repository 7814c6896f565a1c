"""Which values of k the decision maps show."""

import numpy as np

from knnexp.model.scoring.ranking import as_merit
from knnexp.results.overfitting import Diagnosis, KCurve, diagnose
from knnexp.utils.arrays import Ints

N_SLIDER_STEPS = 14
N_PANELS = 3


def panels(curve: KCurve, recommended_k: int | None, limit: int) -> list[tuple[int, str]]:
    """Choose and caption too small a k, the best k and too large a k, none above `limit`."""
    diagnosis = diagnose(curve)
    ks = curve.k[curve.k <= limit]
    largest_k = int(ks[-1])
    best = min(recommended_k or diagnosis.best_k, largest_k)
    too_large = min(_too_large(curve, diagnosis), largest_k)
    shown = {int(ks[0]), best, too_large}
    geometric_middle = _nearest(ks, np.sqrt(ks[0] * ks[-1]))
    for spare in (geometric_middle, largest_k, ks[len(ks) // 2]):
        if len(shown) < N_PANELS:
            shown.add(int(spare))
    return [(k, _caption(k, diagnosis, recommended_k, best)) for k in sorted(shown)]


def _too_large(curve: KCurve, diagnosis: Diagnosis) -> int:
    """Find a k half way down the underfitting end, as the very last map is one colour."""
    if diagnosis.underfits_from is None:  # a k just above the best would show the same map twice
        return int(curve.k[-1]) if curve.k[-1] >= 1.5 * diagnosis.best_k else diagnosis.best_k
    merits = as_merit(curve.validation, curve.score)
    has_fallen = merits <= (merits.max() + merits[-1]) / 2
    return int(curve.k[has_fallen & (curve.k >= diagnosis.underfits_from)][0])


def _caption(k: int, diagnosis: Diagnosis, recommended_k: int | None, best: int) -> str:
    if k == (recommended_k or diagnosis.best_k):
        return "best"
    verdict = diagnosis.verdict(k)
    if verdict:
        return verdict
    return "smaller k" if k < max(best, diagnosis.best_k) else "larger k"


def slider_stops(ks: Ints, shown: list[int]) -> list[int]:
    """Choose the slider's values: all of a short sweep, or `shown` and geometric steps."""
    if len(ks) <= N_SLIDER_STEPS + len(shown):
        return [int(k) for k in ks]
    steps = [_nearest(ks, k) for k in np.geomspace(ks[0], ks[-1], N_SLIDER_STEPS)]
    return sorted({*shown, *steps})


def _nearest(ks: Ints, k: float) -> int:
    return int(ks[np.abs(ks - k).argmin()])
