"""An honest score for the winner: bootstrap bias correction (BBC-CV, Tsamardinos et al. 2018).

Each draw takes whole units with replacement, chooses a setting on the drawn rows, and scores it on
the others. The recommended setting is scored on those same rows, and the mean gap between the two
is the optimism. In expectation that is the paper's mean; it needs far fewer draws, and leaves the
score of a sweep with one setting as it is.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from knnexp.analysis.bootstrap import Draws, resample
from knnexp.analysis.recommend import among_best, as_merit, best_setting, tolerance
from knnexp.engine.arrays import TIE_TOLERANCE, Flags, Floats, Ints
from knnexp.results.manifest import Select
from knnexp.scoring.out_of_fold import OutOfFold
from knnexp.scoring.scores import SCORES

FEWEST_UNITS = 5
MOST_DRAWS, TRIAL_DRAWS = 1000, 30
WEIGHTS_IN_ALL = 1_000_000  # draws × rows or blocks
PRUNE_ABOVE = 200_000  # settings × rows or blocks
OUT_OF_REACH = 4.5  # deviations of the gap to the best
RATES = ("accuracy", "balanced_accuracy")


@dataclass(frozen=True)
class Correction:
    corrected: float | None
    interval: tuple[float, float] | None
    like_winner: Flags
    note: str


def correct(
    results: pd.DataFrame, outcomes: OutOfFold, score: str, chosen: int, select: Select, seed: int
) -> Correction:
    """`results` has a row for each setting of `outcomes`, and `chosen` is the recommended one."""
    merits = as_merit(results["validation"], score)
    best = best_setting(results, score)
    like_winner = among_best(merits, score)
    draws = resample(outcomes, score, seed)
    if draws.units < FEWEST_UNITS:
        note = f"No corrected score: it needs {FEWEST_UNITS} independent held-out rows or groups."
        return Correction(None, None, like_winner, note)
    # On a sample, luck is larger than on all the rows by 1/√coverage.
    shrink = float(np.sqrt(outcomes.coverage))
    slack = float(np.nan_to_num(results["se"].iat[best])) / shrink if select == "one_se" else None
    kept = _in_reach(draws, merits, best, slack or 0.0, chosen)
    count = min(WEIGHTS_IN_ALL // draws.width, MOST_DRAWS)
    drawn, others = draws.merits(kept, count, others=True)
    usable = np.isfinite(drawn).all(axis=1) & np.isfinite(others).all(axis=1)
    if usable.sum() < count / 4:
        note = "No corrected score: on most resamples of these rows the score is undefined."
        return Correction(None, None, like_winner, note)
    drawn, others = drawn[usable], others[usable]

    ks = results["k"].to_numpy()[kept]
    picked = _picks(drawn, ks, score, slack)
    fresh = (others * picked).sum(axis=1) / picked.sum(axis=1)
    winner = int(np.searchsorted(kept, chosen))
    if outcomes.coverage < 1:  # the sample has a lucky winner of its own
        winner = int(_picks(draws.whole(kept), ks, score, slack).argmax())
    optimism = max(float((others[:, winner] - fresh).mean()), 0.0) * shrink
    centre = merits[chosen] - (optimism if optimism > tolerance(merits, score) else 0.0)
    ends = centre + (np.percentile(fresh, [2.5, 97.5]) - fresh.mean()) * shrink

    leads = drawn[:, [np.searchsorted(kept, best)]] - drawn
    like_winner[kept] |= merits[best] - merits[kept] <= _margins(leads) * shrink
    corrected = float(SCORES[score].sign * centre)
    interval = _interval(
        corrected, SCORES[score].sign * ends, score, draws.units / outcomes.coverage
    )
    return Correction(corrected, interval, like_winner, _note(len(drawn), len(merits), outcomes))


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
    reach = OUT_OF_REACH * leads.std(axis=0, ddof=1) + slack + tolerance(merits, draws.score)
    close = np.minimum(merits[best] - merits[defined], leads.mean(axis=0)) <= reach
    return np.union1d(defined[close], [chosen])


def _picks(merits: Floats, ks: Ints, score: str, slack: float | None) -> Flags:
    """What each draw would recommend. Equals are all picked, so that no name or order decides."""
    if slack is None:
        return among_best(merits, score)
    close = merits >= merits.max(axis=1, keepdims=True) - slack - tolerance(merits, score)
    largest = np.where(close, ks, 0).max(axis=1, keepdims=True)
    return among_best(np.where(close & (ks == largest), merits, -np.inf), score)


def _margins(leads: Floats) -> Floats:
    """How far each setting may trail the best by luck, at 95% for all of them together."""
    spread = leads.std(axis=0)
    standard = (leads - leads.mean(axis=0)) / np.where(spread > 0, spread, 1.0)
    return np.asarray(spread * np.percentile(standard.max(axis=1), 95))


def _interval(corrected: float, ends: Floats, score: str, units: float) -> tuple[float, float]:
    low, high = min(*ends, corrected), max(*ends, corrected)
    if score in RATES:
        # Resampling rows that are all right finds no doubt. The exact binomial bound does.
        low = min(low, 0.025 ** (1 / units))
    if SCORES[score].lower_is_better:
        return float(max(low, 0.0)), float(high)
    floor = {"r2": -np.inf, "mcc": -1.0, "kappa": -1.0}.get(score, 0.0)
    return float(max(low, floor)), 1.0 if high > 1 - TIE_TOLERANCE else float(high)


def _note(draws: int, settings: int, outcomes: OutOfFold) -> str:
    note = (
        f"Corrected for picking the best of {settings:,} settings, by {draws:,} bootstrap draws "
        "of the held-out results (BBC-CV)."
        if settings > 1
        else f"One setting needs no correction. The interval is from {draws:,} bootstrap draws."
    )
    if outcomes.coverage < 1:
        note += (
            f" The draws used a sample of {100 * outcomes.coverage:.2g}% of the held-out rows, "
            "and their optimism and spread were scaled to the full size."
        )
    return note
