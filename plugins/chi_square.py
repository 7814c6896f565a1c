"""The chi-square distance, for rows that are histograms or counts."""

import knnexp


def term(a: float, b: float) -> float:
    """(a − b)² / (|a| + |b|): a difference matters more in a bin that holds little."""
    size = abs(a) + abs(b)
    return (a - b) * (a - b) / (size if size > 0 else 1.0)


@knnexp.hookimpl
def knnexp_metrics() -> list[knnexp.Metric]:
    description = "The sum of the squared differences, each over the size of its values."
    return [knnexp.Metric("chi_square", description=description, per_feature=term, monotone=True)]
