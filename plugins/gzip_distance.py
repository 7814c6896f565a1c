"""The normalised compression distance: texts are near if they compress well together."""

import gzip
from functools import lru_cache

import knnexp


def packed(text: str) -> int:
    return len(gzip.compress(text.encode()))


packed_alone = lru_cache(maxsize=100_000)(packed)


def compression_distance(a: str, b: str) -> float:
    if a == b:  # even a repeat costs gzip a few bytes
        return 0.0
    small, large = sorted((packed_alone(a), packed_alone(b)))
    together = packed(" ".join(sorted((a, b))))  # in one order, so that it is symmetric
    return max(together - small, 0) / large


@knnexp.hookimpl
def knnexp_metrics() -> list[knnexp.Metric]:
    return [
        knnexp.Metric(
            "gzip",
            description="How much longer two texts are when compressed together than apart.",
            strings=compression_distance,
        )
    ]
