"""The normalised compression distance: texts are near if they compress well together."""

import gzip
from functools import lru_cache

import knnexp


def compressed_size(text: str) -> int:
    """Count the bytes of a text after gzip."""
    return len(gzip.compress(text.encode()))


# A single text comes up in many pairs, so its size is worth remembering.
cached_compressed_size = lru_cache(maxsize=100_000)(compressed_size)


def compression_distance(a: str, b: str) -> float:
    """Return the bytes that joining the texts adds to the smaller one, relative to the larger."""
    if a == b:  # even a repeat costs gzip a few bytes
        return 0.0
    size_a = cached_compressed_size(a)
    size_b = cached_compressed_size(b)
    joined = " ".join(sorted((a, b)))  # in one order, so that the distance is symmetric
    added_bytes = compressed_size(joined) - min(size_a, size_b)
    return max(added_bytes, 0) / max(size_a, size_b)


@knnexp.hookimpl
def knnexp_metrics() -> list[knnexp.Metric]:
    """Offer the metric `gzip`."""
    return [
        knnexp.Metric(
            "gzip",
            description="How much longer two texts are when compressed together than apart.",
            strings=compression_distance,
        )
    ]
