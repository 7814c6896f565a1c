import numpy as np
import pytest

from knnexp.experiment.inspection.map_ks import panels, slider_stops
from knnexp.results.format.manifest import CurveLabels
from knnexp.results.overfitting import KCurve, diagnose
from tests.making import scorer_of

HUMP = [0.7, 0.8, 0.895, 0.9, 0.895, 0.8, 0.6, 0.5]
FALLING = [1, 0.95, 0.93, 0.92, 0.9, 0.81, 0.6, 0.5]


def curve(validation, train=np.nan, se=0.01, score="accuracy", baseline=0.5):
    validation, train, se = np.broadcast_arrays(np.array(validation, float), train, se)
    ks = np.arange(1, len(validation) + 1)
    labels = CurveLabels(scaler="none", metric="euclidean", vote="majority")
    return KCurve(labels, scorer_of(score), ks, train, validation, se, baseline)


def ends(curve):
    diagnosis = diagnose(curve)
    return diagnosis.overfits_to, diagnosis.best_k, diagnosis.underfits_from


@pytest.mark.parametrize("train", [FALLING, np.nan, 1.0], ids=["majority", "unscored", "pinned"])
def test_both_ends_of_a_hump_are_named(train):
    assert ends(curve(HUMP, train)) == (2, 4, 6)


def test_the_sentence_gives_the_evidence():
    assert diagnose(curve(HUMP, FALLING)).sentence == (
        "It overfits up to k = 2 (at k = 1, 1.000 on the training rows but 0.700 on unseen rows); "
        "accuracy is best at k = 4 (0.900); it underfits from k = 6 (reaching 0.500 at k = 8)."
    )


@pytest.mark.parametrize("unit", [1e-12, 1e6])
def test_an_error_is_read_upside_down(unit):
    errors, train = (1 - np.array(HUMP)) * unit, (1 - np.array(FALLING)) * unit
    assert ends(curve(errors, train, 0.01 * unit, "rmse", 0.5 * unit)) == (2, 4, 6)


def test_a_perfect_training_score_alone_is_not_overfitting():
    assert ends(curve([0.95, 0.945, 0.9, 0.8], [1, 0.98, 0.93, 0.82])) == (None, 1, 3)


def test_a_curve_that_still_rises_does_not_underfit():
    rising = curve([0.7, 0.8, 0.85, 0.9], [1, 0.95, 0.93, 0.92])
    assert ends(rising) == (3, 4, None)
    assert "the largest tried" in diagnose(rising).sentence


def test_wiggles_within_the_noise_are_neither():
    assert ends(curve([0.89, 0.9, 0.88, 0.89], [1, 0.95, 0.9, 0.9], se=0.03)) == (None, 2, None)


def test_a_small_k_that_is_as_bad_in_training_does_not_overfit():
    assert ends(curve([0.6, 0.9, 0.9], [0.6, 0.92, 0.92]))[0] is None


def test_noise_does_not_underfit():
    noise = curve([0.5, 0.55, 0.5, 0.5], [1, 0.75, 0.6, 0.5], se=0.035)
    assert diagnose(noise).underfits_from is None
    assert "no k clearly beats the baseline" in diagnose(noise).sentence


@pytest.mark.parametrize("values", [[0.9], [np.nan, np.nan]])
def test_too_little_of_a_curve_shows_nothing(values):
    over, _, under = ends(curve(values))
    assert (over, under) == (None, None)


def test_the_maps_are_captioned_by_the_diagnosis():
    assert panels(curve(HUMP, FALLING), 4, 99) == [(1, "overfits"), (4, "best"), (7, "underfits")]
    flat = curve([0.9, 0.899, 0.898, 0.897])
    assert panels(flat, 1, 99) == [(1, "best"), (2, "larger k"), (4, "larger k")]
    assert panels(curve([0.9]), 1, 99) == [(1, "best")]


def test_the_slider_has_every_k_of_a_short_sweep_and_few_of_a_long_one():
    assert slider_stops(np.arange(1, 15), [1, 4, 10]) == list(range(1, 15))
    stops = slider_stops(np.arange(1, 3001), [1, 77, 1234])
    assert {1, 77, 1234, 3000} <= set(stops)
    assert len(stops) <= 17


def test_a_drop_beyond_the_noise_must_also_matter():
    gentle = [0.953, 0.96, 0.957, 0.952, 0.945, 0.93, 0.8]
    train = [1, 0.98, 0.975, 0.97, 0.96, 0.94, 0.8]
    large_table = curve(gentle, train, se=0.001, baseline=0.04)
    assert ends(large_table) == (1, 2, 6)
    assert "overfits slightly at k = 1" in diagnose(large_table).sentence
