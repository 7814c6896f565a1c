"""Metrics that measure a difference against the size of the values."""

import math

import numpy as np

from knnexp.plugins.components import Metric
from knnexp.utils.arrays import Floats, Mask

# The whole numbers that a float64 holds exactly have 53 bits; six bytes fit.
WORD_BYTES = 6


def canberra(a: float, b: float) -> float:
    """Return |a − b| / (|a| + |b|), where 0/0 is 0."""
    size = abs(a) + abs(b)
    return abs(a - b) / (size if size > 0 else 1.0)


def hassanat(a: float, b: float) -> float:
    """Return Hassanat's term: the difference over 1 + the larger value."""
    difference = abs(a - b)
    larger = a if a > b else b
    # Shifting a pair with a negative value up to 0 makes its larger value the difference itself.
    shifted_larger = larger if larger > difference else difference
    return difference / (1 + shifted_larger)


def with_sizes(rows: Floats, weights: Floats) -> Floats:
    """Apply the column weights, and append each row's sum of absolute values as a last column."""
    weighted = np.multiply(rows, weights, order="C")
    return np.column_stack([weighted, np.abs(weighted).sum(axis=1)])


def braycurtis(a: Floats, b: Floats) -> float:
    """Compute the Bray-Curtis distance between two rows from `with_sizes`.

    It divides by |a| + |b|, not |a + b|, so that centred columns cannot cancel to 0.
    """
    difference = 0.0
    size = float(a[-1] + b[-1])
    for j in range(len(a) - 1):
        difference += abs(a[j] - b[j])
    return difference / size if size > 0 else 0.0


def packed_bits(rows: Floats, weights: Floats) -> Floats:
    """Pack each row into pairs of (weight, word).

    A word has a bit for each of up to 48 columns of that weight, set where the value is not 0.
    """
    is_nonzero = rows != 0
    blocks = []
    for weight in np.unique(weights):
        words = _pack_words(is_nonzero[:, weights == weight])
        blocks.append(np.stack([np.full(words.shape, weight), words], axis=2))
    pairs = np.concatenate(blocks, axis=1)
    return pairs.reshape(len(rows), 2 * pairs.shape[1])


def _pack_words(bits: Mask) -> Floats:
    """Pack each row's bits into whole numbers of `WORD_BYTES` bytes, held as floats."""
    packed = np.packbits(bits, axis=1)
    byte_count = packed.shape[1]
    word_count = math.ceil(byte_count / WORD_BYTES)
    padded = np.pad(packed, [(0, 0), (0, word_count * WORD_BYTES - byte_count)])
    place_values = 256.0 ** np.arange(WORD_BYTES)
    return padded.reshape(len(bits), word_count, WORD_BYTES) @ place_values


def count_bits(word: int) -> int:
    """Count the bits that are set. The compiler turns this very loop into one instruction."""
    count = 0
    while word:
        word &= word - 1
        count += 1
    return count


def jaccard(a: Floats, b: Floats) -> float:
    """Compute the weighted Jaccard distance between two rows from `packed_bits`."""
    in_one = 0.0
    in_either = 0.0
    for pair in range(len(a) // 2):
        weight = a[2 * pair]
        a_bits = int(a[2 * pair + 1])
        b_bits = int(b[2 * pair + 1])
        in_one += weight * count_bits(a_bits ^ b_bits)
        in_either += weight * count_bits(a_bits | b_bits)
    return in_one / in_either if in_either > 0 else 0.0


METRICS = [
    Metric(
        "canberra",
        description="The sum of the differences, each relative to its two values.",
        per_feature=canberra,
        monotone=True,
    ),
    Metric(
        "hassanat",
        description="The sum of the differences, each squeezed below 1.",
        per_feature=hassanat,
        monotone=True,
    ),
    Metric(
        "braycurtis",
        description="The sum of the differences over the sum of the values.",
        prepare=with_sizes,
        distance=braycurtis,
        reorder_sums=True,
    ),
    Metric(
        "jaccard",
        description="Of the columns that are not 0 in either row, the share that is 0 in one.",
        prepare=packed_bits,
        distance=jaccard,
        raw=True,
    ),
]
