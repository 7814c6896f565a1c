"""The shortlist of a metric with a `Bound`: coarse copies of the rows, compared by that norm."""

import math

import numpy as np

from knnexp.engine.compiler import Formula
from knnexp.engine.search import coarse
from knnexp.engine.search.bounds import Bound
from knnexp.engine.search.precision import Survey, boxes_prune
from knnexp.engine.search.shortlist import (
    TRIAL_ROWS,
    Panels,
    Probes,
    Shortlist,
    aligned,
    as_bytes,
    tiers_of_boxes,
)
from knnexp.engine.search.tile import (
    INTEGER_PRECISIONS,
    LEAF,
    STRIP,
    Tile,
    compile_tile,
    tile_shape,
)
from knnexp.engine.search.tree import grow, unsorted
from knnexp.utils.arrays import Array, Floats, Ints, Mask, read_only
from knnexp.utils.threads import block_slices, map_parallel

_MIN_CELLS_FOR_THREADS = 1e5


class NormShortlist(Shortlist):
    """Rules out rows by a norm that the metric promises not to fall below.

    Without `with_tree`, the panels take the rows as they come. `k` is only a hint.
    """

    def __init__(
        self,
        rows: Array,
        bound: Bound,
        formula: Formula,
        categorical: Mask,
        with_tree: bool,
        k: int,
        jobs: int,
    ) -> None:
        only_compared = categorical | (bound.norm == "l0")
        self._column_order = None
        if categorical.any():  # the tile wants the numbers first
            self._column_order = np.argsort(only_compared, kind="stable")
        n_numeric = int(np.count_nonzero(~only_compared))
        tile = Tile(
            precision="float32",
            norm=bound.norm,
            categories=n_numeric < len(categorical),
            gaps=formula.gaps and n_numeric > 0,
        )
        rows = self.arranged(rows)
        weights = self.arranged(formula.weights)
        scales = np.sqrt(weights) if bound.norm == "l2" else weights

        with np.errstate(all="ignore"):
            survey = Survey(rows, scales, n_numeric)
            tree_rows = rows if with_tree else read_only(rows[:: len(rows) // TRIAL_ROWS])
            is_category = np.arange(len(scales)) >= n_numeric
            tree = grow(tree_rows, scales, is_category, survey.spread, jobs)
            precision, scale = survey.choose(tile, tree_rows, tree.order, len(rows) / k)
            use_boxes = tile.categories or boxes_prune(tree_rows, tree.order, scales)
        self.tree = tree if with_tree else unsorted(len(rows))
        self.guess = precision != "float64"
        self.surplus = 4 if precision == "int8" else 1
        self._tile = tile._replace(precision=precision)
        self._grid = _make_grid(self._tile, survey.centre[:n_numeric], scales[:n_numeric] * scale)
        self._build_panels(rows, bound, scales, scale, use_boxes, jobs)

    def probes(self, queries: Floats, homes: Ints) -> Probes:
        grid = self._grid._replace(bias=128) if self._tile.precision == "int8" else self._grid
        picks = np.arange(len(queries), dtype=np.int32)
        rows, slack = self._coarsen(self.arranged(queries), picks, grid)
        return Probes(rows.view(np.uint8), slack + self._rows_slack, homes)

    def arranged(self, values: Array) -> Array:
        if self._column_order is None:
            return values
        return read_only(values.take(self._column_order, axis=-1))

    def _build_panels(
        self, rows: Array, bound: Bound, scales: Floats, scale: float, use_boxes: bool, jobs: int
    ) -> None:
        """Pack coarse copies of the rows, and set `panels`. `scale` turns a norm into tile units.

        A row is stored in lanes. A lane holds one float, or four bytes of small integers.
        """
        precision = self._tile.precision
        is_integer = precision in INTEGER_PRECISIONS
        width = len(scales)
        self._lane_dtype = np.dtype("int32" if is_integer else precision)
        lane_weights: Array
        if is_integer:
            numeric_lanes = math.ceil(width * np.dtype(precision).itemsize / 4)
            self._lanes = numeric_lanes + 1
            lane_weights = np.ones(2, np.int16)
        else:
            numeric_lanes = len(self._grid.centre)
            self._lanes = width
            power = 2 if self._grid.squares else 1
            lane_weights = np.minimum((scales * scale) ** power, self._grid.edge).astype(precision)
        panels, box_ends, largest_error = self._pack(rows, jobs)
        # A float's error is a share of its length, so the margin covers that of a row near by.
        self._rows_slack = largest_error if is_integer else 0.0
        boxes, tier_starts, tier_sizes = tiers_of_boxes(box_ends, self._lane_dtype)
        self.panels = Panels(
            order=self.tree.order,
            rows=as_bytes(panels),
            boxes=boxes,
            tier_starts=tier_starts,
            tier_sizes=tier_sizes,
            weights=lane_weights.view(np.uint8),
            row_tile=compile_tile(self._tile, tile_shape(precision)).address,
            box_tile=compile_tile(self._tile, None).address,
            numbers=numeric_lanes,
            box_numbers=numeric_lanes if use_boxes else 0,
            lanes=self._lanes,
            slack=float(bound.slack),
            factor=float(bound.factor),
            margin=1 + 1e-7 + (width + 8) * self._grid.relative,
            root=1 / bound.power,
            scale=scale,
            squares=self._grid.squares,
            unit=2.0 if is_integer else 1.0,
            # The errors of many columns mostly cancel.
            caution=min(1 + 2 / width**0.5, 2.0),
        )

    def _coarsen(self, rows: Array, picks: Array, grid: coarse.CoarseGrid) -> tuple[Array, Floats]:
        """Make coarse copies of the picked rows, and return them with each one's error."""
        lanes = np.zeros((len(picks), self._lanes), self._lane_dtype)
        errors = np.empty(len(picks))
        coarse_rows = lanes.view(self._tile.precision)
        coarse.coarsen(rows, picks, grid, coarse_rows, lanes, errors, np.empty(rows.shape[1]))
        return coarse_rows, errors

    def _pack(self, rows: Array, jobs: int) -> tuple[Array, Array, float]:
        """Pack the rows into panels. Return those, their boxes, and the largest error of a row."""
        n_panels = math.ceil(len(rows) / LEAF)
        lanes = self._lanes
        panels = aligned((n_panels, LEAF // STRIP, lanes, STRIP), self._lane_dtype)
        panels[-1] = 0
        box_ends = np.empty((2, n_panels, lanes), self._lane_dtype).view(self._tile.precision)
        lows, highs = box_ends

        def fill(span: slice) -> float:
            picks = self.tree.order[span.start * LEAF : span.stop * LEAF]
            block, errors = self._coarsen(rows, picks, self._grid)
            strips = panels[span].reshape(-1, lanes, STRIP)
            coarse.pack(block, block.view(self._lane_dtype), strips, lows[span], highs[span])
            return float(errors.max())

        panels_per_block = max(1, min(512, 4096 // lanes))
        threads = jobs if rows.size > _MIN_CELLS_FOR_THREADS else 1
        block_errors = map_parallel(fill, block_slices(n_panels, panels_per_block), threads)
        return panels, box_ends, max(block_errors)


def _make_grid(tile: Tile, centre: Floats, scales: Floats) -> coarse.CoarseGrid:
    squares = tile.norm == "l2"
    edge = coarse.MAX_COORDINATE[tile.precision]
    relative, absolute = coarse.rounding_errors(tile.precision, len(centre), squares)
    return coarse.CoarseGrid(
        centre=centre,
        scales=scales,
        edge=edge,
        radius=edge if squares and tile.precision == "int16" else np.inf,
        squares=squares,
        relative=relative,
        absolute=absolute,
        bias=0,
    )
