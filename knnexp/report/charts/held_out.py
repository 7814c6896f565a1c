"""Charts of the held-out predictions: thresholds between two classes, and residuals."""

import numpy as np

from knnexp.report import palette
from knnexp.report.charts.axes import Axis, axis_around
from knnexp.report.charts.curves import BASELINE
from knnexp.report.charts.marks import STAR, Chart, Line, Plate, Style
from knnexp.report.text import number, shortened
from knnexp.results.format.diagnostics import Residuals, ThresholdCurves
from knnexp.results.result import DatasetResult

CURVE = Style(palette.VALIDATION, 2.2)
DOTS = Style(palette.VALIDATION, marker="o", size=4.5, opacity=0.35)
DIAGONAL = Line([0, 1], [0, 1], BASELINE)


def threshold_plate(dataset: DatasetResult, curves: ThresholdCurves) -> Plate:
    """Chart the ROC, precision against recall, calibration, and the cost of each threshold."""
    info = dataset.info
    threshold = dataset.recommended.threshold
    positive_class = shortened(info.table.classes[info.positive or 0], 24)
    cost_name = "cost" if info.costs else "mistakes"
    charts = [
        _roc_chart(curves, positive_class),
        _precision_recall_chart(curves, positive_class),
        _calibration_chart(curves, positive_class),
        _cost_chart(curves, positive_class, cost_name, threshold),
    ]
    legend = {"the model, on unseen rows": CURVE, "guessing, or exact probabilities": BASELINE}
    if threshold is not None:
        legend[f"threshold {threshold:g}"] = STAR._replace(size=13)
    return Plate("", charts, legend)


def _unit_axis(title: str) -> Axis:
    return axis_around(title, [0, 1])


def _roc_chart(curves: ThresholdCurves, positive_class: str) -> Chart:
    x = _unit_axis("false alarms, of the other rows")
    y = _unit_axis(f"recall of {positive_class}")
    roc = Line([0, *curves.false_alarms], [0, *curves.recall], CURVE)
    return Chart("rows caught against false alarms (ROC)", x, y, [DIAGONAL, roc])


def _precision_recall_chart(curves: ThresholdCurves, positive_class: str) -> Chart:
    x = _unit_axis(f"recall of {positive_class}")
    chart = Chart("precision against recall", x, _unit_axis("precision"))
    chart.add_horizontal_line(curves.precision[-1], BASELINE)
    chart.marks.append(Line(curves.recall, curves.precision, CURVE))
    return chart


def _calibration_chart(curves: ThresholdCurves, positive_class: str) -> Chart:
    x = _unit_axis(f"predicted probability of {positive_class}")
    y = _unit_axis("how often it was so")
    observed = Line(curves.mean_share, curves.observed, CURVE._replace(marker="o", size=5))
    return Chart("are the probabilities right?", x, y, [DIAGONAL, observed])


def _cost_chart(
    curves: ThresholdCurves, positive_class: str, cost_name: str, chosen_threshold: float | None
) -> Chart:
    x = _unit_axis(f"probability from which {positive_class} is named")
    y = axis_around(f"{cost_name} per row", [0, *curves.cost])
    chart = Chart(f"{cost_name} at each threshold", x, y)
    chart.marks.append(Line(curves.thresholds, curves.cost, CURVE))
    costs = dict(zip(curves.thresholds, curves.cost, strict=True))
    for threshold, cost in costs.items():
        chart.readout[threshold] = [f"threshold {threshold:g}", f"{cost_name} {number(cost)}"]
    for threshold, called, caught in zip(costs, curves.called, curves.caught, strict=False):
        chart.readout[threshold] += [f"{called:,} rows called", f"{caught:,} caught"]
    if chosen_threshold is not None:
        chart.marks.append(Line([chosen_threshold], [costs[chosen_threshold]], STAR))
    return chart


def residual_plate(residuals: Residuals, target: str) -> Plate:
    """Chart a regression's actual values, and its residuals, against its predictions."""
    actual = np.array(residuals.actual)
    predicted = np.array(residuals.predicted)
    all_values = np.concatenate([actual, predicted])
    x = axis_around(f"predicted {target}", all_values)

    actual_axis = axis_around(f"actual {target}", all_values)
    fit_chart = Chart("actual against predicted", x, actual_axis, aspect=1)
    fit_chart.marks.append(Line(predicted, actual, DOTS))
    fit_chart.marks.append(Line([x.low, x.high], [x.low, x.high], BASELINE))

    errors = actual - predicted
    residual_axis = axis_around("actual minus predicted", [errors, -errors])
    residual_chart = Chart("residuals", x, residual_axis, aspect=1)
    residual_chart.marks.append(Line(predicted, errors, DOTS))
    residual_chart.add_horizontal_line(0, BASELINE)

    note = f"{residuals.note} Perfect predictions would lie on the line."
    return Plate("", [fit_chart, residual_chart], note=note)
