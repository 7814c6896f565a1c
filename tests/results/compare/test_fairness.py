"""A contender is judged on rows that did not choose it, and none is dropped in silence."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import knnexp

CONFIG = {
    "dataset": {"target": "y"},
    "k": "1..9",
    "metrics": ["euclidean", "manhattan"],
    "validation": {"method": "kfold", "folds": 4, "repeats": 2},
}
PLUGIN = """
import knnexp

@knnexp.hookimpl
def knnexp_metrics():
    return [knnexp.Metric("mine", per_feature=lambda a, b: abs(a - b) ** {power})]
"""


def by_the_other_folds(fold_scores, n_folds):
    """The slow, obvious way, for a score where more is better."""
    scores = []
    for fold in range(fold_scores.shape[1]):
        start = fold - fold % n_folds
        others = [other for other in range(start, start + n_folds) if other != fold]
        means = fold_scores[:, others].mean(axis=1)
        scores.append(fold_scores[np.isclose(means, means.max(), rtol=1e-10), fold].mean())
    return np.mean(scores)


@pytest.mark.parametrize(("score", "sign"), [("accuracy", 1), ("brier", -1)])
def test_each_fold_is_scored_with_the_choice_of_the_others(score, sign, blobs):
    run = knnexp.run(CONFIG | {"scores": ["accuracy", "brier"]}, data=blobs(0.4))
    (dataset,) = run._result.datasets
    table = knnexp.compare(run, by="metric", score=score).table
    for metric in ("euclidean", "manhattan"):
        fold_scores = dataset.fold_scores[score][dataset.results()["metric"] == metric]
        assert table[metric].item() == pytest.approx(
            sign * by_the_other_folds(sign * fold_scores, 4)
        )


@pytest.mark.parametrize("validation", ["kfold", "holdout"])
def test_on_noise_many_tries_bring_no_lead(validation, blobs):
    keys = {"k": "1..30", "metrics": "euclidean", "validation": validation, "train_rows": 0}
    runs = [knnexp.run(CONFIG | keys, data=blobs(0, seed), jobs=1) for seed in range(24)]
    fair = [knnexp.compare(run, by="metric").table.to_numpy().item() for run in runs]
    assert np.mean([run.recommended[0].validation for run in runs]) > 0.56
    assert np.mean(fair) == pytest.approx(0.5, abs=0.035)


def test_a_blend_is_compared_without_its_optimism(blobs):
    keys = CONFIG | {"select": "blend"}
    blend, plain = knnexp.run(keys, data=blobs(0)), knnexp.run(CONFIG, data=blobs(0))
    table = knnexp.compare(blend, plain).table
    assert table["select=blend"].item() == pytest.approx(blend.recommended[0].blend.corrected)


def test_a_test_table_decides_with_each_contenders_own_setting(blobs, write):
    test = blobs(0.7, seed=1)
    knnexp.run(CONFIG, data=blobs(0.7), test=test, out="run", report=False)
    comparison = knnexp.compare("run", by="metric")
    for metric in ("euclidean", "manhattan"):
        alone = knnexp.run(CONFIG | {"metrics": metric}, data=blobs(0.7), test=test)
        assert comparison.table[metric].item() == pytest.approx(alone.recommended[0].test)
    assert "test rows" in comparison.details.pairs[0].test


def test_two_versions_of_a_plugin_are_two_contenders(blobs, write):
    for power in (1, 0.2):
        write("mine.py", PLUGIN.format(power=power))
        keys = {"metrics": ["mine", "euclidean"], "plugins": "mine.py"}
        knnexp.run(CONFIG | keys, data=blobs(), out=f"run{power}", report=False)
    comparison = knnexp.compare("run1", "run0.2", by="metric")
    assert sorted(comparison.table.columns) == ["euclidean", "mine v1", "mine v2"]
    assert comparison.details.runs == ["mine=v1", "mine=v2"]


def test_each_level_of_a_condition_is_a_row(blobs):
    noise = {"name": "label_noise", "share": {"sweep": [0.1, 0.5]}}
    run = knnexp.run(CONFIG | {"samplers": [noise]}, data=blobs(3))
    table = knnexp.compare(run, by="metric").table
    assert table.index.str.extract(r"share=(.*)\)")[0].tolist() == ["0.1", "0.5"]
    assert (table.iloc[0] > table.iloc[1] + 0.1).all()
    assert knnexp.compare(run, by="sampler").table.shape == (1, 2)


def test_a_metric_that_a_dataset_lacks_is_named(blobs):
    metrics = ["euclidean", "manhattan", "cosine"]
    runs = []
    for number, count in enumerate([3, 3, 2]):
        keys = {"metrics": metrics[:count], "dataset": {"name": f"t{number}", "target": "y"}}
        runs.append(knnexp.run(CONFIG | keys, data=blobs(seed=number, rows=60 + 2 * number)))
    details = knnexp.compare(*runs, by="metric").details
    assert "cosine is left out of the ranks, as it has no score on t2." in details.notes


def test_runs_of_one_name_are_named_by_what_differs(blobs):
    runs = [knnexp.run(CONFIG | {"k": k}, data=blobs()) for k in (1, 3, 5)]
    comparison = knnexp.compare(*runs)
    assert comparison.details.runs == ["k=1", "k=3", "k=5"]
    assert "k=3" in comparison._repr_html_()
    assert comparison.plot().axes


def test_an_unknown_score_is_refused(blobs):
    with pytest.raises(knnexp.KnnexpError, match="No run stored the score 'mcc'"):
        knnexp.compare(knnexp.run(CONFIG, data=blobs()), by="metric", score="mcc")


def test_a_released_run_gets_the_fair_figure():
    folder = Path(__file__).parents[2] / "released" / "balanced" / "run"
    (dataset,) = knnexp.load(folder)._result.datasets
    fold_scores = dataset.fold_scores["balanced_accuracy"][
        dataset.results()["metric"] == "manhattan"
    ]
    table = knnexp.compare(folder, by="metric").table
    assert table["manhattan"].item() == pytest.approx(by_the_other_folds(fold_scores, 5))


def rare_linear(rows, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 3)), columns=[*"abc"])
    return frame.assign(
        y=np.where(2 * frame.a - 4 + random.logistic(size=rows) > 0, "rare", "usual")
    )


def test_a_classwise_score_moves_the_threshold_and_leaves_the_shares_alone():
    config = {"dataset": {"target": "y"}, "scores": "balanced_accuracy", "validation": "kfold"}
    table = rare_linear(700)
    run = knnexp.run(config | {"references": ["linear"]}, data=table)
    fresh = rare_linear(3000, seed=1)
    answers = run.predict(fresh)
    assert not run.scores["vote"].str.contains("balanced").any()
    assert answers["share_rare"].mean() == pytest.approx((table.y == "rare").mean(), abs=0.02)
    assert (answers["prediction"] == fresh.y).groupby(fresh.y).mean().mean() > 0.78
    (linear,) = run._result.datasets[0].info.reference_tests
    assert linear.lead != "ours"
    assert linear.score > 0.78


def test_with_many_classes_a_stored_run_keeps_the_classwise_costs(write):
    table = rare_linear(400)
    table.loc[table.b > 0.5, "y"] = "other"
    config = {"dataset": {"target": "y"}, "scores": "balanced_accuracy", "metrics": "euclidean"}
    run = knnexp.run(config | {"k": 25}, data=table, out="run", report=False)
    answers = knnexp.load("run", data=table).predict(rare_linear(400, seed=1))
    pd.testing.assert_frame_equal(answers, run.predict(rare_linear(400, seed=1)))
    assert (answers["share_rare"][answers["prediction"] == "rare"] < 0.3).any()


def test_the_linear_model_gets_the_terms_that_knn_gets():
    random = np.random.default_rng(0)
    labels = random.choice(["好", "差"], 80)
    texts = ["".join(random.choice([*"的一是了我不人在他有"], 8)) + label for label in labels]
    config = {"dataset": {"target": "y", "text": "text"}, "references": ["linear"]}
    frame = pd.DataFrame({"text": texts, "y": labels})
    run = knnexp.run(config | {"validation": "kfold"}, data=frame)
    assert run._result.datasets[0].info.references["linear"] > 0.8


@pytest.mark.parametrize("named", [{"metrics": "cosine"}, {"scalers": "none"}, {"votes": "rank"}])
def test_naming_one_part_makes_the_others_plain(named, blobs):
    run = knnexp.run({"dataset": {"target": "y"}} | named, data=blobs())
    plain = {"scalers": {"standard"}, "metrics": {"euclidean", "manhattan"}}
    for key, labels in (plain | {"votes": {"majority", "distance"}}).items():
        assert set(run.scores[key[:-1]]) == ({named[key]} if key in named else labels)
    assert run.recommended[0].blend is None


def test_a_single_k_gets_a_single_setting(blobs):
    assert (
        knnexp.run({"dataset": {"target": "y"}, "k": 5}, data=blobs()).recommended[0].blend is None
    )
