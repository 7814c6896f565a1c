"""Numbers on their way into a sentence, or into strict JSON."""

import math

NEARLY_ONE = 0.998
MAX_DECIMALS_NEAR_ONE = 6


def figure(value: float, like: float | None = None) -> str:
    """Format a number with three decimals, or with fewer or more if it is large or tiny.

    The size of `like`, if given, sets the precision, so that numbers shown together can share one.
    """
    size = abs(value if like is None else like)
    if size >= 1e9 or 0 < size < 1e-6:
        return f"{value:.3g}"
    if size >= 100:
        decimals = 0
    elif size >= 10:
        decimals = 1
    elif NEARLY_ONE < size < 1 - 1e-9:  # enough to show the share of mistakes, as in 0.99960
        decimals = min(1 - math.floor(math.log10(1 - size)), MAX_DECIMALS_NEAR_ONE)
    elif size >= 0.01 or size == 0:
        decimals = 3
    else:
        decimals = 1 - math.floor(math.log10(size))  # two significant digits
    return f"{value:z,.{decimals}f}"


def finite_or_none(value: float) -> float | None:
    """Replace NaN and infinity, which JSON cannot hold, with None."""
    return float(value) if math.isfinite(value) else None
