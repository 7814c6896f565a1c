"""The shortlist of a monotone metric, whose own terms say how near a row can be at best.

Each column is cut into bins. A row's term is no less than that at the nearer end of its bin, and a
query's terms at those ends, rounded down to bytes, are tables for the tile. A node's box is bounded
in the same way, by its exact ends.
"""

import math

import numpy as np

from knnexp.engine.compiler import NOISE, Kernel, not_monotone_error
from knnexp.engine.jit.decorators import entry_of, kernel, step
from knnexp.engine.jit.intrinsics import (
    add_in_any_order,
    call,
    count_below,
    readable,
    unsigned,
    writable,
)
from knnexp.engine.search.bin_tile import BINS, MAX_TOTAL, compile_bin_tile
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

_MAX_SAMPLE_ROWS = 2048  # that place the bins
_MAX_PROBE_BYTES = 1 << 16  # of a batch's probes, which should stay in the cache
_HEADROOM = 3.5  # the largest term that a byte holds, over the mean one


class BinShortlist(Shortlist):
    """Rules out rows by the least terms of their bins. `entries` are those of `box_entries`."""

    def __init__(
        self, rows: Array, metric: Kernel, entries: tuple[int, int], with_tree: bool, jobs: int
    ) -> None:
        formula = metric.formula
        width = rows.shape[1]
        self._metric = metric
        self._least_terms, unfinish = entries
        self.tree = unsorted(len(rows))
        if with_tree:
            with np.errstate(all="ignore"):
                spread = Survey(rows, formula.weights, width).spread
                self.tree = grow(rows, formula.weights, formula.differ, spread, jobs)
        panels, ends, self._bins = self._pack(rows, jobs)
        # A probe is the tables, the query itself, and the tables' scale.
        self._lanes = BINS * (width + width // 8 + 1)
        self.batch = max(_MAX_PROBE_BYTES // self._lanes, 16)
        self.max_queries = 32 * self.batch
        # The box tile needs the address, and `unfinish` the frame.
        frame = metric.frame.copy()
        frame[0] = self._least_terms
        boxes, tier_starts, tier_sizes = tiers_of_boxes(ends, ends.dtype)
        self.panels = Panels(
            order=self.tree.order,
            rows=as_bytes(panels),
            boxes=boxes,
            tier_starts=tier_starts,
            tier_sizes=tier_sizes,
            weights=frame.view(np.uint8),
            row_tile=compile_bin_tile(formula.combine == "max").address,
            box_tile=entry_of(_box_tile).address,
            numbers=width,
            box_numbers=width,
            lanes=self._lanes,
            slack=NOISE,
            factor=1 / float(formula.weights.sum()) if formula.combine == "mean" else 1.0,
            margin=1 + 1e-7,
            unfinish=unfinish,
        )

    def probes(self, queries: Floats, homes: Ints) -> Probes:
        """Tabulate each query's least terms. Raise an error if they are not monotone."""
        width = queries.shape[1]
        rows = aligned((len(queries), self._lanes), np.dtype(np.uint8))
        numbers = rows.view(np.float64)
        terms = np.empty((width, BINS))
        numbers[:, -1 - width : -1] = queries
        query, column, first_bin = _tabulate(
            queries, self._least_terms, self._metric.frame, self._bins, terms, rows, numbers
        )
        if query >= 0:
            a = queries[query, column]
            example = _describe_fall(a, self._bins[column], terms[column], first_bin)
            raise not_monotone_error(self._metric.formula, example)
        return Probes(rows, np.zeros(len(queries)), homes)

    def _pack(self, rows: Array, jobs: int) -> tuple[Array, Floats, Floats]:
        """Pack the rows into panels. Return those, their boxes, and the ends of every bin."""
        n_panels = math.ceil(len(rows) / LEAF)
        width = rows.shape[1]
        cuts = _choose_cuts(rows)
        panels = aligned((n_panels, width, LEAF), np.dtype(np.uint8))
        panels[-1] = 0
        ends = np.empty((2, n_panels, width))

        def fill(span: slice) -> Floats:
            bins = np.full((2, width, BINS), np.inf)
            picks = self.tree.order[span.start * LEAF : span.stop * LEAF]
            _sort_into_bins(rows, picks, cuts, panels[span], ends[0, span], ends[1, span], bins)
            return bins

        blocks = block_slices(n_panels, math.ceil(n_panels / jobs))
        bins = np.min(map_parallel(fill, blocks, jobs), axis=0)
        bins[1] *= -1
        bins[:, bins[0] > bins[1]] = np.nan  # no query is outside an empty bin
        return panels, ends, np.ascontiguousarray(bins.transpose(1, 0, 2))


def _describe_fall(a: float, ends: Floats, terms: Floats, first_bin: int) -> str:
    """Describe two adjacent bins whose term falls away from `a`, the nearer bin first."""
    lows, highs = ends
    bins = [first_bin, first_bin + 1]
    if not a < lows[first_bin]:
        bins.reverse()
    examples = []
    for number in bins:
        b = np.clip(a, lows[number], highs[number])
        examples.append(f"{terms[number]:.6g} at b = {b:.6g}")
    return f"with a = {a:.6g}, its term is {' and '.join(examples)}"


def _choose_cuts(rows: Array) -> Floats:
    """Choose where each column's bins end. The last bin is for missing values."""
    cuts = np.full((rows.shape[1], BINS), np.inf)
    sample = rows[:: math.ceil(len(rows) / _MAX_SAMPLE_ROWS)]
    for column_cuts, values in zip(cuts, np.sort(sample.T), strict=True):
        values = values[~np.isnan(values)]
        ends = np.unique(values)
        if len(ends) > BINS - 2:
            quantile_positions = np.arange(1, BINS - 1) * len(values) // (BINS - 1)
            ends = np.unique(values[quantile_positions])
        column_cuts[: len(ends)] = ends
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
    """Write the bin numbers of the picked rows into panels, and take each panel's box.

    `bins` gets each bin's least value, and its least negated value.
    """
    for i in range(len(picks)):
        prefetch_row(rows, picks[min(i + 4, len(picks) - 1)])
        row = rows[picks[i]]
        panel = i // LEAF
        place = 2 * (i % 32) + i // 32 % 2  # the tile wants a panel's two halves interleaved
        for j in range(len(row)):
            cell = np.float64(row[j])
            number = unsigned(BINS - 1 if np.isnan(cell) else count_below(cuts[j], BINS, cell))
            panels[panel, j, place] = number
            if (cell < bins[0, j, number]) | (-cell < bins[1, j, number]):
                bins[0, j, number] = min(bins[0, j, number], cell)
                bins[1, j, number] = min(bins[1, j, number], -cell)
        widen_box(row, lows[panel], highs[panel], i % LEAF == 0)


@step
def _falls(a: float, ends: Floats, terms: Floats, position: int) -> bool:
    """Tell whether, of this bin and the next, the one further from `a` has the smaller term."""
    first = terms[position]
    second = terms[position + 1]
    tolerance_factor = 1 - TIE_TOLERANCE
    rightwards = (
        (a < ends[0, position]) & (second > 0) & (second < first * tolerance_factor - NOISE)
    )
    leftwards = (
        (a > ends[1, position + 1]) & (first > 0) & (first < second * tolerance_factor - NOISE)
    )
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
    """Write each query's tables of least terms, scaled to bytes.

    Return the query, the column and the first of two bins that are not monotone, or three -1s.
    """
    width = queries.shape[1]
    flat_terms = terms.reshape(terms.size)
    max_term = min(255, MAX_TOTAL // width)
    for i in range(len(queries)):
        query = queries[i]
        total = 0.0
        for position in range(len(flat_terms)):
            flat_terms[position] = 0.0
        call(least_terms, (query, bins, width, BINS, terms, BINS, frame))
        for j in range(width):
            broken = False
            for position in range(BINS - 1):
                broken |= _falls(query[j], bins[j], terms[j], position)
            if not broken:  # the loop above has no branch, so it vectorises
                continue
            for position in range(BINS - 1):
                if _falls(query[j], bins[j], terms[j], position):
                    return i, j, position
        for position in range(len(flat_terms)):
            total = add_in_any_order(total, flat_terms[position])
        scale = max_term * len(flat_terms) / (_HEADROOM * total) if 1e-200 < total < np.inf else 0.0
        numbers[i, -1] = scale
        table = tables[i]
        for position in range(len(flat_terms)):
            term = flat_terms[position] * scale
            table[position] = np.int32(term if term < max_term else max_term)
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
    least_terms = readable(frame, (1,), np.int64)[0]
    listed = readable(slots, (count,), np.int32)
    for i in range(count):
        totals = writable(reached + 8 * STRIP * i, (STRIP,), np.float64)
        for box in range(STRIP):
            totals[box] = 0.0
        query = queries + lanes * (listed[i] + 1) - 8 * (width + 1)
        call(least_terms, (query, boxes, width, STRIP, totals, 0, frame))
        limit = readable(limits + 8 * listed[i], (1,), np.float64)[0]
        near = 0
        for box in range(STRIP):
            near |= (totals[box] <= limit) << box
        writable(masks, (count,), np.int64)[i] = near
    return 0
