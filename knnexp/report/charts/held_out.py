"""Charts of the held-out answers: between two classes, and a regression's residuals."""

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


def _share_axis(title: str) -> Axis:
    return axis_around(title, [0, 1])


def threshold_plate(dataset: DatasetResult, curves: ThresholdCurves) -> Plate:
    info, threshold = dataset.info, dataset.recommended.threshold
    name, diagonal = (
        shortened(info.table.classes[info.positive or 0], 24),
        Line([0, 1], [0, 1], BASELINE),
    )
    roc = Chart(
        "ROC", _share_axis("false alarms, of the other rows"), _share_axis(f"recall of {name}")
    )
    roc.marks = [diagonal, Line([0, *curves.false_alarms], [0, *curves.recall], CURVE)]
    precision = Chart(
        "precision against recall", _share_axis(f"recall of {name}"), _share_axis("precision")
    )
    precision.level(curves.precision[-1], BASELINE)
    precision.marks.append(Line(curves.recall, curves.precision, CURVE))
    calibration = Chart(
        "calibration",
        _share_axis(f"share of {name} in the vote"),
        _share_axis("how often it was so"),
    )
    calibration.marks = [
        diagonal,
        Line(curves.mean_share, curves.observed, CURVE._replace(marker="o", size=5)),
    ]
    what = "cost" if info.costs else "mistakes"
    cost = Chart(
        f"{what} at each threshold",
        _share_axis(f"share from which {name} is named"),
        axis_around(f"{what} per row", [0, *curves.cost]),
    )
    cost.marks.append(Line(curves.thresholds, curves.cost, CURVE))
    by_threshold = dict(zip(curves.thresholds, curves.cost, strict=True))
    cost.readout = {
        at: [f"threshold {at:g}", f"{what} {number(own)}"] for at, own in by_threshold.items()
    }
    keys = {"held-out rows": CURVE, "guessing; in calibration, exact shares": BASELINE}
    if threshold is not None:
        cost.marks.append(Line([threshold], [by_threshold[threshold]], STAR))
        keys[f"threshold {threshold:g}"] = STAR._replace(size=13)
    return Plate("", [roc, precision, calibration, cost], keys)


def residual_plate(residuals: Residuals, target: str) -> Plate:
    actual, predicted = np.array(residuals.actual), np.array(residuals.predicted)
    errors, both = actual - predicted, np.concatenate([actual, predicted])
    x = axis_around(f"predicted {target}", both)
    fit = Chart("actual against predicted", x, axis_around(f"actual {target}", both), aspect=1)
    fit.marks = [Line(predicted, actual, DOTS), Line([x.low, x.high], [x.low, x.high], BASELINE)]
    left = Chart("residuals", x, axis_around("actual minus predicted", [errors, -errors]), aspect=1)
    left.marks.append(Line(predicted, errors, DOTS))
    left.level(0, BASELINE)
    return Plate(
        "", [fit, left], note=f"{residuals.note} Perfect predictions would lie on the line."
    )
