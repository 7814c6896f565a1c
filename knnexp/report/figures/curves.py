"""The picture: training and validation scores over k, with a panel for each metric."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from knnexp.analysis.overfitting import KCurve, curves_of, diagnose, headline
from knnexp.messages import counted
from knnexp.report import palette, wording
from knnexp.report.curve_axes import KScale, ScoreScale, k_scale, scale_of
from knnexp.report.figures import fonts, panel
from knnexp.report.figures.sheet import (
    BODY,
    LARGE,
    SMALL,
    Key,
    Sheet,
    house_style,
    indent_for,
    line_style,
)
from knnexp.report.text import capitalised, number, shortened
from knnexp.results.manifest import scaler_words
from knnexp.results.result import DatasetResult, RunResult
from knnexp.scoring.scores import SCORES

MOST_DATASETS = 8
MOST_PANELS = 12  # for a dataset; four when there are several
PANEL_HEIGHT = 3.3
SHEET_WIDTHS = {1: 10.0, 2: 11.5, 3: 12.0, 4: 14.5}  # by the number of panels in a row
RECOMMENDED = line_style(palette.INK, 1.1)
OTHER_SCALERS = [
    line_style("#009e73", 1.3, (5, 1.5, 1, 1.5)),
    line_style("#b5548c", 1.5, (1, 1.4)),
    line_style("#6b7683", 1.1),
]


def curves_figure(
    record: RunResult, dataset: str | None = None, score: str | None = None
) -> Figure:
    """Every dataset of the run, or the one named; by default on the run's first score."""
    datasets = record.datasets if dataset is None else [record.dataset(dataset)]
    most = MOST_PANELS if len(datasets) == 1 else max(SHEET_WIDTHS)
    charts = [Chart(each, score or each.recommended.score, most) for each in datasets]
    with house_style():
        sheet = Sheet(SHEET_WIDTHS[max(chart.columns for chart in charts[:MOST_DATASETS])])
        for index, chart in enumerate(charts[:MOST_DATASETS]):
            sheet.y += 0.4 if index else 0
            _draw_chart(sheet, chart, wording.title_of(record, chart.dataset))
        if len(charts) > MOST_DATASETS:
            rest = counted(len(charts) - MOST_DATASETS, "more dataset")
            sheet.paragraph(f"The report has {rest}.", SMALL, palette.MUTED)
        return sheet.finish()


@dataclass
class Chart:
    """Which of a dataset's curves the picture shows."""

    dataset: DatasetResult
    score: str
    most_panels: int

    @cached_property
    def lead(self) -> KCurve:
        return headline(self.dataset, self.score)

    @cached_property
    def curves(self) -> list[KCurve]:
        """One for each panel, in the config's order, all with the same scaler and vote."""
        best = self._best_first("metric", self.lead.metric)[: self.most_panels]
        shown = [metric for metric in self.dataset.results()["metric"].unique() if metric in best]
        return [self._curve(self.lead.scaler, metric, self.lead.vote) for metric in shown]

    @cached_property
    def other_scalers(self) -> list[str]:
        """The next best scalers. `none` always stays, to show what scaling does."""
        others = self._best_first("scaler", self.lead.scaler)[1:]
        return sorted(others, key=lambda scaler: scaler != "none")[: len(OTHER_SCALERS)]

    def rivals(self, curve: KCurve) -> list[tuple[KCurve, Key]]:
        """Thin validation curves to draw behind a panel's own: those mostly outside its band."""
        found = []
        for scaler, style in zip(self.other_scalers, OTHER_SCALERS, strict=False):
            other = self._curve(scaler, curve.metric, curve.vote)
            if np.median(abs(other.validation - curve.validation) - np.nan_to_num(curve.se)) > 0:
                found.append((other, Key(scaler_words(shortened(scaler)), style)))
        best = self.recommended
        if best.metric == curve.metric and best.vote != curve.vote:
            found.append((best, Key(f"the {shortened(best.vote)} vote", RECOMMENDED)))
        return found

    @cached_property
    def recommended(self) -> KCurve:
        best = self.dataset.recommended
        return self._curve(best.scaler, best.metric, best.vote)

    @cached_property
    def ks(self) -> KScale:
        return k_scale(self.lead.k)

    @cached_property
    def scores(self) -> ScoreScale:
        rivals = [other for curve in self.curves for other, _ in self.rivals(curve)]
        return scale_of([*self.curves, *rivals], self.lead.baseline)

    @property
    def root_n(self) -> float | None:
        root = wording.root_n(self.dataset.info)
        return root if len(self.lead.k) > 1 and self.ks.low < root < self.ks.high else None

    @property
    def columns(self) -> int:
        rows = math.ceil(len(self.curves) / max(SHEET_WIDTHS))
        return math.ceil(len(self.curves) / rows)

    def _curve(self, scaler: str, metric: str, vote: str) -> KCurve:
        return self._by_parts[scaler, metric, vote]

    @cached_property
    def _by_parts(self) -> dict[tuple[str, str, str], KCurve]:
        return {(c.scaler, c.metric, c.vote): c for c in curves_of(self.dataset, self.score)}

    def _best_first(self, part: str, first: str) -> list[str]:
        return list(dict.fromkeys([first, *self.dataset.leaderboard(self.score)[part].unique()]))


def _draw_chart(sheet: Sheet, chart: Chart, name: str) -> None:
    title = SCORES[chart.score].title
    sheet.title(f"{name}: {title} as k grows")
    sentence = wording.diagnosis_words(chart.lead, wording.varied_parts(chart.dataset), brief=True)
    sheet.paragraph(sentence + wording.unshaded_words(chart.lead, chart.dataset.recommended))
    sheet.y += 0.1
    sheet.legend(_keys(chart))
    indent = indent_for(chart.scores.ticks)
    for start in range(0, len(chart.curves), chart.columns):
        curves = chart.curves[start : start + chart.columns]
        sheet.y += 0.5
        places = sheet.row(len(curves), chart.columns, PANEL_HEIGHT, indent, gap=0.28)
        for column, (axes, left, width) in enumerate(places):
            _draw_panel(sheet, axes, left, width, chart, curves[column])
            if column:
                axes.tick_params(labelleft=False)
            else:
                axes.set_ylabel(chart.scores.title, labelpad=7)
        sheet.y += 0.5
    sheet.y += 0.1
    sheet.paragraph(_footnote(chart), SMALL, palette.MUTED)


def _draw_panel(
    sheet: Sheet, axes: Axes, left: float, width: float, chart: Chart, curve: KCurve
) -> None:
    best_k = diagnose(curve).best_k
    star = chart.dataset.recommended if curve.metric == chart.recommended.metric else None
    panel.draw_frame(axes, chart.ks, chart.scores)
    panel.draw_zones(axes, chart.ks, *panel.zones(curve, chart.ks, star))
    for other, key in chart.rivals(curve):
        dot = "o" if len(other.k) == 1 else ""
        axes.plot(other.k, other.validation, marker=dot, ms=5, zorder=2.5, **key.style)
    panel.draw_curve(axes, curve)
    panel.mark_best(axes, chart.ks, chart.scores, best_k, _at(curve, best_k))
    if chart.root_n:
        panel.mark_root_n(axes, chart.ks, chart.root_n, best_k)
    if star:
        axes.plot([star.k], [_at(chart.recommended, star.k)], zorder=7, **panel.STAR)

    result = wording.peak_words(curve, best_k)
    name = fonts.fitted(curve.metric, width - fonts.width_of(result, BODY) - 0.15, LARGE, True)
    y = sheet.y - 0.1
    sheet.text(left, y, name, LARGE, True, va="baseline")
    sheet.text(left + width, y, result, BODY, color=palette.VALIDATION, ha="right", va="baseline")


def _at(curve: KCurve, k: int) -> float:
    return float(curve.validation[np.searchsorted(curve.k, k)])


def _keys(chart: Chart) -> list[Key]:
    def patch(style: dict[str, Any]) -> dict[str, Any]:
        return style | {"linewidth": 9, "solid_capstyle": "butt"}

    lead = chart.lead
    keys = [Key("validation (unseen rows)", panel.VALIDATION)]
    if np.isfinite(lead.se).any():
        keys.append(Key("± 1 standard error", patch(panel.BAND)))
    if np.isfinite(lead.train).any():
        keys += [Key("training (seen rows)", panel.TRAINING), Key("gap", patch(panel.GAP))]
    if chart.scores.baseline is not None:
        keys.append(Key(f"baseline {number(lead.baseline)}", panel.BASELINE))
    keys += [Key("best k", panel.BEST), Key("recommended", panel.STAR | {"ms": 13})]
    rivals = {key.label: key for curve in chart.curves for _, key in chart.rivals(curve)}
    return keys + [Key(f"validation with {label}", key.style) for label, key in rivals.items()]


def _ends_below_baseline(chart: Chart) -> bool:
    lead, classes = chart.lead, chart.dataset.info.table.classes
    behind = SCORES[chart.score].sign * ((lead.baseline or 0) - lead.validation[-1])
    return bool(classes and behind > lead.se[-1])


def _footnote(chart: Chart) -> str:
    lead, dataset = chart.lead, chart.dataset
    metrics = dataset.results()["metric"].nunique()
    scaler, vote = scaler_words(shortened(lead.scaler)), shortened(lead.vote)
    parts = [
        f"Drawn with {scaler} and the {vote} vote",
        f"recommended: {shortened(dataset.recommended.label, 200)}",
        f"{counted(dataset.info.rows, 'row')}, {dataset.info.splits.description}",
    ]
    if lead.baseline is not None:
        off = (
            "" if chart.scores.baseline is not None else f", {number(lead.baseline)}, off the scale"
        )
        parts.append(f"baseline: {wording.baseline_words(dataset.info)}{off}")
        if dataset.info.splits.leave_one_out and _ends_below_baseline(chart):
            parts.append("leave-one-out can end below it: the left-out row's class is a vote short")
    if chart.other_scalers:
        parts.append("other scalers show only where they differ by more than the band")
    if metrics > len(chart.curves):
        parts.append(f"the best {len(chart.curves)} of {metrics:,} metrics are shown")
    return " ".join(f"{capitalised(part).rstrip('.')}." for part in parts)
