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
from knnexp.model.setting import PARTS, Model, Setting
from knnexp.plugins.builtin import builtin
from knnexp.plugins.components import Metric, Sampler, Scaler
from knnexp.results.format.diagnostics import TIED, VALUE_LEVELS, AskedPoint, Maps, pack_cells
from knnexp.results.overfitting import KCurve, plainest, split_into_curves
from knnexp.utils.arrays import Array, Floats, Ints, Rows, take_rows

SIDE = 120
# Large k is costly and its map is smooth: up to each k, how many cells share one answer per axis.
COARSENESS = ((40, 1), (160, 2), (640, 3), (np.inf, 5))
POINTS = 1200
LANDMARKS = 120
NAMED_UP_TO = 40  # rows
ASKED = 12
MARGIN = 0.08


@dataclass
class Plane:
    """Rows laid out in two dimensions, with a model that answers anywhere among them."""

    fitted: FittedModel
    dimensions: int  # of the model: with one column, y is always 0
    voters: int
    rows: Ints  # those that are drawn
    points: Floats
    asked: Floats
    labels: tuple[str, str]
    projected: bool
    note: str


def decision_maps(inspected: InspectedModel, selection: Selection, queries: Queries | None) -> Maps:
    """Map the recommended setting's curve, or for a blend or a costly vote the plain one."""
    plan = inspected.plan
    table = inspected.table
    results = selection.results
    scorer = plan.scores[0]
    curves = split_into_curves(results, scorer, inspected.baseline, plan.unscaled_metrics)
    best = selection.single.model.settings[0]
    best_parts = tuple(choice.label for choice in best.parts.values())
    is_own = not selection.blend and best.vote.component.weights
    if is_own:
        curve = next(curve for curve in curves if curve.labels.parts == best_parts)
    else:
        curve = plainest(curves, best_parts, bool(selection.blend))
    setting = plan.setting(
        int((results[list(PARTS)] == list(curve.labels.parts)).all(axis=1).argmax())
    )
    fitted = inspected.fitter.fit(Model((setting,), ties=plan.ties, seed=plan.seed), None)
    asked = (queries.features if queries else table.features[:0])[:ASKED]
    draw = partial(_draw, inspected, fitted, curve, best.k if is_own else None, queries)
    flat = table.kind == "dense" and table.features.shape[1] <= 2
    if flat and not (table.schema.categorical.any() or fitted.notices):
        # A plugin need not cope with the rows that a grid invents. The projection invents none.
        with suppress(KnnexpError):
            return draw(_plane_of_columns(inspected, fitted, asked))
    return draw(_projected_plane(inspected, fitted, asked))


def _plane_of_columns(inspected: InspectedModel, fitted: FittedModel, asked: Floats) -> Plane:
    features, columns = inspected.table.features, inspected.table.schema.features
    whole = inspected.training_rows[~np.isnan(features[inspected.training_rows]).any(axis=1)]
    if not len(whole):
        raise KnnexpError("No row has a value in both columns.")
    rows = inspected.sample(whole, POINTS)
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
    x_label, y_label, *_ = [*map(_axis_label, columns), ""]
    return Plane(
        fitted=fitted,
        dimensions=len(columns),
        voters=len(inspected.training_rows),
        rows=rows,
        points=np.pad(features[rows], padding),
        asked=np.pad(asked, padding),
        labels=(x_label, y_label),
        projected=False,
        note=note,
    )


def _axis_label(column: Column) -> str:
    return column.name + {"date": " (days since 1970)", "ordered": " (rank)"}.get(column.kind, "")


def _projected_plane(inspected: InspectedModel, fitted: FittedModel, asked: Rows) -> Plane:
    table, searcher = inspected.table, fitted.leading
    rows = inspected.sample(inspected.training_rows, max(POINTS, 2 * inspected.model.settings[0].k))
    projection = Projection(searcher, inspected.sample(np.arange(searcher.size), LANDMARKS))
    points = projection.place(take_rows(table.features, rows))
    parts = builtin(Scaler, "none"), builtin(Metric, "euclidean"), fitted.model.settings[0].vote
    plain = fitted.model.single(Setting(*parts, builtin(Sampler, "none"), 1))
    flat = Table.from_arrays(points, table.target[rows], table.schema.classes)
    note = (
        f"A projection that keeps the metric's distances as well as a plane can: it shows about "
        f"{projection.share:.0%} of their spread. The colour is the answer of a kNN fitted on this "
        "plane alone. It shows what k does to the borders, and not the real model's answer for any "
        "row: rows that look close here may be far apart."
    )
    if len(rows) < len(inspected.training_rows):
        note += (
            f" Only a sample of {len(rows):,} of the {len(inspected.training_rows):,} rows votes here, "
            "so each k smooths more than it does on the whole table."
        )
    placed = projection.place(asked) if asked.shape[0] else np.empty((0, 2))
    placed[~searcher.has_a_feature(asked)] = np.nan
    return Plane(
        fitted=FittedModel.fit(flat, None, plain, fitted.jobs),
        dimensions=2,
        voters=len(rows),
        rows=rows,
        points=points,
        asked=placed,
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
    shown = panels(curve, recommended_k, plane.voters)
    ks = slider_stops(curve.k[curve.k <= plane.voters], [k for k, _ in shown])
    placed = np.flatnonzero(np.isfinite(plane.asked).all(axis=1))
    x_range, y_range = map(_extent, np.concatenate([plane.points, plane.asked[placed]]).T)
    cells = _answers(plane, ks, x_range, y_range)
    value_range = None
    if inspected.table.schema.task == "regression":
        cells, value_range = _in_levels(cells, inspected.table.target[plane.rows])
    named = len(inspected.training_rows) <= NAMED_UP_TO
    return Maps(
        note=f"{plane.note} Setting: {curve.labels.words}.",
        projected=plane.projected,
        x_label=plane.labels[0],
        y_label=plane.labels[1],
        x_range=x_range,
        y_range=y_range,
        ks=ks,
        panels=shown,
        side=SIDE,
        cells=pack_cells(cells),
        value_range=value_range,
        x=plane.points[:, 0].tolist(),
        y=plane.points[:, 1].tolist(),
        target=inspected.table.target[plane.rows].tolist(),
        names=list(map(row_name, inspected.table.names[plane.rows])) if named else [],
        asked=[
            AskedPoint(
                name=row_name(queries.names[row]),
                x=plane.asked[row, 0],
                y=plane.asked[row, 1],
                neighbours=_neighbours(fitted, queries.features[row : row + 1], plane.rows, ks)
                if named
                else {},
            )
            for row in placed
            if queries
        ],
    )


def _extent(values: Floats) -> tuple[float, float]:
    low, high = float(values.min()), float(values.max())
    margin = MARGIN * (high - low) or MARGIN * abs(high) or 1.0
    return low - margin, high + margin


def _answers(plane: Plane, ks: list[int], *extents: tuple[float, float]) -> Array:
    """[k, y, x], from one search for each level of coarseness."""
    layers, done = [], 0
    for largest, step in COARSENESS:
        if not (group := [k for k in ks[done:] if k <= largest]):
            continue
        done, side = done + len(group), SIDE // step
        x, y = (np.linspace(*extent, 2 * side + 1)[1::2] for extent in extents)
        grid = np.stack(np.meshgrid(x, y), axis=-1)[: side if plane.dimensions == 2 else 1]
        rows = np.ascontiguousarray(grid.reshape(-1, 2)[:, : plane.dimensions])
        values, tied = plane.fitted.predict_each_k(rows, group)
        # Naming the nearest class at a tie would make k = n look like k = 1.
        undecided = tied & (plane.fitted.model.ties == "share")
        layer = np.where(undecided, TIED, values).T.reshape(len(group), len(grid), side)
        layers.append(layer.repeat(SIDE // len(grid), axis=1).repeat(step, axis=2))
    return np.concatenate(layers)


def _in_levels(values: Floats, target: Floats) -> tuple[Floats, tuple[float, float]]:
    low, high = float(target.min()), float(target.max())
    levels = (np.nan_to_num(values, nan=low) - low) / ((high - low) or 1.0) * VALUE_LEVELS
    return np.rint(levels).clip(0, VALUE_LEVELS), (low, high)


def _neighbours(fitted: FittedModel, row: Rows, drawn: Ints, ks: list[int]) -> dict[int, list[int]]:
    """The real model's, whole tie groups included, as places among the drawn rows."""
    place, model = {int(number): index for index, number in enumerate(drawn)}, fitted.model
    at_k = {k: replace(fitted, model=model.single(replace(model.settings[0], k=k))) for k in ks}
    found = {k: own.explain(row, NAMED_UP_TO)[0].rows.tolist() for k, own in at_k.items()}
    return {k: [place[number] for number in own if number in place] for k, own in found.items()}
