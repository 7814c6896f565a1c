"""An honest score for the winner: bootstrap bias correction (BBC-CV, Tsamardinos et al. 2018).

Each draw takes whole units with replacement, chooses a setting on the drawn rows, and scores it on
the others. The recommended setting is scored on those same rows, and the mean gap between the two
is the optimism. In expectation that is the paper's mean; it needs far fewer draws, and leaves the
score of a sweep with one setting as it is.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from knnexp.experiment.selection.bootstrap import Draws, resample
from knnexp.model.scoring.out_of_fold import OutOfFold
from knnexp.model.scoring.ranking import among_best, as_merit, tolerance
from knnexp.model.scoring.scorer import Scorer
from knnexp.model.scoring.uncertainty import nan_std
from knnexp.results.best_settings import best_setting
from knnexp.results.format.manifest import Select
from knnexp.utils.arrays import TIE_TOLERANCE, Floats, Ints, Mask

FEWEST_UNITS = 5
FEWEST_DRAWS, MOST_DRAWS, TRIAL_DRAWS = 100, 1000, 30
WEIGHTS_IN_ALL = 1_000_000  # draws × rows or blocks
SCORES_IN_ALL = 3_000_000  # draws × settings
PRUNE_ABOVE = 200_000  # settings × rows or blocks
OUT_OF_REACH = 4.5  # deviations of the gap to the best


@dataclass(frozen=True)
class Correction:
    corrected: float | None
    interval: tuple[float, float] | None
    note: str


TOO_FEW = Correction(
    None, None, f"No corrected score: it needs {FEWEST_UNITS} independent held-out rows or groups."
)
UNDEFINED = Correction(
    None, None, "No corrected score: on most resamples of these rows the score is undefined."
)


def correct(
    results: pd.DataFrame,
    outcomes: OutOfFold,
    score: Scorer,
    chosen: int,
    select: Select,
    seed: int,
) -> tuple[Correction, Mask]:
    """`results` has a row for each setting of `outcomes`, and `chosen` is the recommended one.

    Also returns, for each setting, whether it cannot be told from the best.
    """
    merits = as_merit(results["validation"], score)
    best = best_setting(results, score)
    like_winner = among_best(merits)
    draws = resample(outcomes, score, seed)
    if draws.units < FEWEST_UNITS:
        return TOO_FEW, like_winner
    # On a sample, luck is larger than on all the rows by 1/√coverage.
    shrink = float(np.sqrt(outcomes.coverage))
    slack = float(np.nan_to_num(results["se"].iat[best])) / shrink if select == "one_se" else None
    kept = _in_reach(draws, merits, best, slack or 0.0, chosen)
    affordable = max(SCORES_IN_ALL // len(kept), FEWEST_DRAWS)
    count = min(WEIGHTS_IN_ALL // draws.width, affordable, MOST_DRAWS)
    drawn, others = draws.merits(kept, count, others=True)
    usable = np.isfinite(drawn).all(axis=1) & np.isfinite(others).all(axis=1)
    if usable.sum() < count / 4:
        return UNDEFINED, like_winner
    drawn, others = drawn[usable], others[usable]

    ks = results["k"].to_numpy()[kept]
    picked = _picks(drawn, ks, slack)
    fresh = (others * picked).sum(axis=1) / picked.sum(axis=1)
    winner = int(np.searchsorted(kept, chosen))
    if outcomes.coverage < 1:  # the sample has a lucky winner of its own
        winner = int(_picks(draws.whole(kept), ks, slack).argmax())
    leads = drawn[:, [np.searchsorted(kept, best)]] - drawn
    like_winner[kept] |= merits[best] - merits[kept] <= _margins(leads) * shrink
    choice = f"picking the best of {len(merits):,} settings" if len(merits) > 1 else None
    return conclude(merits[chosen], others[:, winner], fresh, outcomes, score, choice), like_winner


def conclude(
    merit: float, own: Floats, fresh: Floats, outcomes: OutOfFold, score: Scorer, choice: str | None
) -> Correction:
    """Merits on the rows that each draw left: the model's `own`, and that of the draw's choice."""
    shrink, units = float(np.sqrt(outcomes.coverage)), len(np.unique(outcomes.units))
    optimism = max(float((own - fresh).mean()), 0.0) * shrink
    centre = merit - (optimism if optimism > tolerance(np.append(own, merit)) else 0.0)
    ends = centre + (np.percentile(fresh, [2.5, 97.5]) - fresh.mean()) * shrink
    corrected = float(score.sign * centre)
    # Resampling rows that are all right finds no doubt. The exact binomial bound does.
    bound = [0.025 ** (outcomes.coverage / units)] * score.choice.component.is_rate
    interval = _spanning([corrected, *score.sign * ends], score, bound)
    return Correction(corrected, interval, _note(len(fresh), choice, outcomes))


def allow_for_drift(
    correction: Correction, by_fold: Floats, score: Scorer, method: str
) -> Correction:
    """Periods differ by more than their rows do, and new data is one more period."""
    by_fold = by_fold[np.isfinite(by_fold)]
    if method not in ("time", "blocks") or len(by_fold) < 2 or not correction.interval:
        return correction
    from scipy.special import stdtrit

    assert correction.corrected is not None
    count = len(by_fold)
    half = stdtrit(count - 1, 0.975) * nan_std(by_fold) * np.sqrt((method == "time") + 1 / count)
    ends = [*correction.interval, correction.corrected - half, correction.corrected + half]
    note = f"{correction.note} The interval allows for how much the {count} folds differ."
    return Correction(correction.corrected, _spanning(ends, score), note)


def _in_reach(draws: Draws, merits: Floats, best: int, slack: float, chosen: int) -> Ints:
    """The settings that might win a draw. On a big job a few trial draws rule out the rest."""
    defined = np.flatnonzero(np.isfinite(merits))
    if len(defined) * draws.width <= PRUNE_ABOVE:
        return defined
    (trial,) = draws.merits(defined, TRIAL_DRAWS)
    trial = trial[np.isfinite(trial).all(axis=1)]
    if len(trial) < TRIAL_DRAWS / 2:
        return defined
    leads = trial[:, [np.searchsorted(defined, best)]] - trial
    reach = OUT_OF_REACH * nan_std(leads) + slack + tolerance(merits)
    close = np.minimum(merits[best] - merits[defined], leads.mean(axis=0)) <= reach
    return np.union1d(defined[close], [chosen])


def _picks(merits: Floats, ks: Ints, slack: float | None) -> Mask:
    """What each draw would recommend. Equals are all picked, so that no name or order decides."""
    if slack is None:
        return among_best(merits)
    close = merits >= merits.max(axis=1, keepdims=True) - slack - tolerance(merits)
    largest = np.where(close, ks, 0).max(axis=1, keepdims=True)
    return among_best(np.where(close & (ks == largest), merits, -np.inf))


def _margins(leads: Floats) -> Floats:
    """How far each setting may trail the best by luck, at 95% for all of them together."""
    spread = nan_std(leads)
    standard = (leads - leads.mean(axis=0)) / np.where(spread > 0, spread, 1.0)
    return np.asarray(spread * np.percentile(standard.max(axis=1), 95))


def _spanning(ends: list[float], score: Scorer, lows: Sequence[float] = ()) -> tuple[float, float]:
    floor, ceiling = score.choice.component.limits
    low, high = max(min([*ends, *lows]), floor), max(ends)
    return float(low), float(ceiling if high > ceiling * (1 - TIE_TOLERANCE) else high)


def _note(draws: int, choice: str | None, outcomes: OutOfFold) -> str:
    note = (
        f"Corrected for {choice}, by {draws:,} bootstrap draws of the held-out results (BBC-CV)."
        if choice
        else f"One setting needs no correction. The interval is from {draws:,} bootstrap draws."
    )
    if outcomes.coverage < 1:
        note += (
            f" The draws used a sample of {100 * outcomes.coverage:.2g}% of the held-out rows, "
            "and their optimism and spread were scaled to the full size."
        )
    return note
