"""The shortlist of a metric with a `Bound`: coarse copies of the rows, compared by that norm."""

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
from knnexp.engine.search.tile import LEAF, STRIP, WHOLE, Tile, compile_tile, tile_shape
from knnexp.engine.search.tree import grow, unsorted
from knnexp.utils.arrays import Array, Floats, Ints, Mask, read_only
from knnexp.utils.threads import block_slices, map_parallel


class NormShortlist(Shortlist):
    def __init__(
        self,
        rows: Array,
        bound: Bound,
        formula: Formula,
        differ: Mask,
        sort: bool,
        k: int,
        jobs: int,
    ) -> None:
        """Without `sort`, the panels take the rows as they come. `k` is a hint."""
        categorical = differ | (bound.norm == "l0")
        self._columns = np.argsort(categorical, kind="stable") if differ.any() else None
        numbers, squares = int(np.count_nonzero(~categorical)), bound.norm == "l2"
        tile = Tile("float32", bound.norm, numbers < len(differ), formula.gaps and numbers > 0)
        rows, weights = self.arranged(rows), self.arranged(formula.weights)
        scales = np.sqrt(weights) if squares else weights

        with np.errstate(all="ignore"):
            survey = Survey(rows, scales, numbers)
            grown = rows if sort else read_only(rows[:: len(rows) // TRIAL_ROWS])
            tree = grow(grown, scales, np.arange(len(scales)) >= numbers, survey.spread, jobs)
            precision, scale = survey.choose(tile, grown, tree.order, len(rows) / k)
            boxed = tile.categories or boxes_prune(grown, tree.order, scales)
        self.tree = tree if sort else unsorted(len(rows))
        self._tile = tile._replace(precision=precision)
        self.guess, self.surplus = precision != "float64", 4 if precision == "int8" else 1

        edge, whole = coarse.RANGE[precision], precision in WHOLE
        radius = edge if squares and precision == "int16" else np.inf
        errors = coarse.rounding(precision, numbers, squares)
        self._grid = coarse.CoarseGrid(
            survey.centre[:numbers], scales[:numbers] * scale, edge, radius, squares, *errors, 0
        )
        self._lane = np.dtype("int32" if whole else precision)
        if whole:
            numbers = -(-len(weights) * np.dtype(precision).itemsize // 4)
            self._lanes, lane_weights = numbers + 1, np.ones(2, np.int16)
        else:
            self._lanes = len(weights)
            lane_weights = np.minimum((scales * scale) ** (1 + squares), edge).astype(precision)
        panels, ends, error = self._pack(rows, jobs)
        # A float's error is a share of its length, so the margin covers that of a row near by.
        self._rows_slack = error if whole else 0.0
        self.panels = Panels(
            self.tree.order,
            as_bytes(panels),
            *tiers_of_boxes(ends, self._lane),
            lane_weights.view(np.uint8),
            compile_tile(self._tile, tile_shape(precision)).address,
            compile_tile(self._tile, None).address,
            numbers,
            numbers if boxed else 0,
            self._lanes,
            float(bound.slack),
            float(bound.factor),
            1 + 1e-7 + (len(weights) + 8) * errors[0],
            root=1 / bound.power,
            scale=scale,
            squares=squares,
            unit=2.0 if whole else 1.0,
            # The errors of many columns mostly cancel.
            caution=min(1 + 2 / len(weights) ** 0.5, 2.0),
        )

    def probes(self, queries: Floats, homes: Ints) -> Probes:
        grid = self._grid._replace(bias=128) if self._tile.precision == "int8" else self._grid
        picks = np.arange(len(queries), dtype=np.int32)
        rows, slack = self._coarsen(self.arranged(queries), picks, grid)
        return Probes(rows.view(np.uint8), slack + self._rows_slack, homes)

    def arranged(self, values: Array) -> Array:
        return values if self._columns is None else read_only(values.take(self._columns, axis=-1))

    def _coarsen(self, rows: Array, picks: Array, grid: coarse.CoarseGrid) -> tuple[Array, Floats]:
        lanes, slack = np.zeros((len(picks), self._lanes), self._lane), np.empty(len(picks))
        out = lanes.view(self._tile.precision)
        coarse.coarsen(rows, picks, grid, out, lanes, slack, np.empty(rows.shape[1]))
        return out, slack

    def _pack(self, rows: Array, jobs: int) -> tuple[Array, Array, float]:
        """The panels, their boxes, and the largest error of a row."""
        leaves, lanes = -(-len(rows) // LEAF), self._lanes
        panels = aligned((leaves, LEAF // STRIP, lanes, STRIP), self._lane)
        panels[-1] = 0
        ends = np.empty((2, leaves, lanes), self._lane).view(self._tile.precision)

        def fill(span: slice) -> float:
            picks = self.tree.order[span.start * LEAF : span.stop * LEAF]
            block, errors = self._coarsen(rows, picks, self._grid)
            strips = panels[span].reshape(-1, lanes, STRIP)
            coarse.pack(block, block.view(self._lane), strips, ends[0, span], ends[1, span])
            return float(errors.max())

        parts = block_slices(leaves, max(1, min(512, 4096 // lanes)))
        return panels, ends, max(map_parallel(fill, parts, jobs if rows.size > 1e5 else 1))
