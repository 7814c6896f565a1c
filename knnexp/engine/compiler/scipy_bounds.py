"""Lower bounds for SciPy's distance functions, so that the search calls them on fewer pairs."""

from knnexp.engine.compiler.formula import FormulaPart
from knnexp.engine.compiler.libraries import library_name_of
from knnexp.engine.search.bounds import Bound

_BOUNDS = {
    "scipy.cityblock": Bound("l1"),
    "scipy.euclidean": Bound("l2"),
    "scipy.sqeuclidean": Bound("l2", power=2),
    "scipy.chebyshev": Bound("max"),
}


def known_bound(distance: FormulaPart) -> Bound | None:
    """Return the bound of a SciPy function that equals a norm, if it is given no weights."""
    if any(argument is not None for argument in distance.values.values()):
        return None
    return _BOUNDS.get(library_name_of(distance.function))
