"""Lower bounds for SciPy's distance functions, so that the search calls them on fewer pairs."""

from knnexp.engine.compiler.formula import FormulaPart
from knnexp.engine.search.bounds import Bound

_BOUNDS = {
    "cityblock": Bound("l1"),
    "euclidean": Bound("l2"),
    "sqeuclidean": Bound("l2", power=2),
    "chebyshev": Bound("max"),
}


def known_bound(distance: FormulaPart) -> Bound | None:
    """Return the bound of a SciPy function that equals a norm, if it is given no weights."""
    if any(argument is not None for argument in distance.values.values()):
        return None
    is_scipys = getattr(distance.function, "__module__", "") == "scipy.spatial.distance"
    return _BOUNDS.get(distance.function.__name__) if is_scipys else None
