"""What a vote must do."""

import numpy as np

from knnexp.engine.arrays import Floats
from knnexp.model.preprocess import shown
from knnexp.model.voting import Voter
from knnexp.plugin.choice import Choice
from knnexp.plugin.components import Vote
from knnexp.testing.samples import agree, require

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
        return f"the distances {shown(PLACES[i, :k])} get the weights {shown(weights[i])}"

    def compare(rule: str, other: Floats, when: str) -> None:
        holds = agree(_shares(weights), _shares(other))
        require(rule, holds, lambda i, j: f"{example(i, j)}, but {shown(other[i])} {when}")

    require("not finite", np.isfinite(weights), example)
    require("negative", weights >= 0, example)
    compare("not repeatable", _weights(vote, PLACES, k), "a second time")
    alone = np.vstack([_weights(vote, row[None], k) for row in PLACES])
    compare("looks at other queries", alone, "alone")
    if vote.component.same_for_every_k:
        most = PLACES.shape[1] - 1
        compare("not `same_for_every_k`", _weights(vote, PLACES, most)[:, :k], f"at k = {most}")


def _weights(vote: Choice[Vote], places: Floats, k: int) -> Floats:
    voter = Voter(class_counts=np.array([9.0, 5.0]), dimension=3, ties="share")
    return np.broadcast_to(voter.weights(vote, places, k), (len(places), k))


def _shares(weights: Floats) -> Floats:
    totals = weights.sum(axis=1, keepdims=True)
    shares: Floats = weights / np.where(totals, totals, 1.0)
    return shares
