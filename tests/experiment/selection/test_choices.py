"""How the model is chosen, and what its corrected score allows for."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import knnexp

PLAIN = {
    "dataset": {"target": "y"},
    "metrics": "euclidean",
    "scalers": "none",
    "votes": "majority",
    "validation": {"method": "kfold", "folds": 5},
    "references": "none",
}


def run_on(frame, **keys):
    return knnexp.run(PLAIN | keys, data=frame, jobs=1)


def weights_of(blend):
    return {(member.vote, member.k): member.weight for member in blend.members}


def test_a_large_grid_is_blended_from_its_best_settings(noisy):
    frame = noisy(120, classes=False)
    far_off = knnexp.Vote("far_off", decide=lambda targets: targets.mean(axis=1) + 100)
    votes = ["majority", "distance"]
    small = run_on(frame, k="1..90", select="blend", votes=votes)
    large = run_on(frame, k="1..90", select="blend", votes=[*votes, far_off])

    assert len(large.scores.drop_duplicates(["vote", "k"])) > 256
    expected = weights_of(small.recommended[0].blend)
    assert len(expected) > 1
    assert weights_of(large.recommended[0].blend) == expected


def greedy_weights(errors, row_weights):
    """Ten times, add the setting that most lowers the weighted squared error of the mean."""
    total, picks = 0, []
    for _ in range(10):
        losses = {key: row_weights @ (total + error) ** 2 for key, error in errors.items()}
        picks.append(min(losses, key=losses.get))
        total = total + errors[picks[-1]]
    return {key: picks.count(key) / 10 for key in picks}


def test_a_blend_weighs_the_classes_equally_only_under_a_classwise_score(noisy):
    frame = noisy(200, cut=1.5)
    is_rare = (frame["y"] == "yes").to_numpy()
    votes, ks = ["majority", {"name": "majority", "balanced": True}], [5, 25]
    errors = {}
    for vote in votes:
        for k in ks:
            single = run_on(frame, k=k, votes=[vote])
            shares = single.predictions["share_yes"].to_numpy()
            errors[single.recommended[0].vote, k] = shares - is_rare
    by_row = greedy_weights(errors, np.ones(len(frame)))
    by_class = greedy_weights(errors, np.where(is_rare, 1 / is_rare.sum(), 1 / (~is_rare).sum()))
    assert by_row != by_class

    for score, expected in [("accuracy", by_row), ("balanced_accuracy", by_class)]:
        run = run_on(frame, k=ks, votes=votes, scores=score, select="blend")
        assert weights_of(run.recommended[0].blend) == pytest.approx(expected)


def recalled_share(truth, prediction, positive):
    return np.mean(prediction[truth == positive] == positive)


def missed_share(truth, prediction, positive):
    return np.mean(prediction[truth == positive] != positive)


RECALLED = knnexp.Score("recalled", recalled_share)
MISSED = knnexp.Score("missed", missed_share, higher_is_better=False)


@pytest.mark.parametrize("score", [RECALLED, MISSED], ids=["higher is better", "lower is better"])
def test_a_blend_that_trails_the_best_setting_gives_way_to_it(noisy, score):
    # On random labels, squared error favours the large k, which never names the rare class.
    frame = noisy(300).assign(y=["yes", "no", "no", "no"] * 75)
    (best,) = run_on(frame, k=[1, 60], scores=[score], select="blend").recommended
    assert weights_of(best.blend) == {("majority", 1): 1.0}
    assert best.blend.validation == pytest.approx(best.validation)
    assert best.blend.corrected == pytest.approx(best.corrected)


def test_a_blend_whose_error_is_far_below_the_best_settings_is_used(noisy):
    high = knnexp.Vote("high", decide=lambda targets: targets.mean(axis=1) + 3)
    low = knnexp.Vote("low", decide=lambda targets: targets.mean(axis=1) - 3)
    (best,) = run_on(noisy(100, classes=False), k=5, votes=[high, low], select="blend").recommended
    assert weights_of(best.blend) == {("high", 5): 0.5, ("low", 5): 0.5}
    assert best.blend.validation < best.validation - best.se


def with_growing_noise(noisy):
    """Make a table whose later periods are much harder to predict than its first ones."""
    frame = noisy(600, classes=False)
    noise = np.random.default_rng(1).choice([-1, 1], 600) * np.geomspace(1, 100, 600)
    return frame.assign(y=frame["y"] + noise)


@pytest.mark.parametrize("select", ["best", "blend"])
@pytest.mark.parametrize("method", ["time", "blocks"])
def test_the_interval_allows_for_how_much_the_periods_differ(noisy, method, select):
    frame, validation = with_growing_noise(noisy), {"method": method, "folds": 5}
    if method == "time":
        frame, validation = frame.assign(t=range(len(frame))), validation | {"column": "t"}
    run = run_on(frame, k=[10, 30], scores="mae", validation=validation, select=select)

    held_out = run.predictions
    errors = (held_out["prediction"] - held_out["actual"]).abs()
    by_fold = errors.groupby(held_out["fold"]).mean()
    # Under time folds the interval is for one more period, and not for the mean of all.
    variance = np.log(by_fold).var() * (1 + 1 / 5 if method == "time" else 1 / 5)
    half_width = stats.t.ppf(0.975, 4) * np.sqrt(variance)
    model = run.recommended[0].model
    assert model.interval[1] == pytest.approx(model.corrected * np.exp(half_width), rel=1e-4)


def test_the_interval_of_an_error_stays_above_zero(noisy):
    frame = with_growing_noise(noisy).assign(t=range(600))
    validation = {"method": "time", "column": "t"}
    (best,) = run_on(frame, k=10, scores="mae", validation=validation).recommended
    assert best.interval[1] > 2 * best.corrected
    assert best.interval[0] > 0


def test_a_tuned_threshold_is_corrected_for_even_with_one_setting(noisy):
    (best,) = run_on(noisy(150, cut=1), k=25, costs={"yes": {"no": 5}}, select="best").recommended
    assert best.threshold is not None
    assert best.corrected > best.validation + 0.01


def test_a_blend_is_resampled_by_group_and_not_by_row(noisy):
    frame = noisy(120, classes=False).assign(site=[*"pqrs"] * 30)
    validation = {"method": "group", "column": "site", "folds": 4}
    (best,) = run_on(frame, k=[1, 3, 30], validation=validation, select="blend").recommended
    assert len(best.blend.members) > 1
    assert (best.blend.corrected, best.blend.interval) == (None, None)


def checkerboard(seed, flipped_share):
    """Make classes that no straight line separates, with a share of the labels flipped."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(100, 2)), columns=["a", "b"])
    is_flipped = random.random(100) < flipped_share
    return frame.assign(y=np.where((frame["a"] * frame["b"] > 0) != is_flipped, "yes", "no"))


def against_linear(frame, folder, **keys):
    """Return the recommendation and its test against a linear model, as run.json has them."""
    knnexp.run(PLAIN | keys | {"references": "linear"}, data=frame, out=folder, report=False)
    stored = json.loads((folder / "run.json").read_bytes())
    return stored["recommended"][0], stored["datasets"][0]["reference_tests"][0]


def test_a_lead_over_another_model_counts_only_beyond_the_luck_of_choosing(tmp_path):
    frame = checkerboard(seed=12, flipped_share=0.3)
    best, linear = against_linear(frame, tmp_path / "many", k="1..40")
    assert linear["ours"] == pytest.approx(best["corrected"])
    assert linear["ours"] < best["validation"]
    assert linear["lead"] == "neither"

    # The same answers do lead when their setting was named beforehand.
    named, linear = against_linear(frame, tmp_path / "one", k=best["k"])
    assert named["validation"] == pytest.approx(best["validation"])
    assert linear["lead"] == "ours"
