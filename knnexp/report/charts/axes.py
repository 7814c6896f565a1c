"""The ranges, warps and ticks of a chart's axes."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from knnexp.report.wording import score_axis_title
from knnexp.results.overfitting import KCurve
from knnexp.utils.arrays import Floats

LOG_BEYOND = 30  # past this ratio of largest to smallest k, a linear axis hides the overfitting
K_MARGIN = 0.04
K_TICKS = 7
BASELINE_REACH = 2  # a baseline further off than this many heights would flatten the curves
FLAT_SHARE = 0.1  # a curve looks flat when half of it is within this share of the best end
STRETCH_FROM = 8  # values of k
MOST_STRETCH = 25
TICK_CHARACTERS = 28  # that fit along a side

Tick = tuple[float, str]


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: Sequence[Tick] = ()
    log: bool = False
    stretch: tuple[float, float] | None = None  # the best end, and how far from it is about linear
    strong: float | None = None  # the tick to set in bold

    def warp(self, values: Any) -> Floats:
        """Values as lengths, in no particular unit."""
        own = np.asarray(values, dtype=np.float64)
        if self.stretch:
            return np.arcsinh((own - self.stretch[0]) / self.stretch[1])
        return np.log(own) if self.log else own

    def unwarp(self, lengths: Any) -> Floats:
        own = np.asarray(lengths, dtype=np.float64)
        if self.stretch:
            return np.sinh(own) * self.stretch[1] + self.stretch[0]
        return np.exp(own) if self.log else own

    def position(self, values: Any) -> Floats:
        """From 0 at the low end to 1 at the high end."""
        low, high = self.warp([self.low, self.high])
        return np.asarray((self.warp(values) - low) / (high - low))

    def value(self, positions: Any) -> Floats:
        low, high = self.warp([self.low, self.high])
        return self.unwarp(low + np.asarray(positions) * (high - low))

    def with_room(self, below: float, above: float) -> "Axis":
        """Longer, so that these shares of it stay empty."""
        inner = 1 - below - above
        low, high = self.value([-below / inner, 1 + above / inner])
        return replace(self, low=float(low), high=float(high))

    def marking(self, value: int) -> "Axis":
        """With a bold tick, which takes the place of those near it."""
        own = (value, f"{value:,}")

        def apart(tick: Tick) -> bool:
            gap = abs(self.position(tick[0]) - self.position(value))
            return bool(gap > 0.025 + 0.016 * len(tick[1] + own[1]))

        return replace(self, ticks=[own, *filter(apart, self.ticks)], strong=value)


def linear_axis(title: str, low: float, high: float) -> Axis:
    ticks = round_ticks(low, high)
    while len(ticks) > 2 and sum(len(label) for _, label in ticks) > TICK_CHARACTERS:
        ticks = ticks[::2]
    return Axis(title, low, high, ticks if title else [])


def axis_around(title: str, values: Any) -> Axis:
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    margin = 0.05 * ((high - low) or abs(high) or 1)
    return linear_axis(title, low - margin, high + margin)


def k_axis(ks: Iterable[int]) -> Axis:
    values = sorted({int(k) for k in ks})
    first, last, title = values[0], values[-1], "k, the number of neighbours"
    if last > LOG_BEYOND * first:
        margin, ticks = (
            (last / first) ** K_MARGIN,
            [(k, f"{k:,}") for k in _round_powers(first, last)],
        )
        return Axis(f"{title} (log scale)", first / margin, last * margin, ticks, log=True)
    margin, ticks = K_MARGIN * (last - first) or 1, [(k, f"{k:,}") for k in _round_steps(values)]
    return Axis(title, first - margin, last + margin, ticks)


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


def score_axis(
    curves: Sequence[KCurve], baseline: float | None, levels: Sequence[float] = ()
) -> Axis:
    """A linear scale, unless a collapse at large k would press the rest into one flat line."""
    score = curves[0].score
    series = [(c.train, c.validation, c.validation - c.se, c.validation + c.se) for c in curves]
    low, high = _score_range(np.append(np.hstack(series), levels), baseline)
    linear = Axis(score_axis_title(score), low, high, round_ticks(low, high))
    end = high if score.higher_is_better else low
    usual = float(np.fmin.reduce([np.median(abs(c.validation - end)) for c in curves]))
    if not 0 < usual < FLAT_SHARE * (high - low) or len(curves[0].k) < STRETCH_FROM:
        return linear
    stretch = (end, max(usual, (high - low) / MOST_STRETCH))
    scale = replace(linear, stretch=stretch, title=f"{score.title} (stretched near the best)")
    return replace(scale, ticks=_stretched_ticks(scale))


def _stretched_ticks(scale: Axis) -> list[Tick]:
    """The roundest values that keep apart, and so finer ones where the scale is stretched."""
    room = 0.11 * float(np.ptp(scale.warp([scale.low, scale.high])))
    chosen: list[float] = []
    for most in (4, 10, 20, 50):
        for value, _ in round_ticks(scale.low, scale.high, most):
            if all(abs(scale.warp(value) - scale.warp(other)) >= room for other in chosen):
                chosen.append(value)
    return [(value, f"{value:z,.6g}") for value in sorted(chosen)]


def _score_range(values: Floats, baseline: float | None) -> tuple[float, float]:
    """A range that holds every finite value, and the baseline if it is near enough to be in it."""
    values = values[np.isfinite(values)]
    if not values.size:
        values = np.array([baseline or 0.0])
    low, high = float(values.min()), float(values.max())
    flat = high - low <= 1e-9 * abs(high)
    reach = np.inf if flat else BASELINE_REACH * (high - low)
    if baseline is not None and max(low - baseline, baseline - high) <= reach:
        low, high = min(low, baseline), max(high, baseline)
    if high - low <= 1e-9 * abs(high):
        low, high = (low - 0.1 * abs(low), high) if low else (0.0, 1.0)
    return low, high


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
