"""The report's tables and small plots, as plain values for its templates."""

import base64
import io
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.markers import MarkerStyle
from matplotlib.transforms import Affine2D
from PIL import Image

from knnexp.engine.arrays import Array, Floats
from knnexp.report import wording
from knnexp.report.square_axes import SquareAxes, padded
from knnexp.results.diagnostics import Residuals
from knnexp.results.result import DatasetResult

LEADERS_LISTED = 300


def data_uri(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def pixels_uri(pixels: Array) -> str:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "png")
    return data_uri(buffer.getvalue(), "png")


def outline(shape: str) -> str:
    """An SVG path, 100 across, of the marker that the figures draw."""
    marker = MarkerStyle(shape)
    (corners,) = marker.get_path().to_polygons(marker.get_transform() + Affine2D().scale(100, -100))
    return "M" + " ".join(f"{x:.0f},{y:.0f}" for x, y in np.asarray(corners)) + "Z"


def leaders(dataset: DatasetResult) -> list[dict[Any, Any]]:
    """The best settings, and the best k of each combination, with every score."""
    board, peaks = dataset.leaderboard(), wording.curve_peaks(dataset).index[:LEADERS_LISTED]
    board = board.assign(place=range(1, len(board) + 1), peak=board.index.isin(peaks))
    others = {s: dataset.results(s)["validation"] for s in dataset.info.scores[1:]}
    return (
        board[(board["place"] <= LEADERS_LISTED) | board["peak"]]
        .assign(**others)
        .to_dict("records")
    )


@dataclass(frozen=True)
class Scatter:
    title: str
    plane: SquareAxes
    points: Floats
    guide: Floats  # the two ends of the line on which perfect predictions lie


def residual_plots(residuals: Residuals, target: str) -> list[Scatter]:
    actual, predicted = np.array(residuals.actual), np.array(residuals.predicted)
    errors = actual - predicted
    both = padded(np.concatenate([actual, predicted]))
    around_zero = padded(np.concatenate([errors, -errors]))
    fit = SquareAxes(f"predicted {target}", f"actual {target}", both, both)
    left = SquareAxes(f"predicted {target}", "actual minus predicted", both, around_zero)
    return [
        Scatter(
            "Actual against predicted", fit, fit.place(predicted, actual), fit.place(both, both)
        ),
        Scatter("Residuals", left, left.place(predicted, errors), left.place(both, (0, 0))),
    ]
