"""Which setting to recommend. The order of the settings never decides."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from knnexp.messages import KnnexpError
from knnexp.model.scoring.ranking import among_best, as_merit, tolerance
from knnexp.model.scoring.scorer import ScoreInfo
from knnexp.model.setting import PARTS, Part
from knnexp.results.format.manifest import Select
from knnexp.utils.arrays import Ints, Mask

PLAIN_METRICS = ["euclidean", "manhattan"]


def longest_run(flags: Mask) -> tuple[int, int]:
    """Find the length and the middle of the longest run of True. The later of two equals wins."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    runs = zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True)
    return max((stop - start, (start + stop) // 2) for start, stop in runs)


def best_setting(results: pd.DataFrame, score: ScoreInfo) -> int:
    """Find the index label of the row with the best validation score.

    Ties go to the middle of the longest run of neighbouring k, and then to alphabetical order.
    """
    rows = results.sort_values([*PARTS, "k"])
    is_best = among_best(as_merit(rows["validation"], score))
    parts = rows[list(PARTS)].to_numpy()
    # A curve is a stretch of rows that differ only in k.
    curve_starts = np.flatnonzero((parts[1:] != parts[:-1]).any(axis=1)) + 1
    longest = 0
    winner = 0
    for curve in np.split(np.arange(len(rows)), curve_starts):
        if is_best[curve].any():
            length, middle = longest_run(is_best[curve])
            if length > longest:
                longest = length
                winner = int(curve[middle])
    return int(rows.index[winner])


def recommend(results: pd.DataFrame, score: ScoreInfo, select: Select = "best") -> int:
    """Choose the number of the setting to recommend, given a row for each setting on one score.

    `one_se` takes the largest k that is within one standard error of the best score.
    """
    merits = as_merit(results["validation"], score)
    if np.isneginf(merits).all():
        raise KnnexpError(
            f"The {score.title} is undefined on these held-out rows, so no setting can be "
            "recommended. Put another score first under `scores`, or hold out more varied rows."
        )
    best = best_setting(results, score)
    if select != "one_se":
        return best
    margin = np.nan_to_num(results["se"].to_numpy()[best]) + tolerance(merits)
    within_margin = results[merits >= merits[best] - margin]
    largest_k = within_margin["k"].max()
    return best_setting(within_margin[within_margin["k"] == largest_k], score)


def plain_settings(results: pd.DataFrame) -> Ints:
    """List a tuned run's plain settings: standard scaling, the usual metrics and the majority vote.

    Rows with no columns have no scaler and no learned metric, so any of their metrics is plain.
    """
    is_plain = results["vote"] == "majority"
    if (results["scaler"] == "standard").any():
        is_plain &= (results["scaler"] == "standard") & results["metric"].isin(PLAIN_METRICS)
    if (results["sampler"] == "none").any():
        is_plain &= results["sampler"] == "none"
    return np.flatnonzero(is_plain)


def best_of_each(results: pd.DataFrame, score: ScoreInfo, part: Part) -> dict[str, int]:
    """Find the number of the best setting for each metric (or scaler, vote or sampler)."""
    return {str(label): best_setting(rows, score) for label, rows in results.groupby(part)}


def condition_levels(results: pd.DataFrame, conditions: Sequence[str]) -> dict[str, Ints]:
    """Split the settings by the sampler that worsens their data on purpose.

    `conditions` are the labels of such samplers. The settings with none of them are one level.
    """
    samplers = results["sampler"]
    levels = samplers.where(samplers.isin(conditions), "as it is").to_numpy()
    return {level: np.flatnonzero(levels == level) for level in dict.fromkeys(levels)}


def leading_settings(
    results: pd.DataFrame, score: ScoreInfo, chosen: int, conditions: Sequence[str]
) -> Ints:
    """List the settings that `compare` may ask about, whose out-of-fold results are kept."""
    leaders = [chosen]
    for settings in condition_levels(results, conditions).values():
        for part in PARTS:
            leaders.extend(best_of_each(results.iloc[settings], score, part).values())
    return np.unique(np.array(leaders, dtype=np.int64))
