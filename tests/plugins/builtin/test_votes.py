import numpy as np
import pytest
from scipy.stats import norm

from knnexp import Vote
from knnexp.plugins.builtin import PROVIDER, load_registry

VOTES = [c.name for c in PROVIDER.components() if isinstance(c, Vote) and c.weights]


def weights(name, places, dimension=2):
    """The last of `places` is place k + 1."""
    vote, places = load_registry().choose(Vote, name), np.array([places], dtype=float)
    k = places.shape[1] - 1
    given = vote.call(
        vote.component.weights, places[:, :k], k=k, beyond=places[:, k:], dimension=dimension
    )
    return np.broadcast_to(given, (1, k))[0]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("majority", [1, 1, 1]),
        ("distance", [1, 1 / 2, 1 / 4]),
        ("inverse_square", [1, 1 / 4, 1 / 16]),
        ("dudani", [1, 2 / 3, 0]),
        ("rank", [3, 2, 1]),
        ("triangular", [0.8, 0.6, 0.2]),
        ("epanechnikov", [0.96, 0.84, 0.36]),
        ("gaussian", norm.pdf(np.array([0.2, 0.4, 0.8]) * norm.ppf(1 / 8))),
        ("optimal", [5 / 9, 3 / 9, 1 / 9]),
    ],
)
def test_worked_example(name, expected):
    found = weights(name, [1, 2, 4, 5])
    assert found / found.sum() == pytest.approx(np.divide(expected, sum(expected)))


@pytest.mark.parametrize("name", ["distance", "inverse_square"])
def test_exact_matches_vote_alone(name):
    assert weights(name, [0, 0, 0.001, 1]).tolist() == [1, 1, 0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", VOTES)
@pytest.mark.parametrize("unit", [1e-320, 1e300])
def test_the_unit_of_distance_does_not_matter(name, unit):
    assert weights(name, np.array([1, 2, 4, 5]) * unit) == pytest.approx(
        weights(name, [1, 2, 4, 5])
    )


@pytest.mark.parametrize("dimension", [1, 8, 5000])
def test_optimal_weights_fall_and_sum_to_one(dimension):
    found = weights("optimal", np.arange(501), dimension)
    assert found.sum() == pytest.approx(1)
    assert (np.diff(found) < 0).all()
