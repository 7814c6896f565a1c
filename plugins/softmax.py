"""A vote that goes smoothly from the nearest row alone (cold) to the majority (hot)."""

import numpy as np
from pydantic import Field

import knnexp


class Options(knnexp.Options):
    """Holds the options of `softmax`."""

    temperature: float = Field(1.0, gt=0, description="The distance that divides a weight by e.")


def weights(distances: np.ndarray, temperature: float) -> np.ndarray:
    """Weight each neighbour in proportion to exp(−distance / temperature)."""
    # Measuring from the nearest neighbour keeps a far query's weights from all rounding to 0.
    nearest = distances[:, :1]
    return np.exp((nearest - distances) / temperature)


@knnexp.hookimpl
def knnexp_votes() -> list[knnexp.Vote]:
    """Offer the vote `softmax`."""
    return [
        knnexp.Vote(
            "softmax",
            description="exp(−distance / temperature).",
            options=Options,
            weights=weights,
            same_for_every_k=True,
        )
    ]
