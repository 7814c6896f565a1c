"""Training and validation scores over k, with a panel for each metric."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from knnexp.messages import counted
from knnexp.report import palette, wording
from knnexp.report.charts.axes import Axis, k_axis, score_axis
from knnexp.report.charts.marks import STAR, Area, Caption, Chart, Line, Plate, Style, ring
from knnexp.report.text import capitalised, number, shortened
from knnexp.results.format.manifest import CurveLabels, scaler_words
from knnexp.results.overfitting import KCurve, curves_of, diagnose, plain_curve
from knnexp.results.result import DatasetResult

# No curve enters these parts of a panel's height, so the labels there can never cover one.
FOOT_ROOM, HEAD_ROOM = 0.09, 0.2
DOTS_UP_TO = 16
TRAINING = Style(palette.TRAINING, 1.9, (3.2, 1.5), "s")
VALIDATION = Style(palette.VALIDATION, 2.4, marker="o")
BASELINE = Style(palette.MUTED, 1.0, (6, 3))
MODEL = Style(palette.MODEL, 1.6, (8, 1.5, 1, 1.5))
OWN_VOTE = Style(palette.INK, 1.1)
RIVALS = [
    Style("#b5548c", 1.5, (1, 1.4)),
    Style("#8a7a1e", 1.3, (5, 1.5, 1, 1.5)),
    Style("#6b7683", 1.1),
]


@dataclass
class Curves:
    """A dataset's curves on one score."""

    dataset: DatasetResult
    score: str

    @cached_property
    def _every(self) -> dict[tuple[str, ...], KCurve]:
        return {curve.labels.parts: curve for curve in curves_of(self.dataset, self.score)}

    @cached_property
    def plain(self) -> CurveLabels:
        return plain_curve(self.dataset, self.score).labels

    @cached_property
    def _like(self) -> float:
        return wording.precision(self.dataset, self.score)

    @cached_property
    def _best_first(self) -> dict[str, list[str]]:
        board = self.dataset.leaderboard(self.score)
        return {part: list(board[part].unique()) for part in ("metric", "scaler", "sampler")}

    def _curve(self, like: CurveLabels, **changes: str) -> KCurve:
        return self._every[like.model_copy(update=changes).parts]

    def plate(self, lead: CurveLabels, most: int, title: str = "") -> Plate:
        """The best metrics, in the config's order, with the other parts of `lead`."""
        best = list(dict.fromkeys([lead.metric, *self._best_first["metric"]]))[:most]
        metrics = self.dataset.results()["metric"].unique()
        curves = [self._curve(lead, metric=metric) for metric in metrics if metric in best]
        rivals = [self._rivals(curve) for curve in curves]
        first, level = self._curve(lead), self._level(lead)
        every = [*curves, *(other for own in rivals for other, _ in own.values())]
        x = k_axis(k for curve in every for k in curve.k)
        y = score_axis(every, first.baseline, [] if level is None else [level])
        has_baseline = first.baseline is not None and y.low <= first.baseline <= y.high
        y = y.with_room(FOOT_ROOM, HEAD_ROOM)
        charts = [
            self._chart(c, own, x, y, has_baseline, level)
            for c, own in zip(curves, rivals, strict=True)
        ]
        keys = {"validation (unseen rows)": VALIDATION}
        if np.isfinite(first.se).any():
            keys["± 1 standard error"] = Style(palette.BAND, 9)
        if np.isfinite(first.train).any():
            keys |= {"training (seen rows)": TRAINING, "gap": Style(palette.GAP, 9)}
        if has_baseline:
            keys[f"baseline {number(first.baseline, self._like)}"] = BASELINE
        keys["best k of the curve"] = ring(palette.VALIDATION)
        if any(self._star(curve) for curve in curves):
            keys["recommended"] = STAR._replace(size=13)
        if level is not None:
            keys[f"recommended model {number(level, self._like)}"] = MODEL
        keys |= {
            f"validation with {words}": style for own in rivals for words, (_, style) in own.items()
        }
        sentence = wording.how_k_behaves(self.dataset, first, brief=True)
        return Plate(
            title,
            charts,
            keys,
            [sentence],
            self._note(first, has_baseline, len(curves), len(metrics)),
        )

    def _level(self, lead: CurveLabels) -> float | None:
        """The recommended model's score, unless that is a point of these curves."""
        best = self.dataset.recommended
        if best.blend:
            return best.blend.scores.get(self.score)
        is_drawn = lead.model_copy(update={"metric": best.metric}).parts == best.parts
        return None if is_drawn else self._every[best.parts].at(best.k)

    def _star(self, curve: KCurve) -> int | None:
        best = self.dataset.recommended
        same = curve.labels.model_copy(update={"vote": best.vote}).parts == best.parts
        return best.k if same and not best.blend else None

    def _rivals(self, curve: KCurve) -> dict[str, tuple[KCurve, Style]]:
        """Thin curves behind a panel's own: other samplers, and scalers that make a difference."""
        own, best = curve.labels, self.dataset.recommended
        others = [
            (part, label)
            for part in ("sampler", "scaler")
            for label in sorted(self._best_first[part], key=lambda label: label != "none")
            if label != getattr(own, part)
        ]
        found = {}
        for (part, label), style in zip(others, RIVALS, strict=False):
            other = self._curve(own, **{part: label})
            if part == "sampler":
                found["no sampler" if label == "none" else shortened(label)] = other, style
            elif np.median(abs(other.validation - curve.validation) - np.nan_to_num(curve.se)) > 0:
                found[scaler_words(shortened(label))] = other, style
        if self._star(curve) and best.vote != own.vote:
            found[f"the {shortened(best.vote)} vote"] = self._every[best.parts], OWN_VOTE
        return found

    def _chart(
        self,
        curve: KCurve,
        rivals: dict[str, tuple[KCurve, Style]],
        x: Axis,
        y: Axis,
        has_baseline: bool,
        level: float | None,
    ) -> Chart:
        k, best_k, star = curve.k, diagnose(curve).best_k, self._star(curve)
        chart = Chart(
            curve.labels.metric, x.marking(best_k), y, aside=wording.peak(curve, best_k, self._like)
        )
        _mark_zones(chart, curve, star)
        across = k if len(k) > 1 else x.value(x.position(k) + np.array([-0.03, 0.03]))  # to be seen
        chart.marks += [
            Area(across, curve.train, curve.validation, palette.GAP),
            Area(across, curve.validation - curve.se, curve.validation + curve.se, palette.BAND),
        ]
        if has_baseline and curve.baseline is not None:
            chart.level(curve.baseline, BASELINE)
        if len(k) > 1 and x.low < (root := np.sqrt(self.dataset.info.splits.train_size)) < x.high:
            _mark_root(chart, root, best_k)
        if level is not None:
            chart.level(level, MODEL)
        size = 0 if len(k) > DOTS_UP_TO else 7 if len(k) == 1 else 3.6
        chart.marks += [
            Line([best_k] * 2, [y.low, curve.at(best_k)], Style(palette.VALIDATION, 0.9)),
            *(
                Line(c.k, c.validation, s._replace(marker="o", size=5 * (len(c.k) == 1)))
                for c, s in rivals.values()
            ),
            Line(k, curve.train, TRAINING._replace(size=size), "training"),
            Line(k, curve.validation, VALIDATION._replace(size=1.2 * size), "validation"),
            Line([best_k], [curve.at(best_k)], ring(palette.VALIDATION)),
        ]
        if star:
            chart.marks.append(
                Line([star], [self._every[self.dataset.recommended.parts].at(star)], STAR)
            )
        for own, validation, se, train in zip(
            k.tolist(), curve.validation, curve.se, curve.train, strict=True
        ):
            figures = [number(value, self._like) for value in (validation, se, train)]
            chart.readout[own] = [
                f"k = {own:,}",
                "validation {} ± {}".format(*figures),
                f"training {figures[2]}",
            ]
        return chart

    def _note(self, lead: KCurve, has_baseline: bool, shown: int, metrics: int) -> str:
        info, own = self.dataset.info, lead.labels
        parts = [
            f"drawn with {scaler_words(shortened(own.scaler))} and the {shortened(own.vote)} vote"
            + f", after the {shortened(own.sampler)} sampler" * (own.sampler != "none"),
            f"recommended: {shortened(self.dataset.recommended.model.label, 200)}",
            f"{counted(info.rows, 'row')}, {info.splits.description}",
        ]
        if lead.baseline is not None:
            off = "" if has_baseline else f", {number(lead.baseline, self._like)}, off the scale"
            parts.append(f"baseline: {wording.baseline(info, self.score)}{off}")
            behind = lead.score.sign * (lead.baseline - lead.validation[-1])
            if info.splits.leave_one_out and info.table.classes and behind > lead.se[-1]:
                parts.append(
                    "leave-one-out can end below it: the left-out row's class is a vote short"
                )
        if len(self._best_first["scaler"]) > 1:
            parts.append("other scalers show only where they differ by more than the band")
        if metrics > shown:
            parts.append(f"the best {shown} of {metrics:,} metrics are shown")
        return " ".join(f"{capitalised(part).rstrip('.')}." for part in parts)


def _mark_zones(chart: Chart, curve: KCurve, star: int | None) -> None:
    """Each ends midway between two k. Neither holds the star, which may have another vote."""
    diagnosis, x, y = diagnose(curve), chart.x, chart.y
    verdicts = np.array([diagnosis.verdict(k) for k in curve.k])
    over = int(np.sum((verdicts == "overfits") & (curve.k < (star or np.inf))))
    under = int(np.sum((verdicts == "underfits") & (curve.k > (star or 0))))

    def zone(end: float, before: int, words: tuple[str, str], colour: str) -> None:
        span = [end, float(x.value(x.position(curve.k[[before - 1, before]]).mean()))]
        place, align = (0.02, "left") if end == x.low else (0.98, "right")
        chart.marks += [
            Area(span, y.low, y.high, colour, 0.075),
            Area(span, y.value(0.988), y.high, colour),
            Caption(place, 0.935, words[0], colour, align, bold=True),  # type: ignore[arg-type]
            Caption(place, 0.875, words[1], colour, align),  # type: ignore[arg-type]
        ]

    if over:
        zone(x.low, over, ("overfitting", "k too small"), palette.OVERFIT)
    if under:
        zone(x.high, -under, ("underfitting", "k too large"), palette.UNDERFIT)


def _mark_root(chart: Chart, root: float, best_k: int) -> None:
    """√n, the rule of thumb, with its name away from the best k's line."""
    at = float(chart.x.position(root))
    line = Line([root] * 2, chart.y.value([0, 1 - HEAD_ROOM]), Style(palette.MUTED, 1.0, (1, 2.5)))
    to_left = at > 0.9 or (root <= best_k and at > 0.1)
    chart.marks += [line, Caption(at + (-0.04 if to_left else 0.04), 0.04, "√n")]
