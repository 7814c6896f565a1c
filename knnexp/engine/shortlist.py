"""A training set as the tile reads it: coarse panels of rows, and the boxes around them."""

import math
from typing import NamedTuple

import numpy as np

from knnexp.engine import coarse
from knnexp.engine.arrays import Array, Flags, Floats, Ints, read_only
from knnexp.engine.bounds import Bound
from knnexp.engine.compiler import Formula
from knnexp.engine.precision import WHOLE_FROM, Survey
from knnexp.engine.threads import each, spans
from knnexp.engine.tile import LEAF, STRIP, Tile, compile_tile, tile_shape
from knnexp.engine.tree import find_homes, grow, unsorted

_TRIAL_ROWS = 1 << 14  # of the tree that sets the precision, where the whole table gets none
_HOMES_AT_ONCE = 1 << 12


class Panels(NamedTuple):
    """All that the compiled traversal needs. Arrays are bytes, whatever the precision."""

    order: Array  # the row at each position
    rows: Array  # a panel each
    boxes: Array  # for each node, the boxes of its 16 children; tier after tier, from the lowest
    tier_starts: Ints  # the first node of each tier in `boxes`; tier 0 is the panels
    tier_sizes: Ints
    weights: Array
    row_tile: int
    box_tile: int
    numbers: int
    lanes: int
    # A distance d reaches as far as `((d + slack) / factor) ** root * scale` in the tile's units.
    slack: float
    factor: float
    root: float
    scale: float
    margin: float
    squares: bool


class Probes(NamedTuple):
    """Queries as the tile sees them."""

    rows: Array
    slack: Floats
    homes: Ints


def tree_pays(shape: tuple[int, ...], queries: float) -> bool:
    """Whether so many queries save more by a tree than it takes to sort a large table into one."""
    rows, columns = shape
    if rows <= 2 * _TRIAL_ROWS or (columns < WHOLE_FROM and queries >= 100):
        return True
    return queries * (columns + 8) >= 1500 * math.log2(rows / LEAF)


class Shortlist:
    def __init__(
        self, rows: Floats, bound: Bound, formula: Formula, differ: Flags, sort: bool, jobs: int
    ) -> None:
        """Without `sort`, the panels take the rows as they come."""
        categorical = differ | (bound.norm == "l0")
        self._columns = np.argsort(categorical, kind="stable") if differ.any() else None
        numbers, squares = int(np.count_nonzero(~categorical)), bound.norm == "l2"
        tile = Tile("float32", bound.norm, numbers < len(differ), formula.gaps and numbers > 0)
        rows, weights = self._arranged(rows), self._arranged(formula.weights)
        scales = np.sqrt(weights) if squares else weights

        with np.errstate(all="ignore"):
            survey = Survey(rows, scales, numbers)
            grown = rows if sort else read_only(rows[:: len(rows) // _TRIAL_ROWS])
            tree = grow(grown, scales, np.arange(len(scales)) >= numbers, survey.spread, jobs)
            precision, scale = survey.choose(tile, grown, tree.order)
        self._tree = tree if sort else unsorted(len(rows))
        self._tile = tile._replace(precision=precision)

        edge = coarse.FLOAT_RANGE.get(precision, coarse.WHOLE_RANGE)
        errors = coarse.rounding(precision, numbers, squares)
        self._grid = coarse.CoarseGrid(
            survey.centre[:numbers], scales[:numbers] * scale, edge, squares, *errors
        )
        self._lane = np.dtype("int32" if precision == "int16" else precision)
        if precision == "int16":
            numbers = -(-len(weights) // 2)
            self._lanes, lane_weights = numbers + 1, np.ones(2, np.int16)
        else:
            self._lanes = len(weights)
            lane_weights = np.minimum((scales * scale) ** (1 + squares), edge).astype(precision)
        self.panels = Panels(
            self._tree.order,
            *self._pack(rows, jobs),
            lane_weights.view(np.uint8),
            compile_tile(self._tile, tile_shape(precision)).address,
            compile_tile(self._tile, None).address,
            numbers,
            self._lanes,
            float(bound.slack),
            float(bound.factor),
            1 / bound.power,
            scale,
            1 + 1e-7 + (len(weights) + 8) * errors[0],
            squares,
        )

    def homes(self, queries: Floats, jobs: int) -> Ints:
        homes, queries = np.empty(len(queries), np.int64), self._arranged(queries)
        parts = spans(len(queries), _HOMES_AT_ONCE)
        each(
            lambda span: find_homes(self._tree, queries[span], homes[span]),
            parts,
            jobs if len(parts) > 4 else 1,
        )
        return homes

    def probes(self, queries: Floats, homes: Ints) -> Probes:
        rows, slack = self._coarsen(
            self._arranged(queries), np.arange(len(queries), dtype=np.int32)
        )
        return Probes(rows.view(np.uint8), slack, homes)

    def _arranged(self, values: Floats) -> Floats:
        return values if self._columns is None else read_only(values.take(self._columns, axis=-1))

    def _coarsen(self, rows: Floats, picks: Array) -> tuple[Array, Floats]:
        out = np.empty((len(picks), self._lanes), self._lane).view(self._tile.precision)
        slack = np.empty(len(picks))
        coarse.coarsen(rows, picks, self._grid, out, slack, np.empty(rows.shape[1]))
        return out, slack

    def _pack(self, rows: Floats, jobs: int) -> tuple[Array, Array, Ints, Ints]:
        leaves, lanes = -(-len(rows) // LEAF), self._lanes
        panels = _aligned((leaves, LEAF // STRIP, lanes, STRIP), self._lane)
        panels[-1] = 0
        ends = np.empty((2, leaves, lanes), self._lane).view(self._tile.precision)

        def fill(span: slice) -> None:
            block, _ = self._coarsen(rows, self._tree.order[span.start * LEAF : span.stop * LEAF])
            strips = panels[span].reshape(-1, lanes, STRIP)
            coarse.pack(block, block.view(self._lane), strips, ends[0, span], ends[1, span])

        each(fill, spans(leaves, max(1, min(512, 4096 // lanes))), jobs if rows.size > 1e5 else 1)

        tiers: list[Array] = []
        sizes = [leaves]
        while sizes[-1] > 1 or not tiers:
            sizes.append(-(-sizes[-1] // STRIP))
            # The last child stands in for those that a node lacks.
            children = ends.take(
                np.arange(sizes[-1] * STRIP).reshape(-1, STRIP), axis=1, mode="clip"
            )
            tiers.append(children.view(self._lane).transpose(1, 3, 0, 2))
            ends = np.stack([children[0].min(axis=1), children[1].max(axis=1)])
        boxes = np.ascontiguousarray(np.concatenate(tiers))
        starts = np.cumsum([0, 0, *sizes[1:-1]])
        return _as_bytes(panels), _as_bytes(boxes), starts, np.array(sizes)


def _aligned(shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """An empty array that starts on a cache line, so that no vector load spans two."""
    size = math.prod(shape) * dtype.itemsize
    memory = np.empty(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


def _as_bytes(array: Array) -> Array:
    return array.reshape(len(array), -1).view(np.uint8)
