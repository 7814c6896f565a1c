from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from knnexp.experiment.selection import bootstrap as resampling
from knnexp.experiment.selection import single_setting
from knnexp.experiment.selection.bias_correction import correct
from knnexp.model.scoring.out_of_fold import OutOfFold
from knnexp.results.best_settings import recommend
from tests.making import scorer_of


def outcomes_of(right, units=None):
    entries = np.arange(right.shape[1])
    truth, value = entries % 2, right.astype(float)
    units = entries if units is None else units
    return OutOfFold(
        entries, units, 0 * entries, truth, 2, value, np.tile(1 - truth, (len(right), 1))
    )


def coins(chances, rows, seed=0):
    """Settings that are each right on a row with the given chance, independently."""
    return np.random.default_rng(seed).random((len(chances), rows)) < np.array(chances)[:, None]


def corrected(outcomes, score="accuracy", select="best", scored=None):
    scored, score = scored or outcomes, scorer_of(score, outcomes.classes)
    validation = scored.score(score, np.ones((1, len(scored.rows))))[0]
    results = pd.DataFrame(
        {"scaler": "s", "metric": "m", "vote": "v", "sampler": "none", "validation": validation}
    )
    results = results.assign(k=results.index + 1, se=0.03)
    chosen = recommend(results, score, select)
    choice, alike = single_setting.repeat_single_choice(results, outcomes, score, chosen, select, 0)
    found = correct(validation[chosen], choice, outcomes, score)
    return SimpleNamespace(**vars(found), like_winner=alike)


def textbook(right, draws=4000):
    random, rows, scores = np.random.default_rng(1), right.shape[1], []
    for _ in range(draws):
        drawn = random.integers(rows, size=rows)
        inside = right[:, drawn].mean(axis=1)
        best = random.choice(np.flatnonzero(inside == inside.max()))
        scores.append(np.delete(right[best], drawn).mean())
    return np.mean(scores), np.percentile(scores, [2.5, 97.5])


def test_it_is_the_textbook_bootstrap():
    right = coins(np.linspace(0.6, 0.7, 40), 150)
    found, (mean, interval) = corrected(outcomes_of(right)), textbook(right)
    assert found.corrected == pytest.approx(mean, abs=0.006)
    assert found.interval == pytest.approx(interval, abs=0.02)
    assert found.corrected < right.mean(axis=1).max() - 0.03


def test_the_luckiest_of_many_coins_comes_back_to_chance():
    found = [corrected(outcomes_of(coins([0.5] * 100, 100, seed))) for seed in range(40)]
    assert np.mean([one.corrected for one in found]) == pytest.approx(0.5, abs=0.02)
    assert np.mean([one.like_winner.mean() for one in found]) > 0.8


@pytest.mark.parametrize("score", ["accuracy", "macro_f1", "mcc"])
def test_one_setting_keeps_its_score(score):
    outcomes = outcomes_of(coins([0.8], 60))
    found = corrected(outcomes, score)
    assert found.corrected == outcomes.score(scorer_of(score), np.ones((1, 60)))[0, 0]
    assert found.interval[0] < found.corrected < found.interval[1]


def test_an_error_is_corrected_upwards():
    random, entries = np.random.default_rng(0), np.arange(80)
    truth = random.normal(size=80)
    outcomes = OutOfFold(
        entries, entries, 0 * entries, truth, 0, truth + random.normal(size=(50, 80))
    )
    found = corrected(outcomes, "rmse")
    assert found.corrected > outcomes.score(scorer_of("rmse", 0), np.ones((1, 80))).min() + 0.05
    assert found.interval[0] < 1 < found.interval[1]


def test_copies_of_a_row_are_no_more_evidence():
    right = coins([0.7] * 10, 60)
    once = corrected(outcomes_of(right))
    copied = corrected(outcomes_of(right.repeat(5, axis=1), np.arange(60).repeat(5)))
    assert copied.interval == pytest.approx(once.interval)


def test_a_few_perfect_rows_leave_doubt():
    found = corrected(outcomes_of(coins([1.0], 15)))
    assert found.interval == pytest.approx((0.782, 1), abs=0.001)  # Clopper and Pearson


def test_too_few_groups_give_no_corrected_score():
    found = corrected(outcomes_of(coins([0.7, 0.6], 60), np.arange(60) % 3))
    assert (found.corrected, found.interval) == (None, None)
    assert "groups" in found.note


def test_only_close_settings_are_like_the_winner():
    found = corrected(outcomes_of(coins([0.5, 0.9, 0.9, 0.6], 300)))
    assert found.like_winner.tolist() == [False, True, True, False]


def test_one_se_is_corrected_as_the_rule_that_it_is():
    right = coins([0.9, 0.89, 0.5], 2000)
    found = corrected(outcomes_of(right), select="one_se")
    assert found.corrected == pytest.approx(right[1].mean(), abs=0.002)


def test_pruning_changes_nothing_that_matters(monkeypatch):
    outcomes = outcomes_of(coins(np.linspace(0.5, 0.8, 150), 1500))
    pruned = corrected(outcomes)
    monkeypatch.setattr(single_setting, "MAX_UNPRUNED", np.inf)
    whole = corrected(outcomes)
    assert pruned.corrected == pytest.approx(whole.corrected, abs=0.002)
    assert (pruned.like_winner != whole.like_winner).sum() <= 5


def test_a_sample_is_scaled_to_the_full_size():
    errors, widths = [], []
    for seed in range(6):
        right = coins([0.5] * 50, 4000, seed)
        sample = replace(outcomes_of(right[:, :400]), coverage=0.1)
        found = corrected(sample, scored=outcomes_of(right))
        errors.append(found.corrected - 0.5)
        widths.append(np.ptp(found.interval) / np.ptp(corrected(outcomes_of(right)).interval))
    assert abs(np.mean(errors)) < 0.008
    assert np.mean(widths) == pytest.approx(1, abs=0.15)
    assert "10% of the rows" in found.note


@pytest.mark.parametrize(
    "score", ["accuracy", "balanced_accuracy", "macro_f1", "mcc", "rmse", "r2"]
)
def test_the_shortcut_for_many_rows_agrees_with_whole_draws(score, monkeypatch):
    outcomes = outcomes_of(coins([0.7] * 20, 3000))
    if score in ("rmse", "r2"):
        outcomes = replace(outcomes, classes=0, value=outcomes.truth + (1 - outcomes.value) / 2)
    quick = corrected(outcomes, score)
    monkeypatch.setattr(resampling, "MAX_ROWS_SCORED_IN_FULL", np.inf)
    whole = corrected(outcomes, score)
    width = np.ptp(whole.interval)
    assert quick.corrected == pytest.approx(whole.corrected, abs=0.1 * width)
    assert np.ptp(quick.interval) == pytest.approx(width, rel=0.2)
