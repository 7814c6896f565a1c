"""The ranges, scales and ticks of a chart's axes."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from knnexp.report.wording import score_axis_title
from knnexp.results.overfitting import KCurve
from knnexp.utils.arrays import Floats

MAX_LINEAR_RATIO = 30  # of largest to smallest k; past it, a linear axis hides the overfitting
K_MARGIN = 0.04
MAX_K_TICKS = 7
MAX_BASELINE_DISTANCE = 2  # in heights of the curves; a further baseline would flatten them
FLAT_SHARE = 0.1  # a curve looks flat when half of it is within this share of the best end
MIN_KS_TO_STRETCH = 8
MAX_STRETCH = 25
MAX_TICK_CHARACTERS = 28  # that fit along a side
ROUND_STEPS = [1, 2, 5, 10]

Tick = tuple[float, str]  # a value and its label


class Stretch(NamedTuple):
    """An arcsinh scale, which spreads out the values near the best score."""

    best_end: float
    linear_width: float  # how far from the best end the scale is about linear


@dataclass(frozen=True)
class Axis:
    """An axis of a chart: linear, logarithmic or stretched."""

    title: str
    low: float
    high: float
    ticks: Sequence[Tick] = ()
    log: bool = False
    stretch: Stretch | None = None
    bold_tick: float | None = None

    def warp(self, values: Any) -> Floats:
        """Turn values into lengths along the axis, in no particular unit."""
        array = np.asarray(values, dtype=np.float64)
        if self.stretch:
            return np.arcsinh((array - self.stretch.best_end) / self.stretch.linear_width)
        return np.log(array) if self.log else array

    def unwarp(self, lengths: Any) -> Floats:
        """Undo `warp`."""
        array = np.asarray(lengths, dtype=np.float64)
        if self.stretch:
            return np.sinh(array) * self.stretch.linear_width + self.stretch.best_end
        return np.exp(array) if self.log else array

    def position(self, values: Any) -> Floats:
        """Turn values into positions, from 0 at the low end to 1 at the high end."""
        low, high = self.warp([self.low, self.high])
        return np.asarray((self.warp(values) - low) / (high - low))

    def value_at(self, positions: Any) -> Floats:
        """Undo `position`."""
        low, high = self.warp([self.low, self.high])
        return self.unwarp(low + np.asarray(positions) * (high - low))

    def with_room(self, below: float, above: float) -> "Axis":
        """Lengthen the axis, so that these shares of it stay empty at its ends."""
        used_share = 1 - below - above
        low, high = self.value_at([-below / used_share, 1 + above / used_share])
        return replace(self, low=float(low), high=float(high))

    def with_bold_tick(self, k: int) -> "Axis":
        """Add a bold tick as the first one, and drop the ticks whose labels it would touch."""
        bold_label = f"{k:,}"
        ticks: list[Tick] = [(k, bold_label)]
        for tick, label in self.ticks:
            distance = abs(self.position(tick) - self.position(k))
            if distance > 0.025 + 0.016 * len(label + bold_label):
                ticks.append((tick, label))
        return replace(self, ticks=ticks, bold_tick=k)


def linear_axis(title: str, low: float, high: float) -> Axis:
    """Make a linear axis with as many round ticks as fit. One with no title has no ticks."""
    ticks = round_ticks(low, high)
    while len(ticks) > 2 and sum(len(label) for _, label in ticks) > MAX_TICK_CHARACTERS:
        ticks = ticks[::2]
    return Axis(title, low, high, ticks if title else [])


def axis_around(title: str, values: Any) -> Axis:
    """Make a linear axis that holds the values, with a small margin."""
    low = float(np.nanmin(values))
    high = float(np.nanmax(values))
    extent = (high - low) or abs(high) or 1
    margin = 0.05 * extent
    return linear_axis(title, low - margin, high + margin)


def k_axis(ks: Iterable[int]) -> Axis:
    """Make an axis for k, which is logarithmic if k has a wide range."""
    sorted_ks = sorted({int(k) for k in ks})
    first = sorted_ks[0]
    last = sorted_ks[-1]
    title = "k, the number of neighbours"
    if last > MAX_LINEAR_RATIO * first:
        factor = (last / first) ** K_MARGIN
        ticks = [(k, f"{k:,}") for k in _log_k_ticks(first, last)]
        return Axis(f"{title} (log scale)", first / factor, last * factor, ticks, log=True)
    margin = K_MARGIN * (last - first) or 1
    ticks = [(k, f"{k:,}") for k in _linear_k_ticks(sorted_ks)]
    return Axis(title, first - margin, last + margin, ticks)


def _log_k_ticks(first: int, last: int) -> list[int]:
    """Choose 1, 2, 5, 10, 20 and so on, or a sparser series if those are too many."""
    for steps in ((1, 2, 5), (1, 3), (1,)):
        candidates = [step * 10**power for power in range(len(str(last))) for step in steps]
        ticks = [k for k in candidates if first <= k <= last]
        if len(ticks) <= MAX_K_TICKS:
            break
    return ticks


def _linear_k_ticks(ks: Sequence[int]) -> list[int]:
    """Choose every k if they all fit, and otherwise the first k and round numbers."""
    first = ks[0]
    last = ks[-1]
    min_gap = (last - first) * (0.05 + 0.02 * len(str(last)))
    if len(ks) <= MAX_K_TICKS and all(np.diff(ks) >= min_gap):
        return list(ks)
    max_ticks = MAX_K_TICKS if last < 1000 else 4
    candidates = MaxNLocator(max_ticks, integer=True, steps=ROUND_STEPS).tick_values(first, last)
    round_ks = [int(k) for k in candidates if first + min_gap < k <= last]
    return [first, *round_ks]


def score_axis(
    curves: Sequence[KCurve], baseline: float | None, levels: Sequence[float] = ()
) -> Axis:
    """Make an axis that holds the curves, their error bands, and horizontal lines at `levels`.

    It is linear, unless a collapse at large k would press the rest into one flat line.
    """
    score = curves[0].score
    series = []
    for curve in curves:
        series += [curve.train, curve.validation]
        series += [curve.validation - curve.se, curve.validation + curve.se]
    low, high = _score_range(np.append(np.concatenate(series), levels), baseline)
    linear = Axis(score_axis_title(score), low, high, round_ticks(low, high))

    best_end = high if score.higher_is_better else low
    median_distances = [np.median(abs(curve.validation - best_end)) for curve in curves]
    smallest_distance = float(np.fmin.reduce(median_distances))
    looks_flat = 0 < smallest_distance < FLAT_SHARE * (high - low)
    if not looks_flat or len(curves[0].k) < MIN_KS_TO_STRETCH:
        return linear
    stretch = Stretch(best_end, max(smallest_distance, (high - low) / MAX_STRETCH))
    stretched = replace(linear, stretch=stretch, title=f"{score.title} (stretched near the best)")
    return replace(stretched, ticks=_stretched_ticks(stretched))


def _stretched_ticks(axis: Axis) -> list[Tick]:
    """Choose the roundest values that keep apart, and so finer ones where the axis is stretched."""
    min_gap = 0.11 * float(np.ptp(axis.warp([axis.low, axis.high])))
    ticks: list[float] = []
    for max_intervals in (4, 10, 20, 50):
        for candidate, _ in round_ticks(axis.low, axis.high, max_intervals):
            if all(abs(axis.warp(candidate) - axis.warp(tick)) >= min_gap for tick in ticks):
                ticks.append(candidate)
    return [(tick, f"{tick:z,.6g}") for tick in sorted(ticks)]


def _score_range(scores: Floats, baseline: float | None) -> tuple[float, float]:
    """Find a range that holds every finite score, and the baseline if it is near enough."""
    scores = scores[np.isfinite(scores)]
    if not scores.size:
        scores = np.array([baseline or 0.0])
    low = float(scores.min())
    high = float(scores.max())
    if baseline is not None:
        reach = np.inf if _is_one_value(low, high) else MAX_BASELINE_DISTANCE * (high - low)
        if max(low - baseline, baseline - high) <= reach:
            low = min(low, baseline)
            high = max(high, baseline)
    if not _is_one_value(low, high):
        return low, high
    if low == 0:
        return 0.0, 1.0
    return low - 0.1 * abs(low), high


def _is_one_value(low: float, high: float) -> bool:
    return high - low <= 1e-9 * abs(high)


def round_ticks(low: float, high: float, max_intervals: int = 6) -> list[Tick]:
    """Choose round values within a range, written with as many digits as tell them apart."""
    candidates = MaxNLocator(max_intervals, steps=ROUND_STEPS).tick_values(low, high)
    step = float(candidates[1] - candidates[0])
    slack = 1e-6 * step
    ticks = [float(tick) for tick in candidates if low - slack <= tick <= high + slack]
    step_exponent = math.floor(math.log10(step) + 1e-6)
    if abs(step_exponent) > 6:
        largest_exponent = math.floor(math.log10(max(abs(low), abs(high))))
        digits = largest_exponent - step_exponent + 1
        number_format = f"z.{max(1, digits)}g"
    else:
        number_format = f"z,.{max(0, -step_exponent)}f"
    return [(tick, format(tick, number_format)) for tick in ticks]
