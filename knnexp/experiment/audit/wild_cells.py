"""Finds single cells so far from the rest of their column that they would flatten it."""

from typing import NamedTuple

import numpy as np

from knnexp.data.column_names import name_key
from knnexp.data.table import Table
from knnexp.experiment.audit.finding import MIN_ROWS_FOR_PATTERN, Evidence
from knnexp.experiment.config.yaml_writer import inline
from knnexp.messages import Notice, listing
from knnexp.utils.arrays import Floats

MIN_GAP_RATIO = 100  # of the gap before a wild value to the range of all the tamer ones
MAX_WILD_VALUES = 5  # different ones, at either end
MIN_TAME_VALUES = 10


class WildCells(NamedTuple):
    """The wild values of each column, with the notices that name them."""

    by_column: dict[str, list[str]]
    notices: list[Notice]


def find_wild_cells(evidence: Evidence, codes: dict[str, str]) -> WildCells:
    """Find the wild cells, apart from each column's known code for a missing value."""
    table = evidence.table
    missing = evidence.options.missing
    settled_names = set(map(name_key, missing)) if isinstance(missing, dict) else set()
    lowest = np.fmin.reduce(table.features, axis=0)
    highest = np.fmax.reduce(table.features, axis=0)
    place_of_name = {column.name: place for place, column in enumerate(table.schema.features)}
    wild_cells = WildCells({}, [])
    for column, sample in evidence.columns:
        place = place_of_name[column.name]
        if column.kind != "number" or name_key(column.name) in settled_names:
            continue
        if not _may_be_flattened(sample, lowest[place], highest[place]):
            continue
        values = table.features[:, place]
        distinct = np.unique(values[~np.isnan(values)])
        if column.name in codes:
            distinct = distinct[distinct != float(codes[column.name])]
        if wild := _wild_values(distinct):
            wild_cells.by_column[column.name] = [repr(value) for value in wild]
            wild_cells.notices.append(_notice(table, column.name, values, wild))
    return wild_cells


def _may_be_flattened(sample: Floats, lowest: float, highest: float) -> bool:
    """Rule most columns out quickly, by the middle half of a sample."""
    present = np.sort(sample[~np.isnan(sample)])
    if len(present) < MIN_ROWS_FOR_PATTERN:
        return False
    middle_range = present[3 * len(present) // 4] / 2 - present[len(present) // 4] / 2
    return bool((highest / 2 - lowest / 2) / MIN_GAP_RATIO > middle_range)


def _wild_values(distinct: Floats) -> list[float]:
    """Pick the wild ones among a column's different values, which are sorted."""
    core = distinct[MAX_WILD_VALUES:-MAX_WILD_VALUES]
    if len(core) < MIN_TAME_VALUES:
        return []
    halves = distinct / 2  # so that no difference overflows
    gaps = np.diff(halves) / MIN_GAP_RATIO
    is_wild = np.zeros(len(distinct), np.bool_)
    for count in range(1, MAX_WILD_VALUES + 1):
        is_wild[-count:] |= gaps[-count] > halves[-count - 1] - core[0] / 2
        is_wild[:count] |= gaps[count - 1] > core[-1] / 2 - halves[count]
    return list(distinct[is_wild].tolist())


def _notice(table: Table, name: str, values: Floats, wild: list[float]) -> Notice:
    rows = np.flatnonzero(np.isin(values, wild))
    lines = rows + 1 if table.lines is None else table.lines[rows]
    cells = listing(
        f"{values[row]:g} on line {line}" for row, line in zip(rows, lines, strict=True)
    )
    text = (
        f"In '{name}', {cells} lies so far out that it would flatten the column, so it is read as "
        f"missing. To keep it: `missing: {inline({name: []})}`."
    )
    return Notice(text, mended=True, column=name)
