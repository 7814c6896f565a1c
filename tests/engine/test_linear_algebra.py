import numpy as np
import pytest

from knnexp.engine.matrix_product import product
from knnexp.engine.small_systems import solve_symmetric


@pytest.mark.parametrize("shape", [(0, 3, 2), (5, 1, 1), (9, 8, 13), (70, 27, 5), (100, 2100, 37)])
def test_each_row_is_the_plain_sum_in_column_order_wherever_it_stands(shape):
    count, inner, width = shape
    random = np.random.default_rng(0)
    rows, matrix = random.normal(size=(inner, count)).T, random.normal(size=(inner, width))
    expected = sum(rows[:, j, None] * matrix[j] for j in range(inner))
    np.testing.assert_array_equal(product(rows, matrix), expected)
    np.testing.assert_array_equal(product(rows[3::2], matrix), expected[3::2])


def test_shapes_that_do_not_fit_are_refused():
    with pytest.raises(ValueError, match="cannot multiply"):
        product(np.ones((2, 3)), np.ones((4, 2)))


@pytest.mark.parametrize(("systems", "size"), [(1, 1), (33, 7), (70, 40)])
def test_small_systems_are_solved_as_lapack_solves_them(systems, size):
    random = np.random.default_rng(size)
    halves, sides = (
        random.normal(size=(systems, size, size)),
        random.normal(size=(systems, 2, size)),
    )
    matrices = halves @ halves.mT + np.eye(size)
    np.testing.assert_allclose(
        solve_symmetric(matrices, sides), np.linalg.solve(matrices, sides.mT).mT
    )
