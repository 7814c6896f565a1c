import numpy as np
import pytest

from knnexp.engine.interpolation import interpolate


@pytest.mark.parametrize("knots", [1, 2, 7, 129])
def test_each_column_is_interpolated_as_numpy_does(knots):
    random = np.random.default_rng(knots)
    at = np.sort(random.normal(size=(5, knots)).round(1))  # with repeats
    rows = np.vstack([2 * random.normal(size=(300, 5)), at.T])
    expected = [np.interp(column, own, own**3) for column, own in zip(rows.T, at, strict=True)]
    np.testing.assert_allclose(interpolate(rows, at, at**3).T, expected, atol=1e-12)
