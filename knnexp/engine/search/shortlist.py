"""A training set as the traversal reads it: panels of rows in a tree's order, and their boxes."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from knnexp.engine.jit.intrinsics import CACHE_LINE
from knnexp.engine.search.precision import MIN_COLUMNS_FOR_INTEGERS
from knnexp.engine.search.tile import LEAF, STRIP
from knnexp.engine.search.tree import Tree, find_homes
from knnexp.utils.arrays import Array, Floats, Ints
from knnexp.utils.threads import block_slices, map_parallel

BATCH = 240  # queries that share a pass over the panels
TRIAL_ROWS = 1 << 14  # of the tree that sets the precision, where the whole table gets none
_HOMES_AT_ONCE = 1 << 12


class Panels(NamedTuple):
    """All that the compiled traversal needs. Arrays are bytes, whatever the precision."""

    order: Array  # the row at each position
    rows: Array  # a panel each
    boxes: Array  # for each node, the boxes of its 16 children; tier after tier, from the lowest
    tier_starts: Ints  # the first node of each tier in `boxes`; tier 0 is the panels
    tier_sizes: Ints
    weights: Array  # or whatever else the tiles take
    row_tile: int  # the address of the tile for panels
    box_tile: int  # and of the tile for boxes
    numbers: int  # lanes that hold numeric columns
    box_numbers: int  # 0 where boxes are not worth comparing
    lanes: int
    # A distance d reaches as far as `((unfinish(d) + slack) / factor) ** root * scale` in the
    # tile's units, and a little further for rounding.
    slack: float
    factor: float
    margin: float
    unfinish: int = 0  # an address, if there is anything to undo
    root: float = 1.0
    scale: float = 1.0
    squares: bool = False
    unit: float = 1.0  # of the tile's totals
    caution: float = 2.0  # how many times a query's slack it reaches beyond a coarse distance


class Probes(NamedTuple):
    """Queries as the tile sees them."""

    rows: Array
    slack: Floats  # the most that coarseness can add to the query's distances
    homes: Ints  # the panel in which its search starts


def tree_pays(shape: tuple[int, ...], queries: float) -> bool:
    """Tell whether that many queries save more by a tree than it takes to build one."""
    rows, columns = shape
    if rows <= 2 * TRIAL_ROWS or (columns < MIN_COLUMNS_FOR_INTEGERS and queries >= 100):
        return True
    return queries * (columns + 8) >= 1500 * math.log2(rows / LEAF)


class Shortlist(ABC):
    """A way to rule out most rows for a query without measuring them."""

    panels: Panels
    tree: Tree
    guess = False  # whether the tile's totals seem to rank rows as the metric does
    batch = BATCH
    surplus = 1  # how many times the usual candidates it leaves
    max_queries = 1 << 30  # whose probes can be made at once

    @abstractmethod
    def probes(self, queries: Floats, homes: Ints) -> Probes:
        """Convert queries to the form that the tile reads."""

    def arranged(self, values: Array) -> Array:
        """Put the columns in the panels' order."""
        return values

    def homes(self, queries: Array, jobs: int) -> Ints:
        """Find the panel in which each query's search starts."""
        homes = np.empty(len(queries), np.int64)
        queries = self.arranged(queries)
        parts = block_slices(len(queries), _HOMES_AT_ONCE)
        map_parallel(
            lambda span: find_homes(self.tree, queries[span], homes[span]),
            parts,
            jobs if len(parts) > 2 else 1,
        )
        return homes


def tiers_of_boxes(ends: Array, lane: np.dtype) -> tuple[Array, Ints, Ints]:
    """Build the boxes of every tier from the low and the high ends of each panel.

    Return the `boxes`, `tier_starts` and `tier_sizes` of `Panels`.
    """
    tiers: list[Array] = []
    sizes = [ends.shape[1]]
    while sizes[-1] > 1 or not tiers:
        n_nodes = math.ceil(sizes[-1] / STRIP)
        sizes.append(n_nodes)
        child_numbers = np.arange(n_nodes * STRIP).reshape(-1, STRIP)
        # The last child stands in for those that a node lacks.
        children = ends.take(child_numbers, axis=1, mode="clip")
        tiers.append(children.view(lane).transpose(1, 3, 0, 2))
        lows, highs = children
        ends = np.stack([lows.min(axis=1), highs.max(axis=1)])
    boxes = aligned((sum(sizes[1:]), *tiers[0].shape[1:]), lane)
    np.concatenate(tiers, out=boxes)
    return as_bytes(boxes), np.cumsum([0, 0, *sizes[1:-1]]), np.array(sizes)


def aligned(shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """Make an empty array that starts on a cache line, so that no vector load spans two."""
    size = math.prod(shape) * dtype.itemsize
    memory = np.empty(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def as_bytes(array: Array) -> Array:
    """View an array as one row of bytes for each index of its first axis."""
    return array.reshape(len(array), -1).view(np.uint8)
