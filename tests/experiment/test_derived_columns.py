"""Dates, known subjects and free text are used, and what is learnt from them does not leak."""

import numpy as np
import pandas as pd
import pytest

import knnexp
from knnexp.data.options import TableOptions
from knnexp.data.read.loading import load_table
from knnexp.utils.words import words_of

RANDOM = np.random.default_rng(0)
TUNED = {"dataset": {"target": "y"}, "train_rows": 0}
FILLER = [f"word{letter}{other}" for letter in "abcdefgh" for other in "abcdefgh"]


def rmse(run, rows):
    return np.sqrt(np.mean((run.predict(rows)["prediction"] - rows["y"]) ** 2))


def reviews(count, telling=True):
    is_good = RANDOM.random(count) < 0.5
    mood = np.where(is_good if telling else RANDOM.random(count) < 0.5, "lovely", "awful")
    texts = [" ".join([word, *RANDOM.choice(FILLER, 6)]) for word in mood]
    labels = np.where(is_good, "good", "bad")
    return pd.DataFrame({"x": RANDOM.normal(size=count), "review": texts, "y": labels})


def test_a_daily_cycle_is_learnt_and_every_stored_form_predicts_alike(write):
    times = pd.date_range("2024-01-01", periods=700, freq="h")
    load = 20 * np.sin(times.hour * np.pi / 12) + 5 * (times.weekday > 4)
    frame = pd.DataFrame({"time": times, "y": load + RANDOM.normal(size=700)})
    frame[:600].to_csv("load.csv", index=False)
    config = TUNED | {"validation": {"method": "time", "column": "time"}}
    run = knnexp.run(config, data="load.csv", out="run")
    assert rmse(run, frame[600:]) < 2
    names = [column.name for column in run._result.datasets[0].diagnostics.importance.columns]
    assert "weekday of time" in names
    run.export("model.knnexp")
    expected = run.predict(frame[600:])["prediction"]
    for stored in ("run", "model.knnexp"):
        np.testing.assert_allclose(knnexp.load(stored).predict(frame[600:])["prediction"], expected)
    assert knnexp.run("run/config.yaml").scores.equals(run.scores)


def test_a_trend_is_followed_for_known_shops():
    day, shop = np.divmod(np.arange(900), 15)
    sales = RANDOM.normal(0, 10, 15)[shop] + day / 4 + RANDOM.normal(0, 0.5, 900)
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D")
    frame = pd.DataFrame({"date": dates, "store_id": shop + 100, "y": sales})
    run = knnexp.run(TUNED | {"validation": {"method": "time", "column": "date"}}, data=frame[:750])
    assert rmse(run, frame[750:]) < 1


@pytest.mark.parametrize(("telling", "low", "high"), [(True, 0.95, 1), (False, 0.38, 0.6)])
def test_text_beside_columns_counts_and_does_not_leak(telling, low, high, write):
    reviews(300, telling).to_csv("reviews.csv", index=False)
    run = knnexp.run(TUNED | {"votes": "majority"}, data="reviews.csv", out="run", report=False)
    assert low <= run.recommended[0].corrected <= high
    run.export("model.knnexp")
    new = reviews(40)
    for stored in ("run", "model.knnexp"):
        pd.testing.assert_frame_equal(knnexp.load(stored).predict(new), run.predict(new))


def test_a_texts_guess_does_not_depend_on_held_out_labels_or_the_order_of_rows():
    frame = reviews(200)
    train = np.arange(150)
    options = TableOptions(target="y")
    guesses = load_table(frame, options).features_for(train)
    relabelled = load_table(frame, options)
    relabelled.target[150:] = 1 - relabelled.target[150:]
    np.testing.assert_array_equal(relabelled.features_for(train), guesses)
    backwards = load_table(frame[::-1], options).features_for(199 - train)
    np.testing.assert_array_equal(backwards[::-1], guesses)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("A fine-tuned CAT", ["fine", "tuned", "cat"]),
        ("खाना की", ["खाना", "की"]),
        ("ok😍❤️", ["ok", "😍", "❤"]),
        ("猫が go", ["猫", "が", "猫が", "go"]),
    ],
)
def test_words_are_found_in_every_script(text, words):
    assert words_of(text) == words


def test_a_text_with_no_known_word_is_unfamiliar():
    run = knnexp.run({"dataset": {"target": "y", "text": "review"}, "k": 3}, data=reviews(60))
    answers = run.predict(pd.DataFrame({"review": ["zzz qqq", reviews(1)["review"][0]]}))
    assert answers["unfamiliar"][0]


@pytest.mark.parametrize("estimator", [knnexp.KNNClassifier, knnexp.KNNRegressor])
def test_the_estimators_do_the_tuned_search(estimator):
    rows = pd.DataFrame(RANDOM.normal(size=(400, 6))).add_prefix("x")
    target = rows["x0"] ** 2
    if estimator is knnexp.KNNClassifier:
        target = np.digitize(target, [0.2, 1]) * 5  # 0, 5 and 10 sort differently as text
    tuned = estimator("auto", metric="auto").fit(rows[:250], target[:250], np.arange(250) // 2)
    plain = estimator("auto").fit(rows[:250], target[:250], groups=np.arange(250) // 2)
    assert tuned.score(rows[250:], target[250:]) > plain.score(rows[250:], target[250:]) + 0.15
    if estimator is knnexp.KNNClassifier:
        assert tuned.classes_.tolist() == [0, 5, 10]
        likeliest = tuned.classes_[tuned.predict_proba(rows).argmax(axis=1)]
        np.testing.assert_array_equal(likeliest, tuned.predict(rows))


def test_a_large_table_races_its_learned_settings(monkeypatch):
    monkeypatch.setattr("knnexp.experiment.sweep.effort.RACE_ROWS", 400)
    rows = RANDOM.normal(size=(1000, 3))
    run = knnexp.run({"train_rows": 0}, data=(rows, rows[:, 0] + RANDOM.normal(0, 0.3, 1000)))
    scored_rows = run.scores.groupby("metric")["rows"].max()
    assert scored_rows["euclidean"] == 1000
    assert 390 < scored_rows["learned_axes"] <= 400
    assert len(run.predictions) == 1000
    low, high = run.recommended[0].model.interval
    assert low < 0.305 < high
