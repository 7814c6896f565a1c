"""Finding duplicate rows, as opposed to rows that are equal by chance or simply common."""

import numpy as np
import pandas as pd

from knnexp.data.content_order import row_hashes
from knnexp.data.table import Table
from knnexp.utils.arrays import Array, Floats, Ints, Mask

# Equal rows are put down to chance up to this multiple of the number that chance would give.
MAX_RATIO_TO_CHANCE = 1.5

# A small table is shuffled several times, to steady the estimate of that number.
MAX_SHUFFLED_CELLS = 100_000
MAX_SHUFFLES = 20

# A row is common, as a row of zeros may be, if its count reaches all three of these.
MIN_COMMON_COUNT = 10
MIN_COMMON_FRACTION = 0.01  # of the table
MIN_COMMON_RATIO_TO_MEDIAN = 5  # the median count of the distinct rows of its class


def duplicate_groups(table: Table) -> Ints:
    """Give each row a group number, which it shares only with its duplicates.

    Rows that are common, or equal by chance, are not grouped: new data will repeat them too.
    """
    feature_hashes = row_hashes(table.features)
    equal_row_ids, _ = pd.factorize(_hash_with_target(feature_hashes, table.target))
    groups = np.arange(len(table))  # at first, each row is alone
    if equal_row_ids.max() + 1 == len(table):
        return groups

    equal_feature_ids, _ = pd.factorize(feature_hashes)
    rare_rows = np.flatnonzero(~_is_common(equal_feature_ids, table))
    duplicate_count = len(rare_rows) - len(pd.unique(equal_row_ids[rare_rows]))
    if duplicate_count and table.kind == "dense":
        expected = _duplicates_by_chance(table.features[rare_rows], table.target[rare_rows])
        standard_deviation = np.sqrt(expected)  # of a Poisson count
        if duplicate_count <= MAX_RATIO_TO_CHANCE * expected + 2 * standard_deviation:
            return groups

    # The offset keeps these numbers apart from those of the rows that stay alone.
    groups[rare_rows] = len(table) + equal_row_ids[rare_rows]
    return pd.factorize(groups)[0].astype(np.int64)


def _hash_with_target(feature_hashes: Array, target: Array) -> Array:
    target_hashes = row_hashes(target[:, None])
    return np.asarray(feature_hashes + target_hashes * np.uint64(3))


def _is_common(equal_feature_ids: Ints, table: Table) -> Mask:
    """Mark the rows whose features occur so often that they are typical, and not duplicated."""
    counts = np.bincount(equal_feature_ids)[equal_feature_ids]
    is_common = counts >= max(MIN_COMMON_COUNT, MIN_COMMON_FRACTION * len(table))
    if is_common.any():
        # In an oversampled class every row has a high count, and those are true duplicates.
        labels = table.target if table.classes else np.zeros_like(table.target)
        rows = pd.DataFrame({"id": equal_feature_ids, "count": counts, "label": labels})
        median_counts = rows.drop_duplicates().groupby("label")["count"].median()
        is_common &= counts >= MIN_COMMON_RATIO_TO_MEDIAN * median_counts[rows["label"]].to_numpy()
    return np.asarray(is_common)


def _duplicates_by_chance(features: Floats, target: Array) -> float:
    """Estimate how many rows would repeat another if the columns were independent."""
    rng = np.random.default_rng(0)  # a property of the table, so not left to the run's seed
    cell_count = features.size + len(target)
    shuffles = int(np.clip(MAX_SHUFFLED_CELLS // cell_count, 1, MAX_SHUFFLES))
    distinct_counts = []
    for _ in range(shuffles):
        feature_hashes = row_hashes(rng.permuted(features, axis=0))
        hashes = _hash_with_target(feature_hashes, target)
        distinct_counts.append(len(pd.unique(hashes)))
    return len(target) - float(np.mean(distinct_counts))
