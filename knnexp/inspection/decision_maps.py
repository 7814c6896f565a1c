"""Decision maps: what kNN answers all over a plane, from too small a k to too large a one."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from knnexp.analysis.overfitting import KCurve
from knnexp.builtin import load_registry
from knnexp.data.schema import Column
from knnexp.data.table import Queries
from knnexp.engine.arrays import Array, Floats, Ints
from knnexp.inspection.map_ks import panels, slider_stops
from knnexp.inspection.projection import Projection
from knnexp.inspection.row_names import row_name
from knnexp.inspection.winner import Winner
from knnexp.messages import KnnexpError
from knnexp.model.searcher import Searcher
from knnexp.plugin.components import Metric, Scaler, Training
from knnexp.results.diagnostics import TIED, VALUE_LEVELS, AskedPoint, Maps, pack_cells
from knnexp.results.manifest import parts_words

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

    model: Searcher
    dimensions: int  # of the model: with one column, y is always 0
    voters: int
    rows: Ints  # those that are drawn
    points: Floats
    asked: Floats
    labels: tuple[str, str]
    projected: bool
    note: str


def decision_maps(winner: Winner, curve: KCurve, queries: Queries | None) -> Maps:
    """`curve` is the headline: it has the winner's scaler and metric, but maybe not its vote."""
    columns = winner.table.schema.features
    asked = queries.features[:ASKED] if queries else np.empty((0, len(columns)))
    flat = len(columns) <= 2 and not winner.table.schema.categorical.any()
    if flat and winner.model.compiled:
        # A plugin need not cope with the rows that a grid invents. The projection invents none.
        with suppress(KnnexpError):
            return _draw(winner, curve, _plane_of_columns(winner, asked), queries)
    return _draw(winner, curve, _projected_plane(winner, asked), queries)


def _plane_of_columns(winner: Winner, asked: Floats) -> Plane:
    features, columns = winner.table.features, winner.table.schema.features
    whole = winner.rows[~np.isnan(features[winner.rows]).any(axis=1)]
    if not len(whole):
        raise KnnexpError("No row has a value in both columns.")
    rows = winner.sample(whole, POINTS)
    note = (
        "The colour is the model's own answer at each point, with the columns in their own units."
    )
    if len(columns) == 1:
        note += " There is one column, so height means nothing."
    if len(rows) < len(winner.rows):
        note += f" All {len(winner.rows):,} rows vote, and {len(rows):,} of them are drawn."
    padding = ((0, 0), (0, 2 - len(columns)))
    x_label, y_label, *_ = [*map(_axis_label, columns), ""]
    return Plane(
        model=winner.model,
        dimensions=len(columns),
        voters=len(winner.rows),
        rows=rows,
        points=np.pad(features[rows], padding),
        asked=np.pad(asked, padding),
        labels=(x_label, y_label),
        projected=False,
        note=note,
    )


def _axis_label(column: Column) -> str:
    return column.name + {"date": " (days since 1970)", "ordered": " (rank)"}.get(column.kind, "")


def _projected_plane(winner: Winner, asked: Floats) -> Plane:
    table = winner.table
    rows = winner.sample(winner.rows, max(POINTS, 2 * winner.setting.k))
    projection = Projection(winner.model, table.features[winner.sample(rows, LANDMARKS)])
    points = projection.place(table.features[rows])
    training = Training(
        points, table.target[rows], len(table.schema.classes), np.zeros(2, np.bool_), np.ones(2)
    )
    registry = load_registry()
    plain = registry.choose(Scaler, "builtin/none"), registry.choose(Metric, "builtin/euclidean")
    note = (
        f"A projection that keeps the metric's distances as well as a plane can: it shows about "
        f"{projection.share:.0%} of their spread. The colour is the answer of a kNN fitted on this "
        "plane alone. It shows what k does to the borders, and not the real model's answer for any "
        "row: rows that look close here may be far apart."
    )
    if len(rows) < len(winner.rows):
        note += (
            f" Only a sample of {len(rows):,} of the {len(winner.rows):,} rows votes here, "
            "so each k smooths more than it does on the whole table."
        )
    placed = projection.place(asked) if len(asked) else np.empty((0, 2))
    placed[np.isnan(asked).all(axis=1)] = np.nan
    return Plane(
        model=Searcher(training, *plain, winner.jobs),
        dimensions=2,
        voters=len(rows),
        rows=rows,
        points=points,
        asked=placed,
        labels=("projection, first axis", "projection, second axis"),
        projected=True,
        note=note,
    )


def _draw(winner: Winner, curve: KCurve, plane: Plane, queries: Queries | None) -> Maps:
    own_curve = curve.vote == winner.setting.vote
    shown = panels(curve, winner.setting.k if own_curve else None, plane.voters)
    ks = slider_stops(curve.k[curve.k <= plane.voters], [k for k, _ in shown])
    placed = np.flatnonzero(np.isfinite(plane.asked).all(axis=1))
    x_range, y_range = map(_extent, np.concatenate([plane.points, plane.asked[placed]]).T)
    cells = _answers(winner, curve.vote, plane, ks, x_range, y_range)
    value_range = None
    if winner.table.schema.task == "regression":
        cells, value_range = _in_levels(cells, winner.table.target[plane.rows])
    named = len(winner.rows) <= NAMED_UP_TO
    return Maps(
        note=f"{plane.note} Setting: {parts_words(curve.scaler, curve.metric, curve.vote)}.",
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
        target=winner.table.target[plane.rows].tolist(),
        names=list(map(row_name, winner.table.names[plane.rows])) if named else [],
        asked=[
            AskedPoint(
                name=row_name(queries.names[row]),
                x=plane.asked[row, 0],
                y=plane.asked[row, 1],
                neighbours=_neighbours(winner, curve.vote, queries.features[row], plane.rows, ks)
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


def _answers(
    winner: Winner, vote: str, plane: Plane, ks: list[int], *extents: tuple[float, float]
) -> Array:
    """[k, y, x], from one search for each level of coarseness."""
    layers, done = [], 0
    for largest, step in COARSENESS:
        if not (group := [k for k in ks[done:] if k <= largest]):
            continue
        done, side = done + len(group), SIDE // step
        x, y = (np.linspace(*extent, 2 * side + 1)[1::2] for extent in extents)
        grid = np.stack(np.meshgrid(x, y), axis=-1)[: side if plane.dimensions == 2 else 1]
        rows = np.ascontiguousarray(grid.reshape(-1, 2)[:, : plane.dimensions])
        found = plane.model.predict(rows, group, winner.vote_named(vote), winner.plan.ties)
        # Naming the nearest class at a tie would make k = n look like k = 1.
        undecided = found.tied & (winner.plan.ties == "share")
        layer = np.where(undecided, TIED, found.value).T.reshape(len(group), len(grid), side)
        layers.append(layer.repeat(SIDE // len(grid), axis=1).repeat(step, axis=2))
    return np.concatenate(layers)


def _in_levels(values: Floats, target: Floats) -> tuple[Floats, tuple[float, float]]:
    low, high = float(target.min()), float(target.max())
    levels = (np.nan_to_num(values, nan=low) - low) / ((high - low) or 1.0) * VALUE_LEVELS
    return np.rint(levels).clip(0, VALUE_LEVELS), (low, high)


def _neighbours(
    winner: Winner, vote: str, row: Floats, drawn: Ints, ks: list[int]
) -> dict[int, list[int]]:
    """The real model's, whole tie groups included, as places among the drawn rows."""
    place = {int(number): index for index, number in enumerate(drawn)}
    found = {k: winner.model.explain(row, k, winner.vote_named(vote), winner.plan.ties) for k in ks}
    return {k: [place[r] for r in one.rows.tolist() if r in place] for k, one in found.items()}
