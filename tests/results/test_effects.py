import pytest

from knnexp.results.effects import choice_effects


@pytest.mark.parametrize(("score", "best"), [("accuracy", "max"), ("brier", "min")])
def test_a_choice_matters_by_what_its_worst_value_loses(score, best, sweep, blobs):
    (dataset,) = sweep(blobs(2), metrics=["hamming", "euclidean"], scores=[score]).datasets
    metric, k = choice_effects(dataset)
    tuned = dataset.results().groupby("metric")["validation"].agg(best)
    assert metric.levels == [("euclidean", tuned["euclidean"]), ("hamming", tuned["hamming"])]
    assert metric.spread == pytest.approx(abs(tuned["euclidean"] - tuned["hamming"]))
    assert (k.choice, len(k.levels)) == ("k", 3)
