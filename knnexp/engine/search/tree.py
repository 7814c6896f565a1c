"""A k-d tree, as an order of the rows in which each panel of 64 holds rows that lie close.

The tree is implicit: a node of height h covers 2^h panels, and is known by the panel at which it
splits. It decides nothing but the order; the boxes that prune are taken from the rows afterwards.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from knnexp.engine.jit.decorators import kernel, step
from knnexp.engine.jit.intrinsics import CACHE_LINE, prefetch, unsigned
from knnexp.engine.search.tile import LEAF
from knnexp.utils.arrays import Array, Floats, Ints, Mask, read_only
from knnexp.utils.threads import block_slices, map_parallel

_SAMPLE_PAIRS = 12  # that choose a node's column
_MAX_SPLIT_COLUMNS = 48  # that the splits may use
_PREFETCH_ROWS = 96
_MAX_SUBTREE_ROWS = 1 << 14  # one thread finishes a subtree of this size before it starts the next


class Splitters(NamedTuple):
    """The columns worth splitting on."""

    columns: Ints
    scales: Floats  # for every column
    categorical: Mask  # for every column


class Tree(NamedTuple):
    """The order of the rows, and the splits that lead a query to its panel."""

    order: Array  # the row at each position
    columns: Ints  # for each panel that starts a right-hand child, the column that was split
    thresholds: Floats


def unsorted(count: int) -> Tree:
    """Make a tree of the rows as they come, in which the first panel is every query's home."""
    return Tree(np.arange(count, dtype=np.int32), np.zeros(1, np.int64), np.zeros(1))


def grow(rows: Array, scales: Floats, categorical: Mask, spread: Floats, jobs: int) -> Tree:
    """Split at medians, level by level, on the column in which a node's rows differ most."""
    count = len(rows)
    n_panels = math.ceil(count / LEAF)
    widest_columns = np.argsort(-spread)[:_MAX_SPLIT_COLUMNS]
    splitters = Splitters(np.sort(widest_columns), scales, categorical)
    # A key is a row's value with its index in the lowest bits, so that one partition moves both.
    keys = np.arange(count)
    index_bits = (1 << count.bit_length()) - 1
    nodes = 1 << (n_panels - 1).bit_length()  # rounded up to a power of two
    tree = Tree(np.empty(count, np.int32), np.zeros(nodes, np.int64), np.full(nodes, np.inf))

    def split(source: Array, span: slice, size: int) -> None:
        """Split each node of `size` rows within the span at its median."""
        span_keys = keys[span]
        values = span_keys.view(np.float64)
        first = span.start // LEAF
        columns = tree.columns[first:]
        thresholds = tree.thresholds[first:]
        _write_keys(source, splitters, span_keys, index_bits, size, columns)
        in_full_nodes = len(values) // size * size
        values[:in_full_nodes].reshape(-1, size).partition(size // 2, axis=1)
        if len(values) - in_full_nodes > size // 2:
            values[in_full_nodes:].partition(size // 2)
        panels = slice(size // 2 // LEAF, math.ceil(len(span_keys) / LEAF), size // LEAF)
        median_rows = span_keys[size // 2 :: size] & index_bits
        thresholds[panels] = source[median_rows, columns[panels]]

    def finish(span: slice, size: int) -> None:
        """Split one subtree all the way down to its panels, and write its order."""
        picks = keys[span] & index_bits
        source = rows
        # Short rows, scattered over a large table, would take a cache line each.
        gathered = count > 8 * size and rows[0].nbytes < CACHE_LINE
        if gathered:
            source = np.empty_like(rows[span])
            keys[span] = np.arange(len(picks))
            _gather(rows, picks, source)
        while size > LEAF:
            split(read_only(source), span, size)
            size //= 2
        order = keys[span] & index_bits
        tree.order[span] = picks[order] if gathered else order

    size = LEAF * nodes
    while size > _MAX_SUBTREE_ROWS:
        map_parallel(partial(split, rows, size=size), block_slices(count, size), jobs)
        size //= 2
    threads = jobs if count > size else 1
    map_parallel(partial(finish, size=size), block_slices(count, size), threads)
    return tree


@kernel
def _gather(rows: Array, picks: Ints, out: Array) -> None:
    """Copy the picked rows to `out`."""
    for i in range(len(picks)):
        prefetch(rows, picks[min(i + _PREFETCH_ROWS, len(picks) - 1)], 0)
        for j in range(rows.shape[1]):
            out[i, j] = rows[unsigned(picks[i]), j]


@step
def _widest_column(
    rows: Array, splitters: Splitters, keys: Ints, index_bits: int
) -> tuple[int, float]:
    """Find the column in which sampled pairs of a node's rows differ most, and a value of it."""
    stride = len(keys) // (2 * _SAMPLE_PAIRS)
    best = splitters.columns[0]
    widest = -1.0
    for column in splitters.columns:
        width = 0.0
        for i in range(_SAMPLE_PAIRS):
            first = rows[keys[i * stride] & index_bits, column]
            second = rows[keys[(i + _SAMPLE_PAIRS) * stride] & index_bits, column]
            difference = abs(first - second)
            term = 1.0 if splitters.categorical[column] else difference
            width += term if difference > 0 else 0.0
        if width * splitters.scales[column] > widest:
            best = column
            widest = width * splitters.scales[column]
    origin = np.float64(rows[keys[0] & index_bits, best])
    return best, 0.0 if np.isnan(origin) else origin


@kernel
def _write_keys(
    rows: Array, splitters: Splitters, keys: Ints, index_bits: int, size: int, columns: Ints
) -> None:
    """Choose a column for each node of `size` rows, and write its values into the node's keys."""
    for start in range(0, len(keys) - size // 2, size):
        node = keys[start : start + size]
        column, origin = _widest_column(rows, splitters, node, index_bits)
        columns[(start + size // 2) // LEAF] = column
        for i in range(len(node)):
            index = node[i] & index_bits
            if rows.size > _MAX_SUBTREE_ROWS * 8:
                ahead = node[unsigned(min(i + _PREFETCH_ROWS, len(node) - 1))]
                prefetch(rows, ahead & index_bits, column)
            # Measured from one of the node's own values, a key keeps its digits at any offset.
            offset = rows[unsigned(index), column] - origin
            offset = offset if offset < 1e300 else 1e300  # a missing value goes last
            offset = offset if offset > -1e300 else -1e300
            node[i] = (np.float64(offset).view(np.int64) & ~index_bits) | index


@kernel
def find_homes(tree: Tree, queries: Array, homes: Ints) -> None:
    """Find the panel in whose cell each query lies. It goes level by level, so loads overlap."""
    for i in range(len(homes)):
        homes[i] = 0
    half = len(tree.columns) // 2
    while half:
        for i in range(len(homes)):
            middle = unsigned((2 * homes[i] + 1) * half)
            left = queries[i, unsigned(tree.columns[middle])] < tree.thresholds[middle]
            homes[i] = 2 * homes[i] + 1 - left
        half //= 2
    for i in range(len(homes)):
        homes[i] = min(homes[i], (len(tree.order) - 1) // LEAF)
