"""Rows that are copies of each other, as against rows that are equal by chance or simply common."""

import numpy as np
import pandas as pd

from knnexp.data.content_order import row_hashes
from knnexp.data.table import Table
from knnexp.utils.arrays import Array, Floats, Ints, Mask

ABOUT_AS_MANY = 1.5
SHUFFLED_CELLS = 100_000  # a small table is shuffled several times, to steady the count
MOST_SHUFFLES = 20
# A common row, such as one of zeros, has at least so many like it:
COMMON_COUNT, COMMON_SHARE = 10, 0.01
COMMON_TIMES_USUAL = 5  # and so many times as many as the usual row of its class


def duplicate_groups(table: Table) -> Ints:
    """For each row, the number of its set of copies. A row that new data will repeat is alone."""
    features = row_hashes(table.features)
    sets = pd.factorize(_with_target(features, table.target))[0]
    alone = np.arange(len(table))
    if sets.max() + 1 == len(table):
        return alone
    rare = np.flatnonzero(~_common(pd.factorize(features)[0], table))
    copies = len(rare) - len(pd.unique(sets[rare]))
    if copies and table.kind == "dense":
        chance = _copies_by_chance(table.features[rare], table.target[rare])
        if copies <= ABOUT_AS_MANY * chance + 2 * np.sqrt(chance):
            return alone
    alone[rare] = len(table) + sets[rare]
    return pd.factorize(alone)[0].astype(np.int64)


def _with_target(hashes: Array, target: Array) -> Array:
    return np.asarray(hashes + row_hashes(target[:, None]) * np.uint64(3))


def _common(kinds: Ints, table: Table) -> Mask:
    sizes = np.bincount(kinds)[kinds]
    common = sizes >= max(COMMON_COUNT, COMMON_SHARE * len(table))
    if common.any():  # in an oversampled class, every row has that many
        rows = pd.DataFrame(
            {"kind": kinds, "size": sizes, "label": table.target * bool(table.classes)}
        )
        usual = rows.drop_duplicates().groupby("label")["size"].median()
        common &= sizes >= COMMON_TIMES_USUAL * usual[rows["label"]].to_numpy()
    return np.asarray(common)


def _copies_by_chance(features: Floats, target: Array) -> float:
    rng = np.random.default_rng(0)  # a property of the table, so not left to the run's seed
    shuffles = int(np.clip(SHUFFLED_CELLS // (features.size + len(target)), 1, MOST_SHUFFLES))
    hashes = (row_hashes(rng.permuted(features, axis=0)) for _ in range(shuffles))
    different = [len(pd.unique(_with_target(shuffled, target))) for shuffled in hashes]
    return len(target) - float(np.mean(different))
