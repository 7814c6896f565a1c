import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import knnexp
from knnexp.results.format.diagnostics import TIED
from knnexp.results.overfitting import diagnose, lesson_curve

PLAIN = {"metrics": ["euclidean"], "scalers": ["none"], "votes": ["majority"]}
KFOLD = {"method": "kfold", "folds": 5}


def recorded(frame, test=None, report=True, **keys):
    config = {"dataset": {"target": "y"}, "k": 3, "validation": KFOLD, **PLAIN, **keys}
    return knnexp.run(config, data=frame, test=test, report=report, jobs=1)._result.datasets[0]


def table(rows=150, columns=4, classes=2, signal=4.0, seed=0):
    """Only the last column tells the classes apart."""
    labels = np.arange(rows) % classes
    features = np.random.default_rng(seed).normal(size=(rows, columns))
    features[:, -1] += signal * labels
    return pd.DataFrame(features).add_prefix("x").assign(y=[f"c{label:02}" for label in labels])


def centres(maps):
    x, y = (np.linspace(*ends, 2 * maps.side + 1)[1::2] for ends in (maps.x_range, maps.y_range))
    return np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)


@pytest.fixture(scope="module")
def foods():
    tomato = {"nombre": "tomate", "dulzura": 6, "crujiente": 4}
    config = {"dataset": "foods", "k": "1..14", "predict": [tomato], **PLAIN}
    return knnexp.run(config, report=True)._result.datasets[0]


def test_the_foods_tutorial(foods):
    assert (foods.recommended.k, foods.recommended.validation) == (4, 1)
    assert diagnose(lesson_curve(foods)).underfits_from == 6
    (tomato,) = foods.info.predictions
    assert (tomato.name, tomato.value, tomato.tied) == ("tomate", "fruta", False)
    assert tomato.shares == pytest.approx({"fruta": 0.5, "proteina": 0.375, "vegetal": 0.125})
    assert (tomato.neighbours[0].name, tomato.neighbours[0].share) == ("naranja", 0.25)


def test_the_foods_map_names_the_tomatos_neighbours(foods):
    maps = foods.diagnostics.maps
    (tomato,) = maps.asked
    assert (tomato.x, tomato.y, maps.projected) == (6, 4, False)
    near = {maps.names[point] for point in tomato.neighbours[4]}
    assert near == {"naranja", "uva", "nuez", "ejote", "pescado"}
    assert [caption for _, caption in maps.panels] == ["overfits", "best", "underfits"]
    assert (maps.grid(2) == TIED).any()


def test_the_lesson_curve_is_that_of_the_recommended_setting():
    dataset = recorded(table().assign(y=lambda t: t["x0"]), votes=["distance", "majority"], k=20)
    assert (dataset.recommended.vote, lesson_curve(dataset).labels.vote) == ("distance", "distance")


def test_a_map_of_two_columns_is_the_models_own_answer():
    frame = table(columns=2, signal=1)
    maps = recorded(frame, k=[1, 15]).diagnostics.maps
    for k in (1, 15):
        model = KNeighborsClassifier(k).fit(frame[["x0", "x1"]].to_numpy(), frame["y"] == "c01")
        assert (maps.grid(k).ravel() == model.predict(centres(maps))).all()


def test_a_projection_of_a_flat_table_keeps_its_distances_and_says_what_it_is():
    flat = table(columns=2)
    frame = flat.assign(x2=flat["x0"] + flat["x1"])
    maps = recorded(frame).diagnostics.maps
    real, drawn = frame.drop(columns="y").to_numpy(), np.column_stack([maps.x, maps.y])
    ratios = np.linalg.norm(real[1:] - real[0], axis=1) / np.linalg.norm(
        drawn[1:] - drawn[0], axis=1
    )
    assert ratios == pytest.approx(ratios[0])
    assert maps.projected
    assert "100%" in maps.note
    assert "not the real model's answer" in maps.note


def test_the_confusion_matrix_is_scikit_learns():
    frame = table(classes=3, signal=1)
    confusion = recorded(frame, k=1).diagnostics.confusion
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    said = cross_val_predict(KNeighborsClassifier(1), frame.drop(columns="y"), frame["y"], cv=folds)
    assert confusion.counts == confusion_matrix(frame["y"], said).tolist()
    ours = [(c.precision, c.recall, c.f1, c.rows) for c in confusion.classes]
    assert np.transpose(ours) == pytest.approx(
        np.array(precision_recall_fscore_support(frame["y"], said, average=None))
    )


def test_a_tied_vote_is_split_among_all_its_classes():
    frame = pd.DataFrame({"x": [0, 0.1, 0.25, 10, 10.1, 10.25], "y": list("abcabc")})
    found = recorded(frame, k=2, validation="loo").diagnostics
    assert found.confusion.counts == [[0, 1, 1], [1, 0, 1], [1, 1, 0]]
    assert (found.tied_votes.tied, found.tied_votes.rows) == (6, 6)


def test_many_classes_share_a_last_row():
    confusion = recorded(table(rows=400, classes=40), k=1).diagnostics.confusion
    assert (len(confusion.labels), confusion.labels[-1]) == (31, "(10 other classes)")
    assert (np.sum(confusion.counts), len(confusion.classes)) == (400, 40)


def test_wrong_labels_are_the_most_contradicted():
    frame = table(signal=9).assign(id=lambda t: [f"row{row}" for row in t.index])
    frame.loc[[10, 20], "y"] = "c01"
    found = recorded(frame, dataset={"target": "y", "id": "id"}, k=1).diagnostics.contradictions
    assert {(row.name, row.actual, row.predicted) for row in found.rows[:2]} == {
        ("row10", "c01", "c00"),
        ("row20", "c01", "c00"),
    }


@pytest.mark.parametrize("score", ["accuracy", "macro_f1", "roc_auc", "brier"])
@pytest.mark.parametrize("validation", [KFOLD, "loo"])
def test_the_column_that_tells_the_classes_apart_matters_most(score, validation):
    first, *rest = recorded(
        table(), scores=[score], validation=validation
    ).diagnostics.importance.columns
    assert first.name == "x3"
    assert first.loss > 0.3
    assert all(abs(column.loss) < 0.05 for column in rest)


def test_a_wide_table_has_its_most_promising_columns_tried():
    found = recorded(table(rows=100, columns=600, signal=12)).diagnostics.importance
    assert found.columns[0].name == "x599"
    assert "Of the 600 columns" in found.note


def test_regression_gets_residuals_and_a_map_of_values():
    frame = table(columns=2).assign(y=lambda t: 3 * t["x0"] + t["x1"] ** 2 / 9)
    found, features = recorded(frame).diagnostics, frame[["x0", "x1"]].to_numpy()
    model, folds = KNeighborsRegressor(3), KFold(5, shuffle=True, random_state=0)
    expected = dict(
        zip(frame["y"], cross_val_predict(model, features, frame["y"], cv=folds), strict=True)
    )
    assert found.residuals.predicted == pytest.approx([expected[y] for y in found.residuals.actual])
    assert (found.confusion, found.importance.columns[0].name) == (None, "x0")
    values = model.fit(features, frame["y"]).predict(centres(found.maps))
    assert found.maps.grid(3).ravel() == pytest.approx(values, abs=np.ptp(frame["y"]) / 255)


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"x": [0, 1, 5], "y": list("aab")}),
        pd.DataFrame({"x": list("ppqqrr"), "y": list("aabbab")}),
        pd.DataFrame({"x": [1, None, 3, None], "z": [None, 2, None, 4], "y": list("abab")}),
        pd.DataFrame({"x": [1, 2, 3, 4], "z": [1e200, 2e200, 0, 3e200], "y": [0.5, 1.5, 2.5, 9.5]}),
    ],
    ids=["three rows", "categories", "no whole row", "huge"],
)
def test_odd_little_tables_get_their_extras(frame):
    found = recorded(frame, k=[1, 2], validation="loo").diagnostics
    assert found.skipped == []
    assert np.isfinite(found.maps.grid(1)).all()


def test_a_plugin_that_fails_on_invented_rows_costs_the_run_nothing(tmp_path):
    (tmp_path / "picky.py").write_text(
        "import knnexp\n"
        "def picky(a, b):\n"
        "    return abs(a[0] - b[0]) if a[0] == a[1] else -1.0\n"
        "@knnexp.hookimpl\n"
        "def knnexp_metrics():\n"
        "    return [knnexp.Metric('picky', distance=picky)]\n"
    )
    frame = table(columns=1).assign(twin=lambda t: t["x0"])
    found = recorded(frame, metrics=["picky"], plugins=[str(tmp_path)]).diagnostics
    assert found.maps.projected
    assert found.importance is None
    assert "picky" in found.skipped[0]


def test_a_test_table_is_scored_once_or_is_the_validation():
    frame, test = table(signal=1), table(rows=50, signal=1, seed=1)
    model = KNeighborsClassifier(3).fit(frame.drop(columns="y"), frame["y"])
    expected = model.score(test.drop(columns="y"), test["y"])
    assert recorded(frame, test).recommended.test == pytest.approx(expected)
    validated = recorded(frame, test, validation="test")
    assert validated.recommended.validation == pytest.approx(expected)
    assert (len(validated.diagnostics.maps.x), validated.info.test_rows) == (150, 50)


def test_what_accuracy_hides_is_said():
    frame = table(signal=0).assign(y=["rare"] * 15 + ["usual"] * 135)
    (notice,) = [n for n in recorded(frame, k=25).info.notices if "Accuracy hides" in n.text]
    assert "'usual' already scores 0.900" in notice.text
    assert "0% of the rows of 'rare'" in notice.text
    assert notice.warning
    chosen_fairly = recorded(frame, k=25, scores=["balanced_accuracy"])
    assert not [n for n in chosen_fairly.info.notices if "Accuracy hides" in n.text]


def test_the_extras_repeat_exactly_and_can_be_skipped():
    frame = table(rows=1500, signal=1)
    first, second, bare = (recorded(frame, report=report) for report in (True, True, False))
    assert first.diagnostics == second.diagnostics
    assert "sample" in first.diagnostics.maps.note
    assert (bare.diagnostics, bare.recommended) == (None, first.recommended)
