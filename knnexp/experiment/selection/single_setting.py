"""Repeats the choice of the best single setting on bootstrap draws."""

import numpy as np
import pandas as pd

from knnexp.experiment.selection.bias_correction import (
    MIN_UNITS,
    MIN_USABLE_DRAWS,
    RepeatedChoice,
)
from knnexp.experiment.selection.bootstrap import DrawScorer
from knnexp.model.scoring.out_of_fold import OutOfFold
from knnexp.model.scoring.ranking import among_best, as_merit, tolerance
from knnexp.model.scoring.scorer import Scorer
from knnexp.model.scoring.uncertainty import nan_std
from knnexp.results.best_settings import best_setting
from knnexp.results.format.manifest import Select
from knnexp.utils.arrays import Floats, Ints, Mask

MIN_DRAWS = 100
MAX_DRAWS = 1000
TRIAL_DRAWS = 30
MAX_WEIGHTS = 1_000_000  # draws × rows or lots
MAX_SCORES = 3_000_000  # draws × settings
MAX_UNPRUNED = 200_000  # settings × rows or lots
OUT_OF_REACH_DEVIATIONS = 4.5  # of the gap to the best


def repeat_single_choice(
    results: pd.DataFrame,
    outcomes: OutOfFold,
    scorer: Scorer,
    chosen: int,
    select: Select,
    seed: int,
) -> tuple[RepeatedChoice, Mask]:
    """Choose a setting again on each draw, and mark those that cannot be told from the best.

    `results` has a row for each setting of `outcomes`, and `chosen` is the recommended one.
    """
    merits = as_merit(results["validation"], scorer)
    best = best_setting(results, scorer)
    like_winner = among_best(merits)
    description = f"picking the best of {len(merits):,} settings" if len(merits) > 1 else None
    draws = DrawScorer(outcomes, scorer, seed)
    shrinkage = float(np.sqrt(outcomes.coverage))
    slack = None
    if select == "one_se":
        slack = float(np.nan_to_num(results["se"].iat[best])) / shrinkage
    candidates = np.union1d(_settings_in_reach(draws, merits, best, slack or 0.0), [chosen])
    affordable_draws = max(MAX_SCORES // len(candidates), MIN_DRAWS)
    n_draws = min(MAX_WEIGHTS // draws.weights_per_draw, affordable_draws, MAX_DRAWS)
    lot_counts = draws.bootstrap.draw(n_draws)
    both_sides = np.concatenate([lot_counts, lot_counts == 0])
    on_drawn, on_left = np.split(draws.merits(candidates, both_sides), 2)
    is_usable = np.isfinite(on_drawn).all(axis=1) & np.isfinite(on_left).all(axis=1)

    ks = results["k"].to_numpy()[candidates]
    winner = int(np.searchsorted(candidates, chosen))
    if outcomes.coverage < 1:  # the sample has a lucky winner of its own
        winner = int(_picks(draws.merits_on_all_rows(candidates), ks, slack).argmax())
    repeated_merits = np.full(n_draws, np.nan)
    if is_usable.mean() >= MIN_USABLE_DRAWS and draws.bootstrap.n_units >= MIN_UNITS:
        on_drawn = on_drawn[is_usable]
        picks = _picks(on_drawn, ks, slack)
        repeated_merits[is_usable] = (on_left[is_usable] * picks).sum(axis=1) / picks.sum(axis=1)
        leads = on_drawn[:, [np.searchsorted(candidates, best)]] - on_drawn
        gaps_to_best = merits[best] - merits[candidates]
        like_winner[candidates] |= gaps_to_best <= _lucky_margins(leads) * shrinkage
    return RepeatedChoice(on_left[:, winner], repeated_merits, description), like_winner


def _settings_in_reach(draws: DrawScorer, merits: Floats, best: int, slack: float) -> Ints:
    """Find the settings that might win a draw. On a big job a few trial draws rule out the rest."""
    defined = np.flatnonzero(np.isfinite(merits))
    if len(defined) * draws.weights_per_draw <= MAX_UNPRUNED:
        return defined
    trial_merits = draws.merits(defined, draws.bootstrap.draw(TRIAL_DRAWS))
    trial_merits = trial_merits[np.isfinite(trial_merits).all(axis=1)]
    if len(trial_merits) < TRIAL_DRAWS / 2:
        return defined
    leads = trial_merits[:, [np.searchsorted(defined, best)]] - trial_merits
    reach = OUT_OF_REACH_DEVIATIONS * nan_std(leads) + slack + tolerance(merits)
    gaps_to_best = np.minimum(merits[best] - merits[defined], leads.mean(axis=0))
    return np.asarray(defined[gaps_to_best <= reach])


def _picks(merits: Floats, ks: Ints, slack: float | None) -> Mask:
    """Mark what each draw would recommend. All equals are marked, so that no order decides.

    With a `slack`, that is the best setting at the largest k that comes so close to the best.
    """
    if slack is None:
        return among_best(merits)
    is_close = merits >= merits.max(axis=1, keepdims=True) - slack - tolerance(merits)
    largest_k = np.where(is_close, ks, 0).max(axis=1, keepdims=True)
    return among_best(np.where(is_close & (ks == largest_k), merits, -np.inf))


def _lucky_margins(leads: Floats) -> Floats:
    """Find how far each setting may trail the best by luck, at 95% for all of them together."""
    spread = nan_std(leads)
    standardised = (leads - leads.mean(axis=0)) / np.where(spread > 0, spread, 1.0)
    return np.asarray(spread * np.percentile(standardised.max(axis=1), 95))
