"""Which setting to recommend. The order of the settings never decides."""

import numpy as np
import pandas as pd

from knnexp.messages import KnnexpError
from knnexp.model.scoring.ranking import among_best, as_merit, tolerance
from knnexp.model.scoring.scorer import ScoreInfo
from knnexp.model.setting import PARTS, Part
from knnexp.results.format.manifest import Select
from knnexp.utils.arrays import Ints, Mask


def longest_run(flags: Mask) -> tuple[int, int]:
    """The length and the middle of the longest run of True. Of two, the later one is taken."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    runs = zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True)
    return max((stop - start, (start + stop) // 2) for start, stop in runs)


def best_setting(results: pd.DataFrame, score: ScoreInfo) -> int:
    """The index label of the row with the best validation score.

    Among equals: the middle of the longest run of neighbouring k, and then the alphabet.
    """
    rows = results.sort_values([*PARTS, "k"])
    best = among_best(as_merit(rows["validation"], score))
    parts = rows[list(PARTS)].to_numpy()
    starts = np.flatnonzero((parts[1:] != parts[:-1]).any(axis=1)) + 1
    longest, winner = 0, 0
    for curve in np.split(np.arange(len(rows)), starts):
        if best[curve].any():
            length, middle = longest_run(best[curve])
            if length > longest:
                longest, winner = length, int(curve[middle])
    return int(rows.index[winner])


def recommend(results: pd.DataFrame, score: ScoreInfo, select: Select = "best") -> int:
    """The number of the recommended setting, given a row for each setting on one score."""
    merits = as_merit(results["validation"], score)
    if np.isneginf(merits).all():
        raise KnnexpError(
            f"The {score.title} is undefined on these held-out rows, so no setting can be "
            "recommended. Put another score first under `scores`, or hold out more varied rows."
        )
    best = best_setting(results, score)
    if select != "one_se":
        return best
    slack = np.nan_to_num(results["se"].to_numpy()[best]) + tolerance(merits)
    close = results[merits >= merits[best] - slack]
    return best_setting(close[close["k"] == close["k"].max()], score)


def best_of_each(results: pd.DataFrame, score: ScoreInfo, part: Part) -> dict[str, int]:
    """For each metric (or scaler, or vote), the number of its best setting."""
    return {str(label): best_setting(rows, score) for label, rows in results.groupby(part)}


def leading_settings(results: pd.DataFrame, score: ScoreInfo, chosen: int) -> Ints:
    """The settings that `compare` may ask about, whose out-of-fold results are therefore kept."""
    bests = [number for part in PARTS for number in best_of_each(results, score, part).values()]
    return np.unique(np.array([chosen, *bests], dtype=np.int64))
