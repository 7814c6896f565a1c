"""Metrics that measure a difference against the size of the values."""

import numpy as np

from knnexp.plugins.components import Metric
from knnexp.utils.arrays import Floats, Mask

# The whole numbers that a float64 holds exactly have 53 bits; six bytes fit.
WORD_BYTES = 6


def canberra(a: float, b: float) -> float:
    size = abs(a) + abs(b)
    return abs(a - b) / (size if size > 0 else 1.0)


def hassanat(a: float, b: float) -> float:
    """Shifting a negative pair up to 0 makes its larger value the difference itself."""
    difference, high = abs(a - b), (a if a > b else b)
    return difference / (1 + (high if high > difference else difference))


def with_sizes(rows: Floats, weights: Floats) -> Floats:
    """Weighted rows, each followed by the sum of its magnitudes."""
    weighted = np.multiply(rows, weights, order="C")
    return np.column_stack([weighted, np.abs(weighted).sum(axis=1)])


def braycurtis(a: Floats, b: Floats) -> float:
    """Sizes are |a| + |b|, not |a + b|, so that centred columns cannot cancel to 0."""
    difference, size = 0.0, float(a[-1] + b[-1])
    for j in range(len(a) - 1):
        difference += abs(a[j] - b[j])
    return difference / size if size > 0 else 0.0


def packed_bits(rows: Floats, weights: Floats) -> Floats:
    """Pairs of (weight, word). A word has a bit for each of up to 48 columns of that weight."""
    present = rows != 0
    parts = []
    for weight in np.unique(weights):
        words = _words(present[:, weights == weight])
        parts.append(np.stack([np.full(words.shape, weight), words], axis=2))
    pairs = np.concatenate(parts, axis=1)
    return pairs.reshape(len(rows), 2 * pairs.shape[1])


def _words(bits: Mask) -> Floats:
    packed = np.packbits(bits, axis=1)
    count = -(-packed.shape[1] // WORD_BYTES)
    padded = np.pad(packed, [(0, 0), (0, count * WORD_BYTES - packed.shape[1])])
    return padded.reshape(len(bits), count, WORD_BYTES) @ 256.0 ** np.arange(WORD_BYTES)


def count_bits(word: int) -> int:
    """The compiler knows this loop, and turns it into one instruction."""
    count = 0
    while word:
        word &= word - 1
        count += 1
    return count


def jaccard(a: Floats, b: Floats) -> float:
    differing = either = 0.0
    for pair in range(len(a) // 2):
        weight, first, second = a[2 * pair], int(a[2 * pair + 1]), int(b[2 * pair + 1])
        differing += weight * count_bits(first ^ second)
        either += weight * count_bits(first | second)
    return differing / either if either > 0 else 0.0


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
