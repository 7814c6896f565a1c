"""An honest score for the winner: bootstrap bias correction (BBC-CV, Tsamardinos et al. 2018).

Each draw takes whole units with replacement, repeats the choice of the model on the drawn rows, and
scores that choice on the others. The real choice is scored on those same rows, and the mean gap
between the two is the optimism. In expectation that is the paper's figure. It needs far fewer
draws, and leaves the score of a sweep with one setting as it is.
"""

from dataclasses import dataclass

import numpy as np

from knnexp.model.scoring.out_of_fold import OutOfFold
from knnexp.model.scoring.ranking import tolerance
from knnexp.model.scoring.scorer import Scorer
from knnexp.model.scoring.uncertainty import nan_std
from knnexp.utils.arrays import TIE_TOLERANCE, Floats

MIN_UNITS = 5
MIN_USABLE_DRAWS = 0.25  # as a share of all the draws


@dataclass(frozen=True)
class RepeatedChoice:
    """The choice of a model, repeated on bootstrap draws and scored on the rows that each left."""

    chosen_merits: Floats  # of the model that was really chosen; not finite where undefined
    repeated_merits: Floats  # of each draw's own choice
    description: str | None  # as in "picking the best of 40 settings"; None if there was no choice


@dataclass(frozen=True)
class Correction:
    """The score to expect on new data, its 95% interval, and a note on how they were found."""

    corrected: float | None
    interval: tuple[float, float] | None
    note: str


TOO_FEW_UNITS = Correction(
    None, None, f"No corrected score: it needs {MIN_UNITS} independent scored rows or groups."
)
UNDEFINED = Correction(
    None, None, "No corrected score: on most resamples of these rows the score is undefined."
)


def correct(
    validation: float, choice: RepeatedChoice, outcomes: OutOfFold, scorer: Scorer
) -> Correction:
    """Take the optimism of the choice off a validation score, and give its interval."""
    n_units = len(np.unique(outcomes.units))
    if n_units < MIN_UNITS:
        return TOO_FEW_UNITS
    is_usable = np.isfinite(choice.chosen_merits) & np.isfinite(choice.repeated_merits)
    if is_usable.mean() < MIN_USABLE_DRAWS:
        return UNDEFINED
    chosen = choice.chosen_merits[is_usable]
    repeated = choice.repeated_merits[is_usable]
    # On a sample of the rows, luck is larger than on all of them by 1/√coverage.
    shrinkage = float(np.sqrt(outcomes.coverage))
    merit = scorer.sign * validation
    optimism = float((chosen - repeated).mean()) * shrinkage
    if optimism > tolerance(np.append(chosen, merit)):
        merit -= optimism
    corrected = float(scorer.sign * merit)
    to_scale, from_scale = _interval_scale(scorer, np.append(scorer.sign * repeated, corrected))
    drawn = to_scale(scorer.sign * repeated)
    offsets = (np.percentile(drawn, [2.5, 97.5]) - drawn.mean()) * shrinkage
    low, high = _span([corrected, *from_scale(to_scale(corrected) + offsets)], scorer)
    if scorer.choice.component.is_rate:
        # Resampling rows that are all right finds no doubt. The exact binomial bound does.
        low = min(low, 0.025 ** (outcomes.coverage / n_units))
    return Correction(corrected, (low, high), _note(len(repeated), choice.description, outcomes))


def allow_for_drift(
    correction: Correction, fold_scores: Floats, scorer: Scorer, method: str
) -> Correction:
    """Widen the interval of time or block folds, as periods differ by more than their rows do."""
    fold_scores = fold_scores[np.isfinite(fold_scores)]
    n_folds = len(fold_scores)
    if method not in ("time", "blocks") or n_folds < 2 or not correction.interval:
        return correction
    from scipy.special import stdtrit

    corrected = correction.corrected
    assert corrected is not None
    variance_factor = 1 / n_folds
    if method == "time":  # new data is one more period, with a level of its own
        variance_factor += 1
    to_scale, from_scale = _interval_scale(scorer, np.append(fold_scores, corrected))
    standard_error = nan_std(to_scale(fold_scores)) * np.sqrt(variance_factor)
    offsets = stdtrit(n_folds - 1, [0.025, 0.975]) * standard_error
    ends = [*correction.interval, *from_scale(to_scale(corrected) + offsets)]
    note = f"{correction.note} The interval allows for how much the {n_folds} folds differ."
    return Correction(corrected, _span(ends, scorer), note)


def _interval_scale(scorer: Scorer, scores: Floats) -> tuple[np.ufunc, np.ufunc]:
    """Return the map to the scale on which a score's interval is taken, and the map back.

    An error cannot fall below 0 but can always double, so its scale is the logarithm.
    """
    is_error = scorer.sign < 0 and scorer.choice.component.limits == (0, np.inf)
    if is_error and scores.min() > 0:
        return np.log, np.exp
    return np.positive, np.positive


def _span(ends: list[float], scorer: Scorer) -> tuple[float, float]:
    """Return the interval that holds all the ends, within the limits of the score."""
    floor, ceiling = scorer.choice.component.limits
    low = max(min(ends), floor)
    high = max(ends)
    if high > ceiling * (1 - TIE_TOLERANCE):
        high = ceiling
    return float(low), float(high)


def _note(n_draws: int, choice: str | None, outcomes: OutOfFold) -> str:
    note = f"One setting needs no correction. The interval is from {n_draws:,} resamples."
    if choice:
        note = (
            f"Corrected for {choice}: the choice was made again on {n_draws:,} resamples of the "
            "rows, and each time scored on the rows that the resample left out."
        )
    if outcomes.coverage < 1:
        note += (
            f" They drew on {100 * outcomes.coverage:.2g}% of the rows, "
            "and their optimism and spread were scaled to the full size."
        )
    return note
