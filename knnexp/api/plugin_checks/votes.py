"""What a vote must do."""

import numpy as np

from knnexp.api.plugin_checks.samples import agree, require
from knnexp.model.fitting.searcher import Searcher
from knnexp.model.voting.neighbourhood import Neighbourhood, depth_for
from knnexp.model.voting.voter import Voter
from knnexp.plugins.builtin import builtin
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Metric, Training, Vote
from knnexp.utils.arrays import Floats
from knnexp.utils.row_text import row_text

# Sorted distances. The last of each row is only ever the place beyond.
PLACES = np.array(
    [
        [0.5, 1.0, 2.0, 3.0, 5.0],
        [1.0, 1.0, 1.0, 1.0, 1.0],
        [0.0, 0.0, 1.0, 2.0, 2.0],
        [0.0, 0.0, 0.0, 0.0, 0.0],
        [1e-9, 2e-9, 3e-9, 1.0, 2.0],
        [1e6, 2e6, 3e6, 4e6, 5e6],
    ]
)


def check_vote(vote: Choice[Vote], k: int) -> None:
    weights = _weights(vote, PLACES, k)

    def example(i: int, _: int) -> str:
        return f"the distances {row_text(PLACES[i, :k])} get the weights {row_text(weights[i])}"

    def compare(rule: str, other: Floats, when: str) -> None:
        holds = agree(_shares(weights), _shares(other))
        require(rule, holds, lambda i, j: f"{example(i, j)}, but {row_text(other[i])} {when}")

    require("not finite", np.isfinite(weights), example)
    require("negative", weights >= 0, example)
    compare("not repeatable", _weights(vote, PLACES, k), "a second time")
    alone = np.vstack([_weights(vote, row[None], k) for row in PLACES])
    compare("looks at other queries", alone, "alone")
    if vote.component.same_for_every_k:
        most = PLACES.shape[1] - 1
        compare("not `same_for_every_k`", _weights(vote, PLACES, most)[:, :k], f"at k = {most}")


def check_deciding_vote(vote: Choice[Vote], training: Training) -> None:
    searcher, rows = Searcher(training, None, builtin(Metric, "euclidean")), training.rows

    def answers(queries: Floats, k: int) -> Floats:
        near = Neighbourhood(searcher, queries, depth_for([(vote, k)]), "share")
        found = near.answers(vote, [k], cells=near.cells([vote]) if training.classes else None)
        return found.shares[:, 0] if training.classes else found.value

    def compare(rule: str, k: int, other: Floats, when: str) -> None:
        own = answers(rows, k)
        holds = np.isclose(own, other, rtol=1e-6, atol=1e-9)
        require(
            rule,
            holds,
            lambda i, _: (
                f"at k = {k}, {row_text(rows[i])} gets {row_text(own[i])}, but {row_text(other[i])} {when}"
            ),
        )

    for k in (1, 4):
        compare("not repeatable", k, answers(rows, k), "a second time")
        compare(
            "looks at other queries", k, np.vstack([answers(row[None], k) for row in rows]), "alone"
        )


def _weights(vote: Choice[Vote], places: Floats, k: int) -> Floats:
    voter = Voter(class_counts=np.array([9.0, 5.0]), dimension=3, ties="share")
    return np.broadcast_to(voter.weights(vote, places, k), (len(places), k))


def _shares(weights: Floats) -> Floats:
    totals = weights.sum(axis=1, keepdims=True)
    shares: Floats = weights / np.where(totals, totals, 1.0)
    return shares
