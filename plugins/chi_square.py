"""The chi-square distance, for rows that are histograms or counts."""

import knnexp


def term(a: float, b: float) -> float:
    """Return (a − b)² / (|a| + |b|), so that a difference matters more in a small bin."""
    size = abs(a) + abs(b)
    return (a - b) * (a - b) / (size if size > 0 else 1.0)


@knnexp.hookimpl
def knnexp_metrics() -> list[knnexp.Metric]:
    """Offer the metric `chi_square`."""
    description = "The sum of the squared differences, each over the size of its values."
    return [knnexp.Metric("chi_square", description=description, per_feature=term, monotone=True)]
