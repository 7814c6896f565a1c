"""The doubts that a finished model's own scores raise. They come before all others."""

import math
from collections.abc import Iterator

import numpy as np

from knnexp.messages import Notice
from knnexp.model.scoring.scorer import Scorer
from knnexp.results.format.manifest import Figures
from knnexp.utils.arrays import Floats
from knnexp.utils.number_format import figure

NOISE_STANDARD_ERRORS = 2
# The limits of the lead that counts as noise, as shares of the way from baseline to perfect.
MIN_NOISE_SHARE = 0.01
MAX_NOISE_SHARE = 0.15


def score_doubts(
    model: Figures, scorer: Scorer, baseline: float | None, test_lots: Floats | None
) -> Iterator[Notice]:
    """Warn of a model that is no better than the baseline, and of a test score far from it."""
    expected = model.expected
    if baseline is not None and not _beats(baseline, expected, model.se or 0.0, scorer):
        text = (
            f"The model is not clearly better than guessing without the columns: its "
            f"{scorer.title} is {figure(expected)}, against {figure(baseline, expected)}. Either "
            "they say little about the target, or one was not read as you meant it."
        )
        yield Notice(text, warning=True)
    if model.test is None or model.interval is None or test_lots is None or len(test_lots) < 2:
        return
    noise = NOISE_STANDARD_ERRORS * np.std(test_lots, ddof=1) / np.sqrt(len(test_lots))
    low, high = model.interval
    if model.test < low - noise or model.test > high + noise:
        text = (
            f"The test table's {scorer.title} of {figure(model.test, expected)} is far from the "
            f"{figure(expected)} of the training table, so its rows are of another kind."
        )
        yield Notice(text, warning=True)


def _beats(baseline: float, expected: float, standard_error: float, scorer: Scorer) -> bool:
    lowest, highest = scorer.choice.component.limits
    perfect = highest if scorer.sign > 0 else lowest
    room = abs(perfect - baseline) if math.isfinite(perfect) else abs(baseline)
    noise = NOISE_STANDARD_ERRORS * standard_error
    noise = np.clip(noise, MIN_NOISE_SHARE * room, MAX_NOISE_SHARE * room)
    return bool(scorer.sign * (expected - baseline) > noise)
