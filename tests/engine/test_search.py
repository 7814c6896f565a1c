"""The search against brute force, on the shapes that strain the tree, the tile and the ties."""

import numpy as np
import pytest

import knnexp
from knnexp.engine.search import norm_shortlist
from tests import reference
from tests.making import searcher_of


def two_far_clusters(random, shape):
    return random.normal(size=shape) + 1e12 * random.integers(2, size=(shape[0], 1))


def one_wild_row(random, shape):
    rows = random.normal(size=shape)
    rows[[3, -3]] = 1e30
    return rows


SHAPES = {
    "gaussian": lambda random, shape: random.normal(size=shape),
    "small integers": lambda random, shape: 1.0 * random.integers(4, size=shape),
    "tenths": lambda random, shape: random.integers(30, size=shape) / 10,
    "binary": lambda random, shape: 1.0 * (random.random(shape) < 0.1),
    "copies": lambda random, shape: random.normal(size=(300, shape[1]))[
        random.integers(300, size=shape[0]) ** 2 // 300
    ],
    "all equal": lambda random, shape: np.full(shape, 7.0),
    "heavy tails": lambda random, shape: random.standard_cauchy(shape),
    "offset": lambda random, shape: 1.7e9 + random.normal(size=shape),
    "tiny": lambda random, shape: 1e-120 * random.normal(size=shape),
    "huge": lambda random, shape: 1e120 * random.normal(size=shape),
    "sorted": lambda random, shape: np.sort(random.normal(size=shape), axis=0),
    "uneven": lambda random, shape: random.normal(size=shape) * np.geomspace(1e-6, 1e6, shape[1]),
    "far clusters": two_far_clusters,
    "wild row": one_wild_row,
}


def assert_exact(train, queries, k, metric, jobs=2):
    distances, rows = knnexp.nearest(train, queries, k, metric, jobs=jobs)
    expected_distances, expected_rows = reference.nearest(train, queries, k, metric)
    np.testing.assert_allclose(distances, expected_distances, rtol=1e-13)
    np.testing.assert_array_equal(rows, expected_rows)


@pytest.mark.parametrize("metric", reference.METRICS)
@pytest.mark.parametrize("shape", SHAPES)
def test_nearest_is_brute_force(shape, metric):
    random = np.random.default_rng([len(shape), len(metric)])
    for count, width, k in [(40, 2, 40), (700, 1, 3), (3000, 3, 1), (1100, 9, 130), (2500, 33, 12)]:
        rows = SHAPES[shape](random, (count + 19, width))
        queries = np.vstack([rows[count:], rows[:4], 50 * rows[4:6]])
        assert_exact(rows[:count], queries, k, metric)


@pytest.mark.parametrize("width", [2, 12])
def test_a_tree_of_several_tiers_and_many_batches(width):
    rows = np.random.default_rng(0).normal(size=(40_000, width)).round(2)
    distances, found = knnexp.nearest(rows[1000:], rows[:1000], 7, jobs=3)
    expected = reference.nearest(rows[1000:], rows[:1000:25], 7, "euclidean")
    np.testing.assert_allclose(distances[::25], expected[0], rtol=1e-13)
    np.testing.assert_array_equal(found[::25], expected[1])
    alone = knnexp.nearest(rows[1000:], rows[:1000], 7, jobs=1)
    np.testing.assert_array_equal(alone[0], distances)
    np.testing.assert_array_equal(alone[1], found)


@pytest.mark.parametrize("shape", [(6, 4), (6, 2), (3, 1), (1, 1)])
def test_the_tile_shapes_of_other_processors(shape, monkeypatch):
    monkeypatch.setattr(norm_shortlist, "tile_shape", lambda precision: shape)
    for width in (3, 20):
        rows = np.random.default_rng(1).normal(size=(2000, width))
        assert_exact(rows[100:], rows[:100], 5, "euclidean")


def test_rows_that_coarse_numbers_cannot_tell_apart():
    """A shell of rows at nearly one distance, just wider than a tie."""
    random = np.random.default_rng(2)
    for width in (3, 40):
        directions = random.normal(size=(3000, width))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        rows = 5 + directions * (1 + 3e-9 * random.permutation(3000))[:, None]
        assert_exact(rows, np.full((20, width), 5.0), 10, "euclidean")


@pytest.mark.parametrize("metric", reference.METRICS)
@pytest.mark.parametrize("levels", [2, 3, 12])
def test_the_last_tie_group_is_whole_with_a_row_left_out(metric, levels):
    random = np.random.default_rng(levels)
    rows, target = random.integers(levels, size=(2000, 6)), random.integers(4, size=2000)
    categorical = np.array([False, True, False, False, True, False])
    model = searcher_of(rows, target, metric, categorical=np.flatnonzero(categorical))
    skip = np.concatenate([np.arange(20), random.integers(2000, size=20)])
    found = model.search_prepared(1.0 * rows[:40], 10, skip, voting=True)
    for query, left_out in enumerate(skip):
        others = np.delete(np.arange(2000), left_out)
        measured = reference.distances(rows[others], rows[query], metric, categorical)
        groups = [others[group] for group in reference.tie_groups(measured, 10)]
        np.testing.assert_array_equal(found.rows[query], np.concatenate(groups)[:10])
        assert found.tail_sizes[query] == len(groups[-1])
        totals = np.bincount(target[groups[-1]], minlength=4)
        np.testing.assert_array_equal(found.tail_totals[query], totals)


@pytest.mark.parametrize(
    "metric",
    ["euclidean", "chebyshev", "hamming", "gower", "heom", "hvdm", "cosine", "minkowski(p=3)"],
)
def test_the_shortlist_loses_no_neighbour_among_gaps_categories_and_weights(metric):
    random = np.random.default_rng(3)
    rows = np.column_stack([random.integers(9, size=(1560, 2)), random.normal(size=(1560, 3))])
    rows[random.random(rows.shape) < 0.15] = np.nan
    rows[-5:, 0] = 99  # unseen
    columns = {"categorical": [0, 1], "weights": [0.3, 2.0, 1.0, 5.0, 0.1]}
    model = searcher_of(rows[:1500], random.integers(3, size=1500), metric, "standard", **columns)
    every = np.sort(model.distances(rows[1500:], rows[:1500]))
    np.testing.assert_array_equal(model.search(rows[1500:], 15).distances, every[:, :15])


@pytest.mark.parametrize("shape", ["gaussian", "sorted", "copies"])
def test_a_large_table_gives_the_same_answers_before_and_after_it_earns_its_tree(shape):
    rows = SHAPES[shape](np.random.default_rng(4), (34_000, 9))
    model, expected = (
        searcher_of(rows, [0] * len(rows)),
        reference.nearest(rows, rows[::1700], 6, "euclidean"),
    )
    for queries in (rows[::1700][:3], rows[::1700], np.tile(rows[::1700], (100, 1))):
        found = model.search(queries, 6)
        np.testing.assert_array_equal(found.rows[:20], expected[1][: len(queries)])


@pytest.mark.parametrize("width", [9, 12])
def test_hamming_on_short_codes_with_gaps_signed_zeros_and_values_that_share_a_code(width):
    random = np.random.default_rng(5)
    values = [0.0, -0.0, 1, -3, np.nan, 1000, 1001]
    rows = random.choice(values, (1550, width), p=[0.3, 0.2, 0.2, 0.23, 0.03, 0.02, 0.02])
    model = searcher_of(rows[:1500], [0] * 1500, "hamming")
    expected = reference.nearest(*np.split(np.nan_to_num(rows, nan=7), [1500]), 20, "hamming")
    np.testing.assert_array_equal(model.search(rows[1500:], 20)[:2], expected)
