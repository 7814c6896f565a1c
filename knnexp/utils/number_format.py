"""Numbers on their way into a sentence, or into strict JSON."""

import math


def figure(value: float, like: float | None = None) -> str:
    """Three decimals, or for a large or a tiny figure three digits.

    Figures that stand together pass the same `like`, and so have one precision.
    """
    size = abs(value if like is None else like)
    if size >= 1e9 or 0 < size < 1e-6:
        return f"{value:.3g}"
    if size >= 10:
        return f"{value:z,.{int(size < 100)}f}"
    decimals = 3 if size >= 0.01 or size == 0 else 1 - math.floor(math.log10(size))
    return f"{value:z,.{decimals}f}"


def finite_or_none(value: float) -> float | None:
    """JSON has no NaN or infinity: an undefined figure is stored as null."""
    return float(value) if math.isfinite(value) else None
