"""The axes of a chart over k, worked out once for the figures and the pages alike."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from knnexp.analysis.overfitting import KCurve
from knnexp.engine.arrays import Floats
from knnexp.report.wording import score_axis_title
from knnexp.scoring.scores import SCORES

LOG_BEYOND = 30  # past this ratio of largest to smallest k, a linear axis hides the overfitting
K_MARGIN = 0.04
K_TICKS = 7
BASELINE_REACH = 2  # a baseline further off than this many heights would flatten the curves
FLAT_SHARE = 0.1  # a curve looks flat when half of it is within this share of the best end
STRETCH_FROM = 8  # values of k
MOST_STRETCH = 25

Tick = tuple[float, str]


@dataclass(frozen=True)
class KScale:
    log: bool
    low: float
    high: float
    ticks: list[Tick]
    title: str

    def position(self, k: float) -> float:
        """From 0 at the left edge to 1 at the right."""
        if self.log:
            return math.log(k / self.low) / math.log(self.high / self.low)
        return (k - self.low) / (self.high - self.low)

    def between(self, a: float, b: float) -> float:
        return math.sqrt(a * b) if self.log else (a + b) / 2


@dataclass(frozen=True)
class ScoreScale:
    low: float
    high: float
    ticks: list[Tick]
    baseline: float | None  # None where it is off the scale
    title: str
    stretch: tuple[float, float] | None = None  # the best end, and how far from it is about linear

    def warp(self, values: ArrayLike) -> Floats:
        """Scores as heights, in no particular unit."""
        values = np.asarray(values, dtype=np.float64)
        return np.arcsinh((values - self.stretch[0]) / self.stretch[1]) if self.stretch else values

    def unwarp(self, heights: ArrayLike) -> Floats:
        heights = np.asarray(heights, dtype=np.float64)
        return np.sinh(heights) * self.stretch[1] + self.stretch[0] if self.stretch else heights


def k_scale(ks: Iterable[int]) -> KScale:
    values = sorted({int(k) for k in ks})
    first, last = values[0], values[-1]
    title = "k, the number of neighbours"
    if last > LOG_BEYOND * first:
        margin = (last / first) ** K_MARGIN
        ticks = _k_ticks(_round_powers(first, last))
        return KScale(True, first / margin, last * margin, ticks, f"{title} (log scale)")
    margin = K_MARGIN * (last - first) or 1
    return KScale(False, first - margin, last + margin, _k_ticks(_round_steps(values)), title)


def _k_ticks(ks: Iterable[int]) -> list[Tick]:
    return [(k, f"{k:,}") for k in ks]


def _round_powers(first: int, last: int) -> list[int]:
    for steps in ((1, 2, 5), (1, 3), (1,)):
        rounded = [step * 10**power for power in range(len(str(last))) for step in steps]
        ticks = [k for k in rounded if first <= k <= last]
        if len(ticks) <= K_TICKS:
            break
    return ticks


def _round_steps(ks: Sequence[int]) -> list[int]:
    first, last = ks[0], ks[-1]
    room = (last - first) * (0.05 + 0.02 * len(str(last)))
    if len(ks) <= K_TICKS and all(np.diff(ks) >= room):
        return list(ks)
    locator = MaxNLocator(K_TICKS if last < 1000 else 4, integer=True, steps=[1, 2, 5, 10])
    return [first, *(int(k) for k in locator.tick_values(first, last) if first + room < k <= last)]


def scale_of(curves: Sequence[KCurve], baseline: float | None) -> ScoreScale:
    """A linear scale, unless a collapse at large k would press the rest into one flat line."""
    score = SCORES[curves[0].score]
    series = [(c.train, c.validation, c.validation - c.se, c.validation + c.se) for c in curves]
    low, high, baseline = _score_range(np.hstack(series).ravel(), baseline)
    title = score_axis_title(score.name)
    linear = ScoreScale(low, high, round_ticks(low, high), baseline, title)
    end = low if score.lower_is_better else high
    usual = float(np.fmin.reduce([np.median(abs(c.validation - end)) for c in curves]))
    if not 0 < usual < FLAT_SHARE * (high - low) or len(curves[0].k) < STRETCH_FROM:
        return linear
    stretch = (end, max(usual, (high - low) / MOST_STRETCH))
    scale = replace(linear, stretch=stretch, title=f"{score.title} (stretched near the best)")
    return replace(scale, ticks=_stretched_ticks(scale))


def _stretched_ticks(scale: ScoreScale) -> list[Tick]:
    """The roundest values that keep apart, and so finer ones where the scale is stretched."""
    room = 0.11 * float(np.ptp(scale.warp([scale.low, scale.high])))
    chosen: list[float] = []
    for most in (4, 10, 20, 50):
        for value, _ in round_ticks(scale.low, scale.high, most):
            if all(abs(scale.warp(value) - scale.warp(other)) >= room for other in chosen):
                chosen.append(value)
    return [(value, f"{round(value, 12):z,g}") for value in sorted(chosen)]


def _score_range(values: Floats, baseline: float | None) -> tuple[float, float, float | None]:
    """A range that holds every finite value, and the baseline if it is near enough to be in it."""
    values = values[np.isfinite(values)]
    if not values.size:
        values = np.array([baseline or 0.0])
    low, high = float(values.min()), float(values.max())
    flat = high - low <= 1e-9 * abs(high)
    if baseline is not None:
        if flat or max(low - baseline, baseline - high) <= BASELINE_REACH * (high - low):
            low, high = min(low, baseline), max(high, baseline)
        else:
            baseline = None
    if high - low <= 1e-9 * abs(high):
        low, high = (low - 0.1 * abs(low), high) if low else (0.0, 1.0)
    return low, high, baseline


def round_ticks(low: float, high: float, most: int = 6) -> list[Tick]:
    """Round values within a range, written with as many digits as tell them apart."""
    values = MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(low, high)
    step = float(values[1] - values[0])
    inside = [float(v) for v in values if low - 1e-6 * step <= v <= high + 1e-6 * step]
    last_place = math.floor(math.log10(step) + 1e-6)
    form = f"z,.{max(0, -last_place)}f"
    if abs(last_place) > 6:
        digits = math.floor(math.log10(max(abs(low), abs(high)))) - last_place + 1
        form = f"z.{max(1, digits)}g"
    return [(value, format(value, form)) for value in inside]
