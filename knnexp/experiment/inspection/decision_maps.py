"""Decision maps: what kNN answers all over a plane, from too small a k to too large a one."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from knnexp.data.schema import Column
from knnexp.data.table import Queries, Table
from knnexp.experiment.inspection.inspected_model import InspectedModel
from knnexp.experiment.inspection.map_ks import panels, slider_stops
from knnexp.experiment.inspection.projection import Projection
from knnexp.experiment.selection.select_model import Selection
from knnexp.messages import KnnexpError
from knnexp.model.fitted_model import FittedModel
from knnexp.model.serving.row_names import row_name
from knnexp.model.setting import Model, Setting
from knnexp.plugins.builtin import builtin
from knnexp.plugins.components import Metric, Sampler, Scaler, Vote
from knnexp.results.format.diagnostics import TIED, VALUE_LEVELS, AskedPoint, Maps, pack_cells
from knnexp.results.overfitting import KCurve, split_into_curves
from knnexp.utils.arrays import Array, Floats, Ints, Rows, take_rows

CELLS_PER_SIDE = 120
# Large k is costly and its map is smooth: up to each k, how many cells share one answer per axis.
COARSENESS = ((40, 1), (160, 2), (640, 3), (np.inf, 5))
MAX_DRAWN_ROWS = 1200
MAX_LANDMARKS = 120
MAX_NAMED_ROWS = 40
MAX_QUERY_ROWS = 12
MARGIN_SHARE = 0.08


@dataclass
class Plane:
    """Rows laid out in two dimensions, with a model that answers anywhere among them."""

    fitted: FittedModel
    dimensions: int  # of the model: with one column, y is always 0
    n_training_rows: int
    rows: Ints  # those that are drawn
    points: Floats
    query_points: Floats
    labels: tuple[str, str]
    projected: bool
    note: str


def decision_maps(inspected: InspectedModel, selection: Selection, queries: Queries | None) -> Maps:
    """Map the curve that answers "which k?", under the model's own costs or threshold."""
    plan = inspected.plan
    table = inspected.table
    results = selection.results
    scorer = plan.scores[0]
    curves = split_into_curves(
        results, scorer, inspected.baseline, plan.unscaled_metrics, not table.classes
    )
    setting = (selection.plain or selection.single).model.settings[0]
    parts = tuple(choice.label for choice in setting.parts.values())
    curve = next(curve for curve in curves if curve.labels.parts == parts)
    recommended_k: int | None = setting.k
    if setting.vote.component.decide:  # too costly for every cell, so the map shows a plain vote
        setting = replace(setting, vote=builtin(Vote, "majority"))
        plain_parts = tuple(choice.label for choice in setting.parts.values())
        curve = next((other for other in curves if other.labels.parts == plain_parts), curve)
        recommended_k = None
    costs = inspected.model.costs
    fitted = inspected.fitter.fit(
        Model((setting,), ties=plan.ties, seed=plan.seed, costs=costs), None
    )
    query_rows = (queries.features if queries else table.features[:0])[:MAX_QUERY_ROWS]
    draw = partial(_draw, inspected, fitted, curve, recommended_k, queries)
    fits_a_plane = table.kind == "dense" and table.features.shape[1] <= 2
    if fits_a_plane and not (table.schema.categorical.any() or fitted.notices):
        # A plugin need not cope with the rows that a grid invents. The projection invents none.
        with suppress(KnnexpError):
            return draw(_plane_of_columns(inspected, fitted, query_rows))
    return draw(_projected_plane(inspected, fitted, query_rows))


def _plane_of_columns(inspected: InspectedModel, fitted: FittedModel, query_rows: Floats) -> Plane:
    """Lay out a table of one or two numeric columns, with the columns as the axes."""
    features = inspected.table.features
    columns = inspected.table.schema.features
    complete_rows = inspected.training_rows[
        ~np.isnan(features[inspected.training_rows]).any(axis=1)
    ]
    if not len(complete_rows):
        raise KnnexpError("No row has a value in both columns.")
    rows = inspected.sample(complete_rows, MAX_DRAWN_ROWS)
    note = (
        "The colour is the model's own answer at each point, with the columns in their own units."
    )
    if len(columns) == 1:
        note += " There is one column, so height means nothing."
    if len(rows) < len(inspected.training_rows):
        note += (
            f" All {len(inspected.training_rows):,} rows vote, and {len(rows):,} of them are drawn."
        )
    padding = ((0, 0), (0, 2 - len(columns)))
    x_label = _axis_label(columns[0])
    y_label = _axis_label(columns[1]) if len(columns) == 2 else ""
    return Plane(
        fitted=fitted,
        dimensions=len(columns),
        n_training_rows=len(inspected.training_rows),
        rows=rows,
        points=np.pad(features[rows], padding),
        query_points=np.pad(query_rows, padding),
        labels=(x_label, y_label),
        projected=False,
        note=note,
    )


def _axis_label(column: Column) -> str:
    return column.name + {"date": " (days since 1970)", "ordered": " (rank)"}.get(column.kind, "")


def _projected_plane(inspected: InspectedModel, fitted: FittedModel, query_rows: Rows) -> Plane:
    """Project a sample of the rows onto a plane, and fit a Euclidean kNN on that plane."""
    table = inspected.table
    searcher = fitted.leading
    rows = inspected.sample(
        inspected.training_rows, max(MAX_DRAWN_ROWS, 2 * inspected.model.settings[0].k)
    )
    projection = Projection(searcher, inspected.sample(np.arange(searcher.size), MAX_LANDMARKS))
    points = projection.place(take_rows(table.features, rows))
    setting = Setting(
        builtin(Scaler, "none"),
        builtin(Metric, "euclidean"),
        fitted.model.settings[0].vote,
        builtin(Sampler, "none"),
        1,
    )
    plain = fitted.model.single(setting)
    projected_table = Table.from_arrays(points, table.target[rows], table.schema.classes)
    note = (
        f"A projection that keeps the metric's distances as well as a plane can: it shows about "
        f"{projection.share:.0%} of their spread. The colour is the answer of a kNN fitted on this "
        "plane alone. It shows what k does to the borders, and not the real model's answer for any "
        "row: rows that look close here may be far apart."
    )
    if len(rows) < len(inspected.training_rows):
        note += (
            f" Only a sample of {len(rows):,} of the {len(inspected.training_rows):,} rows "
            "votes here, so each k smooths more than it does on the whole table."
        )
    placed = projection.place(query_rows) if query_rows.shape[0] else np.empty((0, 2))
    placed[~searcher.has_a_feature(query_rows)] = np.nan
    return Plane(
        fitted=FittedModel.fit(projected_table, None, plain, fitted.jobs),
        dimensions=2,
        n_training_rows=len(rows),
        rows=rows,
        points=points,
        query_points=placed,
        labels=("projection, first axis", "projection, second axis"),
        projected=True,
        note=note,
    )


def _draw(
    inspected: InspectedModel,
    fitted: FittedModel,
    curve: KCurve,
    recommended_k: int | None,
    queries: Queries | None,
    plane: Plane,
) -> Maps:
    """Predict every cell of the plane at several values of k, and mark the rows on it."""
    shown = panels(curve, recommended_k, plane.n_training_rows)
    ks = slider_stops(curve.k[curve.k <= plane.n_training_rows], [k for k, _ in shown])
    placed = np.flatnonzero(np.isfinite(plane.query_points).all(axis=1))
    all_points = np.concatenate([plane.points, plane.query_points[placed]])
    x_range = _extent(all_points[:, 0])
    y_range = _extent(all_points[:, 1])
    cells = _predict_grid(plane, ks, x_range, y_range)
    value_range = None
    if inspected.table.schema.task == "regression":
        cells, value_range = _in_levels(cells, inspected.table.target[plane.rows])
    shows_names = len(inspected.training_rows) <= MAX_NAMED_ROWS
    marks = []
    if queries:
        for row in placed:
            neighbours = {}
            if shows_names:
                neighbours = _neighbours(fitted, queries.features[row : row + 1], plane.rows, ks)
            x, y = plane.query_points[row]
            name = row_name(queries.names[row])
            marks.append(AskedPoint(name=name, x=x, y=y, neighbours=neighbours))
    vote = fitted.model.settings[0].vote.label
    setting_words = curve.labels.model_copy(update={"vote": vote}).words
    return Maps(
        note=f"{plane.note} Setting: {setting_words}.",
        projected=plane.projected,
        x_label=plane.labels[0],
        y_label=plane.labels[1],
        x_range=x_range,
        y_range=y_range,
        ks=ks,
        panels=shown,
        side=CELLS_PER_SIDE,
        cells=pack_cells(cells),
        value_range=value_range,
        x=plane.points[:, 0].tolist(),
        y=plane.points[:, 1].tolist(),
        target=inspected.table.target[plane.rows].tolist(),
        names=list(map(row_name, inspected.table.names[plane.rows])) if shows_names else [],
        asked=marks,
    )


def _extent(values: Floats) -> tuple[float, float]:
    """Find the limits of an axis, with a margin even if all the values are equal."""
    low = float(values.min())
    high = float(values.max())
    margin = MARGIN_SHARE * (high - low) or MARGIN_SHARE * abs(high) or 1.0
    return low - margin, high + margin


def _predict_grid(
    plane: Plane, ks: list[int], x_range: tuple[float, float], y_range: tuple[float, float]
) -> Array:
    """Predict every cell, as an array [k, y, x], with one search for each level of coarseness."""
    layers = []
    n_done = 0
    for largest_k, step in COARSENESS:
        group = [k for k in ks[n_done:] if k <= largest_k]
        if not group:
            continue
        n_done += len(group)
        width = CELLS_PER_SIDE // step
        height = width if plane.dimensions == 2 else 1
        x = _cell_centres(x_range, width)
        y = _cell_centres(y_range, width)
        grid = np.stack(np.meshgrid(x, y), axis=-1)[:height]
        rows = np.ascontiguousarray(grid.reshape(-1, 2)[:, : plane.dimensions])
        predicted, tied = plane.fitted.predict_each_k(rows, group)
        # Naming the nearest class at a tie would make k = n look like k = 1.
        undecided = tied & (plane.fitted.model.ties == "share")
        layer = np.where(undecided, TIED, predicted).T.reshape(len(group), height, width)
        layers.append(layer.repeat(CELLS_PER_SIDE // height, axis=1).repeat(step, axis=2))
    return np.concatenate(layers)


def _cell_centres(limits: tuple[float, float], n_cells: int) -> Floats:
    edges_and_centres = np.linspace(*limits, 2 * n_cells + 1)
    return edges_and_centres[1::2]


def _in_levels(values: Floats, target: Floats) -> tuple[Floats, tuple[float, float]]:
    """Round predicted values to colour levels, and return the range that the levels span."""
    low = float(target.min())
    high = float(target.max())
    levels = (np.nan_to_num(values, nan=low) - low) / ((high - low) or 1.0) * VALUE_LEVELS
    return np.rint(levels).clip(0, VALUE_LEVELS), (low, high)


def _neighbours(fitted: FittedModel, row: Rows, drawn: Ints, ks: list[int]) -> dict[int, list[int]]:
    """Find the real model's neighbours at each k, ties included, as positions in `drawn`."""
    position_of = {int(table_row): position for position, table_row in enumerate(drawn)}
    neighbours_by_k = {}
    for k in ks:
        setting = replace(fitted.model.settings[0], k=k)
        fitted_at_k = replace(fitted, model=fitted.model.single(setting))
        voters = fitted_at_k.explain(row, MAX_NAMED_ROWS)[0].rows.tolist()
        neighbours_by_k[k] = [position_of[voter] for voter in voters if voter in position_of]
    return neighbours_by_k
