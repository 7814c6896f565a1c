"""Checks a vote."""

import numpy as np

from knnexp.api.plugin_checks.rules import agree, require
from knnexp.model.fitting.searcher import Searcher
from knnexp.model.voting.neighbourhood import Neighbourhood, depth_for
from knnexp.model.voting.voter import Voter
from knnexp.plugins.builtin import builtin
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Metric, Training, Vote
from knnexp.utils.arrays import Floats
from knnexp.utils.row_text import row_text

# Each row holds one query's distances to its neighbours, nearest first.
DISTANCES = np.array(
    [
        [0.5, 1.0, 2.0, 3.0, 5.0],
        [1.0, 1.0, 1.0, 1.0, 1.0],
        [0.0, 0.0, 1.0, 2.0, 2.0],
        [0.0, 0.0, 0.0, 0.0, 0.0],
        [1e-9, 2e-9, 3e-9, 1.0, 2.0],
        [1e6, 2e6, 3e6, 4e6, 5e6],
    ]
)
MAX_K = DISTANCES.shape[1] - 1  # a vote may ask for the distance of neighbour k + 1


def check_weighting_vote(vote: Choice[Vote], k: int) -> None:
    """Check that a vote's weights are valid, repeatable, and the same for a query on its own."""
    weights = _weights(vote, DISTANCES, k)

    def example(i: int, _: int) -> str:
        return f"the distances {row_text(DISTANCES[i, :k])} get the weights {row_text(weights[i])}"

    def require_same(rule: str, other_weights: Floats, circumstance: str) -> None:
        require(
            rule,
            agree(_normalised(weights), _normalised(other_weights)),
            lambda i, j: f"{example(i, j)}, but {row_text(other_weights[i])} {circumstance}",
        )

    require("not finite", np.isfinite(weights), example)
    require("negative", weights >= 0, example)
    require_same("not repeatable", _weights(vote, DISTANCES, k), "a second time")
    one_by_one = np.vstack([_weights(vote, row[None], k) for row in DISTANCES])
    require_same("looks at other queries", one_by_one, "alone")
    if vote.component.same_for_every_k:
        at_max_k = _weights(vote, DISTANCES, MAX_K)[:, :k]
        require_same("not `same_for_every_k`", at_max_k, f"at k = {MAX_K}")


def check_deciding_vote(vote: Choice[Vote], training: Training) -> None:
    """Check that a vote with `decide` is repeatable, and answers a query the same on its own."""
    searcher = Searcher(training, None, builtin(Metric, "euclidean"))
    rows = training.rows

    def predict(queries: Floats, k: int) -> Floats:
        neighbourhood = Neighbourhood(searcher, queries, depth_for([(vote, k)]), "share")
        if training.classes:
            cells = neighbourhood.cells([vote])
            return neighbourhood.answers(vote, [k], cells=cells).shares[:, 0]
        return neighbourhood.answers(vote, [k], cells=None).value

    def require_same(rule: str, k: int, other_predictions: Floats, circumstance: str) -> None:
        predictions = predict(rows, k)

        def example(i: int, _: int) -> str:
            return (
                f"at k = {k}, {row_text(rows[i])} gets {row_text(predictions[i])}, "
                f"but {row_text(other_predictions[i])} {circumstance}"
            )

        require(rule, np.isclose(predictions, other_predictions, rtol=1e-6, atol=1e-9), example)

    for k in (1, 4):
        require_same("not repeatable", k, predict(rows, k), "a second time")
        one_by_one = np.vstack([predict(row[None], k) for row in rows])
        require_same("looks at other queries", k, one_by_one, "alone")


def _weights(vote: Choice[Vote], distances: Floats, k: int) -> Floats:
    """Return the weights that the vote gives to each query's k nearest neighbours."""
    voter = Voter(class_counts=np.array([9.0, 5.0]), dimension=3, ties="share")
    return np.broadcast_to(voter.weights(vote, distances, k), (len(distances), k))


def _normalised(weights: Floats) -> Floats:
    """Scale each row to sum to 1. A row of zeros stays as it is."""
    totals = weights.sum(axis=1, keepdims=True)
    normalised: Floats = weights / np.where(totals == 0, 1.0, totals)
    return normalised
