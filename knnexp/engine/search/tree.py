"""A k-d tree, as an order of the rows in which each panel of 64 holds rows that lie close.

The tree is implicit: a node of height h covers 2^h panels, and is known by the panel at which it
splits. It decides nothing but the order; the boxes that prune are taken from the rows afterwards.
"""

from typing import NamedTuple

import numpy as np

from knnexp.engine.jit.decorators import kernel, step
from knnexp.engine.jit.intrinsics import prefetch, unsigned
from knnexp.engine.search.tile import LEAF
from knnexp.utils.arrays import Array, Floats, Ints, Mask, read_only
from knnexp.utils.threads import block_slices, map_parallel

_SAMPLE = 12  # rows that choose a node's column
_CANDIDATES = 48  # columns that a split may use
_AHEAD = 96  # rows
_IN_CACHE = 1 << 14  # rows of a subtree that one thread finishes before it starts the next


class Splitters(NamedTuple):
    """The columns worth splitting on."""

    columns: Ints
    scales: Floats  # for every column
    categorical: Mask  # for every column


class Tree(NamedTuple):
    order: Array  # the row at each position
    columns: Ints  # for each panel that starts a right-hand child, the column that was split
    thresholds: Floats


def unsorted(count: int) -> Tree:
    """The rows as they come, with the first panel as every query's home."""
    return Tree(np.arange(count, dtype=np.int32), np.zeros(1, np.int64), np.zeros(1))


def grow(rows: Array, scales: Floats, categorical: Mask, spread: Floats, jobs: int) -> Tree:
    """Split at medians, level by level, on the column in which a node's rows differ most."""
    count, leaves = len(rows), -(-len(rows) // LEAF)
    splitters = Splitters(np.sort(np.argsort(-spread)[:_CANDIDATES]), scales, categorical)
    # A key is a row's value with its index in the lowest bits, so that one partition moves both.
    keys = np.arange(count)
    index_bits, nodes = (1 << count.bit_length()) - 1, 1 << (leaves - 1).bit_length()
    tree = Tree(np.empty(count, np.int32), np.zeros(nodes, np.int64), np.full(nodes, np.inf))

    def split(source: Array, span: slice, size: int) -> None:
        own, values = keys[span], keys[span].view(np.float64)
        first = span.start // LEAF
        columns, thresholds = tree.columns[first:], tree.thresholds[first:]
        _write_keys(source, splitters, own, index_bits, size, columns)
        whole = len(values) // size * size
        values[:whole].reshape(-1, size).partition(size // 2, axis=1)
        if len(values) - whole > size // 2:
            values[whole:].partition(size // 2)
        panels = slice(size // 2 // LEAF, -(-len(own) // LEAF), size // LEAF)
        thresholds[panels] = source[own[size // 2 :: size] & index_bits, columns[panels]]

    def finish(span: slice, size: int) -> None:
        picks, source = keys[span] & index_bits, rows
        # Short rows, scattered over a large table, would take a cache line each.
        if gathered := count > 8 * size and rows[0].nbytes < 64:
            source, keys[span] = np.empty_like(rows[span]), np.arange(len(picks))
            _gather(rows, picks, source)
        while size > LEAF:
            split(read_only(source), span, size)
            size //= 2
        tree.order[span] = picks[keys[span] & index_bits] if gathered else keys[span] & index_bits

    size = LEAF * nodes
    while size > _IN_CACHE:
        map_parallel(lambda span: split(rows, span, size), block_slices(count, size), jobs)  # noqa: B023
        size //= 2
    map_parallel(
        lambda span: finish(span, size), block_slices(count, size), jobs if count > size else 1
    )
    return tree


@kernel
def _gather(rows: Array, picks: Ints, out: Array) -> None:
    for i in range(len(picks)):
        prefetch(rows, picks[min(i + _AHEAD, len(picks) - 1)], 0)
        for j in range(rows.shape[1]):
            out[i, j] = rows[unsigned(picks[i]), j]


@step
def _widest(rows: Array, splitters: Splitters, keys: Ints, index_bits: int) -> tuple[int, float]:
    """The column in which sampled pairs of a node's rows differ most, and a value from it."""
    stride = len(keys) // (2 * _SAMPLE)
    best, widest = splitters.columns[0], -1.0
    for column in splitters.columns:
        width = 0.0
        for i in range(_SAMPLE):
            first = rows[keys[i * stride] & index_bits, column]
            gap = abs(first - rows[keys[(i + _SAMPLE) * stride] & index_bits, column])
            width += (1.0 if splitters.categorical[column] else gap) if gap > 0 else 0.0
        if width * splitters.scales[column] > widest:
            best, widest = column, width * splitters.scales[column]
    value = np.float64(rows[keys[0] & index_bits, best])
    return best, value if value == value else 0.0


@kernel
def _write_keys(
    rows: Array, splitters: Splitters, keys: Ints, index_bits: int, size: int, columns: Ints
) -> None:
    for start in range(0, len(keys) - size // 2, size):
        node = keys[start : start + size]
        column, origin = _widest(rows, splitters, node, index_bits)
        columns[(start + size // 2) // LEAF] = column
        for i in range(len(node)):
            index = node[i] & index_bits
            if rows.size > _IN_CACHE * 8:
                ahead = node[unsigned(min(i + _AHEAD, len(node) - 1))]
                prefetch(rows, ahead & index_bits, column)
            # Measured from one of the node's own values, a key keeps its digits at any offset.
            value = rows[unsigned(index), column] - origin
            value = value if value < 1e300 else 1e300
            value = value if value > -1e300 else -1e300
            node[i] = np.float64(value).view(np.int64) & ~index_bits | index


@kernel
def find_homes(tree: Tree, queries: Array, homes: Ints) -> None:
    """The panel in whose cell each query lies. Level by level, so that loads overlap."""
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
