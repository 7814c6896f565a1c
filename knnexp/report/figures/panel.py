"""One panel of a chart over k: its frame, and a pair of training and validation curves on it."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from knnexp.analysis.overfitting import KCurve, diagnose
from knnexp.report import palette
from knnexp.report.curve_axes import KScale, ScoreScale, Tick
from knnexp.report.figures.sheet import BODY, SMALL, line_style, set_ticks, write
from knnexp.results.manifest import Setting

# No curve enters these parts of a panel's height, so the labels there can never cover one.
HEAD_ROOM, FOOT_ROOM = 0.2, 0.09
DOTS_UP_TO = 16
ZONE_TINT = 0.075

TRAINING = line_style(palette.TRAINING, 1.9, (3.2, 1.5))
VALIDATION = line_style(palette.VALIDATION, 2.4)
BASELINE = line_style(palette.MUTED, 1.0, (6, 3))
ROOT_N = line_style(palette.MUTED, 1.0, (1, 2.5))
GAP: dict[str, Any] = {"color": palette.GAP, "zorder": 0.2}
BAND: dict[str, Any] = {"color": palette.BAND, "zorder": 0.3}


def marker_style(shape: str, size: float, fill: str, edge: str, width: float) -> dict[str, Any]:
    return {
        "linestyle": "none",
        "marker": shape,
        "ms": size,
        "mfc": fill,
        "mec": edge,
        "mew": width,
    }


def ring_style(colour: str) -> dict[str, Any]:
    return marker_style("o", 8.5, palette.PAPER, colour, 2.2)


BEST = ring_style(palette.VALIDATION)
STAR = marker_style("*", 17, palette.STAR, palette.INK, 1.0)


def zones(curve: KCurve, ks: KScale, star: Setting | None) -> tuple[float | None, float | None]:
    """Where the overfitting zone ends and the underfitting one starts: midway between two k.

    Neither holds the panel's star, which may belong to another vote or have won on another score.
    """
    diagnosis = diagnose(curve)
    verdicts = np.array([diagnosis.verdict(k) for k in curve.k])
    over, under = verdicts == "overfits", verdicts == "underfits"
    if star:
        over &= curve.k < star.k
        under &= curve.k > star.k

    def edge(before: int) -> float:
        return ks.between(float(curve.k[before - 1]), float(curve.k[before]))

    return edge(over.sum()) if over.any() else None, edge(-under.sum()) if under.any() else None


def draw_frame(axes: Axes, ks: KScale, scores: ScoreScale, head_room: float = HEAD_ROOM) -> None:
    low, high = scores.warp([scores.low, scores.high])
    height = (high - low) / (1 - head_room - FOOT_ROOM)
    if scores.stretch:
        axes.set_yscale("function", functions=(scores.warp, scores.unwarp))
    if ks.log:
        axes.set_xscale("log")
    axes.set_xlim(ks.low, ks.high)
    axes.set_ylim(*scores.unwarp([low - FOOT_ROOM * height, high + head_room * height]))
    axes.set_xlabel(ks.title, labelpad=5)
    axes.spines[["left", "top", "right"]].set_visible(False)
    axes.tick_params(axis="y", length=0, pad=5)
    axes.grid(axis="y")
    if scores.baseline is not None:
        axes.axhline(scores.baseline, **BASELINE)


def draw_zones(axes: Axes, ks: KScale, overfit: float | None, underfit: float | None) -> None:
    if overfit is not None:
        _draw_zone(axes, (ks.low, overfit), "overfitting", "k too small", palette.OVERFIT, "left")
    if underfit is not None:
        span = (underfit, ks.high)
        _draw_zone(axes, span, "underfitting", "k too large", palette.UNDERFIT, "right")


def _draw_zone(
    axes: Axes, span: tuple[float, float], name: str, cause: str, colour: str, side: str
) -> None:
    axes.axvspan(*span, color=colour, alpha=ZONE_TINT, linewidth=0, zorder=0)
    axes.axvspan(*span, ymin=0.988, color=colour, linewidth=0)
    x = 0.02 if side == "left" else 0.98
    style = {"color": colour, "ha": side, "va": "baseline", "transform": axes.transAxes}
    write(axes, x, 0.925, name, BODY, True, **style)
    write(axes, x, 0.872, cause, SMALL, False, **style)


def draw_curve(axes: Axes, curve: KCurve) -> None:
    k, train, validation = curve.k, curve.train, curve.validation
    if len(k) == 1:  # a band needs two points
        axes.vlines(k, validation - curve.se, validation + curve.se, linewidth=16, **BAND)
        axes.vlines(k, train, validation, linewidth=7, **GAP)
    else:
        axes.fill_between(k, train, validation, linewidth=0, **GAP)
        axes.fill_between(k, validation - curve.se, validation + curve.se, linewidth=0, **BAND)
    size = 0 if len(k) > DOTS_UP_TO else 7 if len(k) == 1 else 3.6
    axes.plot(k, train, marker="s", ms=size, label="training", zorder=3, **TRAINING)
    axes.plot(k, validation, marker="o", ms=1.2 * size, label="validation", zorder=4, **VALIDATION)


def mark_best(axes: Axes, ks: KScale, scores: ScoreScale, k: int, value: float) -> None:
    """A ring on the curve, and a line down to its k, which takes the place of the nearby ticks."""
    axes.plot([k, k], [axes.get_ylim()[0], value], **line_style(palette.VALIDATION, 0.9))
    axes.plot([k], [value], zorder=6, **BEST)
    best = (k, f"{k:,}")
    set_ticks(axes, [best, *(t for t in ks.ticks if _apart(ks, t, best))], scores.ticks)
    axes.xaxis.get_major_ticks()[0].label1.set(color=palette.VALIDATION, fontweight="bold")


def _apart(ks: KScale, a: Tick, b: Tick) -> bool:
    return abs(ks.position(a[0]) - ks.position(b[0])) > 0.025 + 0.016 * len(a[1] + b[1])


def mark_root_n(axes: Axes, ks: KScale, root: float, best_k: int) -> None:
    position = ks.position(root)
    axes.axvline(root, ymax=1 - HEAD_ROOM, **ROOT_N)
    to_left = position > 0.9 or (root <= best_k and position > 0.1)  # away from the best k's line
    x, side = (position - 0.012, "right") if to_left else (position + 0.012, "left")
    write(axes, x, 0.036, "√n", SMALL, color=palette.MUTED, ha=side, transform=axes.transAxes)
