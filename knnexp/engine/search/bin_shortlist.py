"""The shortlist of a monotone metric, whose own terms say how near a row can be at best.

Each column is cut into bins. A row's term is no less than that at the nearer end of its bin, and a
query's terms at those ends, rounded down to bytes, are tables for the tile. A node's box is bounded
in the same way, by its exact ends.
"""

import numpy as np

from knnexp.engine.compiler import NOISE, Kernel, false_promise
from knnexp.engine.jit.decorators import entry_of, kernel, step
from knnexp.engine.jit.intrinsics import (
    add_in_any_order,
    call,
    count_below,
    readable,
    unsigned,
    writable,
)
from knnexp.engine.search.bin_tile import BINS, LARGEST_TOTAL, compile_bin_tile
from knnexp.engine.search.coarse import prefetch_row, widen_box
from knnexp.engine.search.precision import Survey
from knnexp.engine.search.shortlist import (
    Panels,
    Probes,
    Shortlist,
    aligned,
    as_bytes,
    tiers_of_boxes,
)
from knnexp.engine.search.tile import LEAF, STRIP
from knnexp.engine.search.tree import grow, unsorted
from knnexp.utils.arrays import TIE_TOLERANCE, Array, Floats, Ints
from knnexp.utils.threads import block_slices, map_parallel

_SAMPLE = 2048  # rows that place the bins
_TABLES = 1 << 16  # bytes of a batch's probes, which should stay in the cache
_HEADROOM = 3.5  # the largest term that a byte holds, over the mean one


class BinShortlist(Shortlist):
    def __init__(
        self, rows: Array, metric: Kernel, entries: tuple[int, int], sort: bool, jobs: int
    ) -> None:
        """`entries` are those of `box_entries`."""
        formula, width = metric.formula, rows.shape[1]
        self._metric, self._least_terms = metric, entries[0]
        self.tree = unsorted(len(rows))
        if sort:
            with np.errstate(all="ignore"):
                spread = Survey(rows, formula.weights, width).spread
                self.tree = grow(rows, formula.weights, formula.differ, spread, jobs)
        panels, ends, self._bins = self._pack(rows, jobs)
        # A probe is the tables, the query itself, and the tables' scale.
        self._lanes = BINS * (width + width // 8 + 1)
        self.batch = max(_TABLES // self._lanes, 16)
        self.most_queries = 32 * self.batch
        # The box tile needs the address, and `unfinish` the frame.
        frame = metric.frame.copy()
        frame[0] = entries[0]
        self.panels = Panels(
            self.tree.order,
            as_bytes(panels),
            *tiers_of_boxes(ends, ends.dtype),
            frame.view(np.uint8),
            compile_bin_tile(formula.combine == "max").address,
            entry_of(_box_tile).address,
            width,
            width,
            self._lanes,
            slack=NOISE,
            factor=1 / float(formula.weights.sum()) if formula.combine == "mean" else 1.0,
            margin=1 + 1e-7,
            unfinish=entries[1],
        )

    def probes(self, queries: Floats, homes: Ints) -> Probes:
        rows, width = aligned((len(queries), self._lanes), np.dtype(np.uint8)), queries.shape[1]
        numbers, terms = rows.view(np.float64), np.empty((width, BINS))
        numbers[:, -1 - width : -1] = queries
        measuring = self._least_terms, self._metric.frame, self._bins
        query, j, at = _tabulate(queries, *measuring, terms, rows, numbers)
        if query >= 0:
            a, (lows, highs) = queries[query, j], self._bins[j]
            pair = (at, at + 1) if a < lows[at] else (at + 1, at)
            said = [f"{terms[j, i]:.6g} at b = {np.clip(a, lows[i], highs[i]):.6g}" for i in pair]
            example = f"with a = {a:.6g}, its term is {' and '.join(said)}"
            raise false_promise(self._metric.formula, example)
        return Probes(rows, np.zeros(len(queries)), homes)

    def _pack(self, rows: Array, jobs: int) -> tuple[Array, Floats, Floats]:
        """The panels, the ends of each, and the ends of each column's bins."""
        leaves, width = -(-len(rows) // LEAF), rows.shape[1]
        cuts, panels = _cuts(rows), aligned((leaves, width, LEAF), np.dtype(np.uint8))
        panels[-1] = 0
        ends = np.empty((2, leaves, width))

        def fill(span: slice) -> Floats:
            bins = np.full((2, width, BINS), np.inf)
            picks = self.tree.order[span.start * LEAF : span.stop * LEAF]
            _sort_into_bins(rows, picks, cuts, panels[span], ends[0, span], ends[1, span], bins)
            return bins

        bins = np.min(map_parallel(fill, block_slices(leaves, -(-leaves // jobs)), jobs), axis=0)
        bins[1] *= -1
        bins[:, bins[0] > bins[1]] = np.nan  # no query is outside these
        return panels, ends, np.ascontiguousarray(bins.transpose(1, 0, 2))


def _cuts(rows: Array) -> Floats:
    """For each column, where its bins end. The last bin is for gaps."""
    cuts = np.full((rows.shape[1], BINS), np.inf)
    for own, values in zip(cuts, np.sort(rows[:: -(-len(rows) // _SAMPLE)].T), strict=True):
        values = values[~np.isnan(values)]
        if len(ends := np.unique(values)) > BINS - 2:
            ends = np.unique(values[np.arange(1, BINS - 1) * len(values) // (BINS - 1)])
        own[: len(ends)] = ends
    return cuts


@kernel
def _sort_into_bins(
    rows: Array,
    picks: Array,
    cuts: Floats,
    panels: Array,
    lows: Floats,
    highs: Floats,
    bins: Floats,
) -> None:
    """`bins` gets each bin's least value, and its least negated value."""
    for i in range(len(picks)):
        prefetch_row(rows, picks[min(i + 4, len(picks) - 1)])
        row, panel, place = rows[picks[i]], i // LEAF, 2 * (i % 32) + i // 32 % 2
        for j in range(len(row)):
            value = np.float64(row[j])
            number = unsigned(count_below(cuts[j], BINS, value) if value == value else BINS - 1)
            panels[panel, j, place] = number
            if (value < bins[0, j, number]) | (-value < bins[1, j, number]):
                bins[0, j, number] = min(bins[0, j, number], value)
                bins[1, j, number] = min(bins[1, j, number], -value)
        widen_box(row, lows[panel], highs[panel], i % LEAF == 0)


@step
def _falls(value: float, ends: Floats, terms: Floats, at: int) -> bool:
    """Whether, of this bin and the next, the one further from the value has the smaller term."""
    first, second, keep = terms[at], terms[at + 1], 1 - TIE_TOLERANCE
    rightwards = (value < ends[0, at]) & (second > 0) & (second < first * keep - NOISE)
    leftwards = (value > ends[1, at + 1]) & (first > 0) & (first < second * keep - NOISE)
    return bool(rightwards | leftwards)


@kernel
def _tabulate(
    queries: Floats,
    least_terms: int,
    frame: Ints,
    bins: Floats,
    terms: Floats,
    tables: Array,
    numbers: Floats,
) -> tuple[int, int, int]:
    """Returns -1s, or the query, the column and the first of two bins that break the promise."""
    width, flat = queries.shape[1], terms.reshape(terms.size)
    most = min(255, LARGEST_TOTAL // width)
    for i in range(len(queries)):
        query, total = queries[i], 0.0
        for at in range(len(flat)):
            flat[at] = 0.0
        call(least_terms, (query, bins, width, BINS, terms, BINS, frame))
        for j in range(width):
            broken = False
            for at in range(BINS - 1):
                broken |= _falls(query[j], bins[j], terms[j], at)
            for at in range(BINS - 1 if broken else 0):
                if _falls(query[j], bins[j], terms[j], at):
                    return i, j, at
        for at in range(len(flat)):
            total = add_in_any_order(total, flat[at])
        scale = most * len(flat) / (_HEADROOM * total) if 1e-200 < total < np.inf else 0.0
        numbers[i, -1], table = scale, tables[i]
        for at in range(len(flat)):
            term = flat[at] * scale
            table[at] = np.int32(term if term < most else most)
    return -1, -1, -1


def _box_tile(
    boxes: int,
    queries: int,
    slots: int,
    count: int,
    width: int,
    lanes: int,
    frame: int,
    limits: int,
    masks: int,
    reached: int,
) -> int:
    """Write each listed query's least total for the 16 boxes, and mark the near ones."""
    least_terms, listed = readable(frame, (1,), np.int64)[0], readable(slots, (count,), np.int32)
    for i in range(count):
        totals = writable(reached + 8 * STRIP * i, (STRIP,), np.float64)
        for box in range(STRIP):
            totals[box] = 0.0
        query = queries + lanes * (listed[i] + 1) - 8 * (width + 1)
        call(least_terms, (query, boxes, width, STRIP, totals, 0, frame))
        limit, near = readable(limits + 8 * listed[i], (1,), np.float64)[0], 0
        for box in range(STRIP):
            near |= (totals[box] <= limit) << box
        writable(masks, (count,), np.int64)[i] = near
    return 0
