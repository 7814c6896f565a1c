"""Training and validation scores over k, with a panel for each metric."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from knnexp.messages import counted
from knnexp.model.setting_words import scaler_words, vote_words
from knnexp.report import palette, wording
from knnexp.report.charts.axes import Axis, k_axis, score_axis
from knnexp.report.charts.marks import STAR, Area, Caption, Chart, Line, Plate, Style, ring
from knnexp.report.lesson import Lesson
from knnexp.report.text import capitalised, number, shortened
from knnexp.results.best_settings import plain_settings
from knnexp.results.format.manifest import CurveLabels
from knnexp.results.overfitting import KCurve, Verdict, curves_of, diagnose, lesson_curve
from knnexp.results.result import DatasetResult

# No curve enters these shares of a panel's height, so the labels there can never cover one.
FOOT_ROOM = 0.09
HEAD_ROOM = 0.2
MAX_KS_WITH_MARKERS = 16

TRAINING = Style(palette.TRAINING, 1.9, (3.2, 1.5), "s")
VALIDATION = Style(palette.VALIDATION, 2.4, marker="o")
BASELINE = Style(palette.MUTED, 1.0, (6, 3))
MODEL = Style(palette.MODEL, 1.6, (8, 1.5, 1, 1.5))
ALTERNATIVE_STYLES = [
    Style("#b5548c", 1.5, (1, 1.4)),
    Style("#8a7a1e", 1.3, (5, 1.5, 1, 1.5)),
    Style("#6b7683", 1.1),
]


class _Alternative(NamedTuple):
    """A thin curve behind a panel's main one, with another sampler or scaler."""

    curve: KCurve
    style: Style


class _Panel(NamedTuple):
    curve: KCurve
    alternatives: dict[str, _Alternative]  # by their words in the legend


class _Frame(NamedTuple):
    """What all the panels of a plate share."""

    x: Axis
    y: Axis
    shows_baseline: bool
    model_score: float | None  # drawn as a horizontal line


@dataclass
class Curves:
    """Makes the charts of a dataset's curves on one score."""

    dataset: DatasetResult
    score: str

    @cached_property
    def plain(self) -> CurveLabels:
        """Return the labels of the curve that shows best how k behaves."""
        return lesson_curve(self.dataset, self.score).labels

    def plate(self, labels: CurveLabels, max_panels: int, title: str = "") -> Plate:
        """Make a panel for each of the best metrics, in the config's order.

        The metric of `labels` is always among them, and all have its scaler, vote and sampler.
        """
        ranked_metrics = [
            metric
            for metric in dict.fromkeys([labels.metric, *self._ranked_labels["metric"]])
            if metric in self._shown_metrics
            and self.has_curve(labels.model_copy(update={"metric": metric}))
        ]
        best_metrics = ranked_metrics[:max_panels]
        metrics = self.dataset.results()["metric"].unique()
        curves = [self._curve(labels, metric=name) for name in metrics if name in best_metrics]
        panels = [_Panel(curve, self._alternatives(curve)) for curve in curves]
        main_curve = self._curve(labels)
        frame = self._frame(main_curve, panels)
        return Plate(
            title,
            charts=[self._chart(panel, frame) for panel in panels],
            legend=self._legend(main_curve, panels, frame),
            text=[wording.how_k_behaves(self.dataset, main_curve, brief=True)],
            note=self._note(main_curve, frame, len(panels), len(ranked_metrics)),
        )

    def has_curve(self, labels: CurveLabels) -> bool:
        """Tell whether the sweep has this curve. The tuned grid gives a metric only some votes."""
        return labels.parts in self._curves_by_parts

    @cached_property
    def _curves_by_parts(self) -> dict[tuple[str, ...], KCurve]:
        return {curve.labels.parts: curve for curve in curves_of(self.dataset, self.score)}

    @cached_property
    def _like(self) -> float:
        return wording.precision_reference(self.dataset, self.score)

    @cached_property
    def _ranked_labels(self) -> dict[str, list[str]]:
        """List the metrics, the scalers and the samplers, each with the best first."""
        board = self.dataset.leaderboard(self.score)
        return {part: list(board[part].unique()) for part in ("metric", "scaler", "sampler")}

    def _curve(self, labels: CurveLabels, **changes: str) -> KCurve:
        return self._curves_by_parts[labels.model_copy(update=changes).parts]

    @cached_property
    def _lesson(self) -> Lesson:
        return Lesson(self.dataset)

    @cached_property
    def _shown_metrics(self) -> set[str]:
        """The metrics that get a panel. In a tuned run, only the plain ones show how k behaves."""
        results = self.dataset.results()
        if self.dataset.recommended.plain:
            results = results.iloc[plain_settings(results)]
        return set(results["metric"])

    def _frame(self, main_curve: KCurve, panels: list[_Panel]) -> _Frame:
        curves = [panel.curve for panel in panels]
        for panel in panels:
            curves += [alternative.curve for alternative in panel.alternatives.values()]
        model_score = self._model_score()
        baseline = main_curve.baseline
        x = k_axis(k for curve in curves for k in curve.k)
        y = score_axis(curves, baseline, [] if model_score is None else [model_score])
        shows_baseline = baseline is not None and y.low <= baseline <= y.high
        return _Frame(x, y.with_room(FOOT_ROOM, HEAD_ROOM), shows_baseline, model_score)

    def _model_score(self) -> float | None:
        """Return the tuned model's score, unless the starred setting is the model."""
        recommended = self.dataset.recommended
        if self._lesson.is_the_model:
            return None
        if recommended.blend:
            return recommended.blend.scores.get(self.score)
        return self._curves_by_parts[recommended.parts].at(recommended.k)

    def _starred_k(self, curve: KCurve) -> int | None:
        """Return the k to use, if this is its curve."""
        setting = self._lesson.setting
        return setting.k if curve.labels.parts == setting.parts else None

    def _alternatives(self, curve: KCurve) -> dict[str, _Alternative]:
        """Choose other samplers, and the scalers that make a difference."""
        candidates = []
        for part in ("sampler", "scaler"):
            none_first = sorted(self._ranked_labels[part], key=lambda label: label != "none")
            current = getattr(curve.labels, part)
            candidates += [(part, label) for label in none_first if label != current]

        alternatives = {}
        for (part, label), style in zip(candidates, ALTERNATIVE_STYLES, strict=False):
            other = self._curve(curve.labels, **{part: label})
            if part == "sampler":
                words = "no sampler" if label == "none" else shortened(label)
                alternatives[words] = _Alternative(other, style)
            elif _is_mostly_outside_band(other, curve):
                alternatives[scaler_words(shortened(label))] = _Alternative(other, style)
        return alternatives

    def _chart(self, panel: _Panel, frame: _Frame) -> Chart:
        curve = panel.curve
        best_k = diagnose(curve).best_k
        starred_k = self._starred_k(curve)
        chart = Chart(
            curve.labels.metric,
            frame.x.with_bold_tick(best_k),
            frame.y,
            aside=wording.peak(curve, best_k, self._like),
            readout=self._readout(curve),
        )
        _add_zones(chart, curve, starred_k)
        _add_bands(chart, curve)
        if frame.shows_baseline and curve.baseline is not None:
            chart.add_horizontal_line(curve.baseline, BASELINE)
        sqrt_n = np.sqrt(self.dataset.info.splits.train_size)
        if len(curve.k) > 1 and frame.x.low < sqrt_n < frame.x.high:
            _add_sqrt_n(chart, sqrt_n, best_k)
        if frame.model_score is not None:
            chart.add_horizontal_line(frame.model_score, MODEL)
        _add_curves(chart, panel, best_k)
        if starred_k:
            chart.marks.append(Line([starred_k], [curve.at(starred_k)], STAR))
        return chart

    def _readout(self, curve: KCurve) -> dict[float, list[str]]:
        readout: dict[float, list[str]] = {}
        for index, k in enumerate(curve.k.tolist()):
            validation = number(curve.validation[index], self._like)
            se = number(curve.se[index], self._like)
            train = number(curve.train[index], self._like)
            readout[k] = [f"k = {k:,}", f"validation {validation} ± {se}", f"training {train}"]
        return readout

    def _legend(self, main_curve: KCurve, panels: list[_Panel], frame: _Frame) -> dict[str, Style]:
        legend = {"validation (unseen rows)": VALIDATION}
        if np.isfinite(main_curve.se).any():
            legend["± 1 standard error"] = Style(palette.BAND, 9)
        if np.isfinite(main_curve.train).any():
            legend["training (seen rows)"] = TRAINING
            legend["gap between them"] = Style(palette.GAP, 9)
        if frame.shows_baseline:
            legend[f"baseline {number(main_curve.baseline, self._like)}"] = BASELINE
        legend["best k of the curve"] = ring(palette.VALIDATION)
        if any(self._starred_k(panel.curve) for panel in panels):
            legend[f"the k to use: {self._lesson.setting.k:,}"] = STAR._replace(size=13)
        if frame.model_score is not None:
            legend[f"tuned model {number(frame.model_score, self._like)}"] = MODEL
        for panel in panels:
            for words, alternative in panel.alternatives.items():
                legend[f"validation with {words}"] = alternative.style
        return legend

    def _note(self, curve: KCurve, frame: _Frame, panel_count: int, metric_count: int) -> str:
        info = self.dataset.info
        labels = curve.labels
        scaler = scaler_words(shortened(labels.scaler))
        vote = vote_words(shortened(labels.vote), labels.averages)
        drawn_with = f"drawn with {scaler} and the {vote}"
        if labels.sampler != "none":
            drawn_with += f", after the {shortened(labels.sampler)} sampler"
        remarks = [
            drawn_with,
            f"{counted(info.rows, 'row')}, {info.splits.description}",
            *self._baseline_remarks(curve, frame),
        ]
        if len(self._ranked_labels["scaler"]) > 1:
            remarks.append("other scalers show only where they differ by more than the band")
        if metric_count > panel_count:
            remarks.append(f"the best {panel_count} of {metric_count:,} metrics are shown")
        return " ".join(f"{capitalised(remark).rstrip('.')}." for remark in remarks)

    def _baseline_remarks(self, curve: KCurve, frame: _Frame) -> list[str]:
        if curve.baseline is None:
            return []
        info = self.dataset.info
        description = f"baseline: {wording.baseline(info, self.score)}"
        if not frame.shows_baseline:
            description += f", {number(curve.baseline, self._like)}, off the scale"
        remarks = [description]
        final_shortfall = curve.score.sign * (curve.baseline - curve.validation[-1])
        if info.splits.leave_one_out and info.table.classes and final_shortfall > curve.se[-1]:
            remarks.append(
                "leave-one-out can end below it: the left-out row's class is a vote short"
            )
        return remarks


def _is_mostly_outside_band(other: KCurve, curve: KCurve) -> bool:
    beyond_band = abs(other.validation - curve.validation) - np.nan_to_num(curve.se)
    return bool(np.median(beyond_band) > 0)


def _add_bands(chart: Chart, curve: KCurve) -> None:
    """Shade the gap between training and validation, and one standard error about validation."""
    x: object = curve.k
    if len(curve.k) == 1:  # a band needs some width to be seen
        x = chart.x.value_at(chart.x.position(curve.k) + np.array([-0.03, 0.03]))
    chart.marks += [
        Area(x, curve.train, curve.validation, palette.GAP),
        Area(x, curve.validation - curve.se, curve.validation + curve.se, palette.BAND),
    ]


def _add_curves(chart: Chart, panel: _Panel, best_k: int) -> None:
    curve = panel.curve
    best_score = curve.at(best_k)
    stem = Line([best_k, best_k], [chart.y.low, best_score], Style(palette.VALIDATION, 0.9))
    chart.marks.append(stem)
    for other, style in panel.alternatives.values():
        style = style._replace(marker="o", size=5 if len(other.k) == 1 else 0)
        chart.marks.append(Line(other.k, other.validation, style))
    size = _marker_size(len(curve.k))
    chart.marks += [
        Line(curve.k, curve.train, TRAINING._replace(size=size), "training"),
        Line(curve.k, curve.validation, VALIDATION._replace(size=1.2 * size), "validation"),
        Line([best_k], [best_score], ring(palette.VALIDATION)),
    ]


def _marker_size(k_count: int) -> float:
    if k_count > MAX_KS_WITH_MARKERS:
        return 0
    return 7 if k_count == 1 else 3.6


def _add_zones(chart: Chart, curve: KCurve, starred_k: int | None) -> None:
    """Shade the k that overfit and underfit, short of the star."""
    diagnosis = diagnose(curve)
    overfitting_ks = [k for k in curve.k if diagnosis.verdict(k) is Verdict.OVERFITS]
    underfitting_ks = [k for k in curve.k if diagnosis.verdict(k) is Verdict.UNDERFITS]
    if starred_k:
        overfitting_ks = [k for k in overfitting_ks if k < starred_k]
        underfitting_ks = [k for k in underfitting_ks if k > starred_k]
    if overfitting_ks:
        ends = [chart.x.low, _midway_before(chart.x, curve, len(overfitting_ks))]
        _add_zone(chart, ends, "left", "overfitting", "k too small", palette.OVERFIT)
    if underfitting_ks:
        ends = [chart.x.high, _midway_before(chart.x, curve, -len(underfitting_ks))]
        _add_zone(chart, ends, "right", "underfitting", "k too large", palette.UNDERFIT)


def _midway_before(axis: Axis, curve: KCurve, index: int) -> float:
    """Find the value that is drawn midway between the k at an index and the k before it."""
    positions = axis.position(curve.k[[index - 1, index]])
    return float(axis.value_at(positions.mean()))


def _add_zone(
    chart: Chart,
    ends: list[float],
    side: Literal["left", "right"],
    title: str,
    subtitle: str,
    colour: str,
) -> None:
    caption_x = 0.02 if side == "left" else 0.98
    chart.marks += [
        Area(ends, chart.y.low, chart.y.high, colour, 0.075),
        Area(ends, chart.y.value_at(0.988), chart.y.high, colour),
        Caption(caption_x, 0.935, title, colour, side, bold=True),
        Caption(caption_x, 0.875, subtitle, colour, side),
    ]


def _add_sqrt_n(chart: Chart, sqrt_n: float, best_k: int) -> None:
    """Mark √n, the rule of thumb for k, with its name away from the best k's line."""
    position = float(chart.x.position(sqrt_n))
    name_is_left = position > 0.9 or (sqrt_n <= best_k and position > 0.1)
    offset = -0.04 if name_is_left else 0.04
    heights = chart.y.value_at([0, 1 - HEAD_ROOM])
    chart.marks += [
        Line([sqrt_n, sqrt_n], heights, Style(palette.MUTED, 1.0, (1, 2.5))),
        Caption(position + offset, 0.04, "√n"),
    ]
