import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

from knnexp.messages import KnnexpError
from knnexp.report.figures.drawing import rendered
from knnexp.report.figures.pictures import curves_figure
from tests.report.records import AWKWARD, dataset, flat, record, untrained

pytestmark = pytest.mark.filterwarnings("error")


def line(axes, label):
    (found,) = [each for each in axes.lines if each.get_label() == label]
    return found


def zones(axes):
    """The ends of each pale band that spans the whole height."""
    bands = [each.get_paths()[0].vertices for each in axes.collections if each.get_alpha() < 0.1]
    return {(round(own[:, 0].min(), 6), round(own[:, 0].max(), 6)) for own in bands}


def stars(axes):
    return [tuple(each.get_xydata()[0]) for each in axes.lines if each.get_marker() == "*"]


def test_each_metric_has_a_panel_with_its_own_scores_on_one_axis(foods, legible):
    figure = curves_figure(foods)
    texts = legible(figure)
    by_metric = foods.dataset().results().groupby("metric", sort=False)
    for axes, (metric, rows) in zip(figure.axes, by_metric, strict=True):
        assert metric in texts
        assert np.array_equal(line(axes, "validation").get_xydata(), rows[["k", "validation"]])
        assert np.array_equal(line(axes, "training").get_ydata(), rows["train"])
    assert len({axes.get_ylim() for axes in figure.axes}) == 1
    assert [stars(axes) for axes in figure.axes] == [[(4, 1)], [], []]
    assert texts.count("no better than guessing") == 1
    assert {"√n", "1.000 at k = 4", "baseline 0.333", "underfitting"} <= set(texts)


@pytest.mark.parametrize("score", ["accuracy", "rmse"])
def test_the_zones_cover_the_k_that_overfit_and_underfit(score, legible):
    figure = curves_figure(record(dataset(score=score)))
    assert {"overfitting", "underfitting"} <= set(legible(figure))
    (axes,) = figure.axes
    assert zones(axes) == {(0.6, 4.5), (5.5, 11.4)}
    assert ("lower is better" in axes.get_ylabel()) == (score == "rmse")


def test_a_flat_curve_has_neither_label(legible):
    texts = legible(curves_figure(record(dataset(shape=flat))))
    assert not {"overfitting", "underfitting"} & set(texts)


def test_with_no_training_curve_the_legend_promises_none(legible):
    texts = legible(curves_figure(record(dataset(shape=untrained))))
    assert not [text for text in texts if text.startswith(("training", "gap"))]


def test_a_far_baseline_is_given_in_words_and_does_not_flatten_the_curves(legible):
    figure = curves_figure(record(dataset(baseline=-3)))
    assert "-3.000, off the scale" in " ".join(legible(figure))
    assert figure.axes[0].get_ylim()[0] > 0.4


@pytest.mark.parametrize("score", ["accuracy", "brier"])
def test_a_collapse_at_large_k_does_not_hide_the_overfitting(score, legible):
    def cliff(ks):
        return np.array([1, *[0.995] * 8, 0.8, 0.5]), np.array([0.98, *[0.99] * 8, 0.8, 0.5])

    figure = curves_figure(record(dataset(shape=cliff, score=score)))
    assert "baseline 0.500" in legible(figure)
    (axes,) = figure.axes
    first = [line(axes, label).get_xydata()[0] for label in ("training", "validation")]
    assert np.ptp(axes.transData.transform(first)[:, 1]) > 0.1 * axes.bbox.height
    assert "stretched" in axes.get_ylabel()


def test_the_recommended_curve_is_drawn_with_its_star():
    (axes,) = curves_figure(record(dataset(votes=["distance", "majority"]))).axes
    assert max(line(axes, "validation").get_ydata()) == pytest.approx(0.9)
    assert stars(axes) == [(5, 0.9)]


@pytest.mark.parametrize(("k", "expected"), [(8, {(0.6, 4.5), (8.5, 11.4)}), (1, {(5.5, 11.4)})])
def test_no_zone_holds_the_star_and_the_picture_says_so(k, expected, legible):
    toy = dataset(votes=["distance", "majority"])
    toy.recommended.k = k
    figure = curves_figure(record(toy))
    said = " ".join(legible(figure)).replace("\xa0", " ")
    assert f"the k to use: {k}" in said
    (axes,) = figure.axes
    assert zones(axes) == expected


def test_a_scaler_within_the_band_is_not_drawn(legible):
    texts = legible(curves_figure(record(dataset(scalers=[f"s{n}" for n in range(15)]))))
    assert "validation with s1 scaling" not in texts
    assert "validation with s2 scaling" in texts


def test_no_scaling_is_kept_among_many_scalers(legible):
    texts = legible(curves_figure(record(dataset(scalers=[*"abcdefg", "none"]))))
    assert "validation with no scaling" in texts


@pytest.mark.parametrize(
    "shape",
    [
        {"ks": [1, 3, 5]},
        {"ks": [7], "metrics": ["a", "b", "c"], "scalers": ["none", "standard"]},
        {"ks": [1, 2, 29]},
        {"ks": range(1, 3001)},
        {"ks": [1, 10, 1000, 800_000]},
        {"ks": range(100_000, 900_000, 50_000), "metrics": [*"abcd"]},
    ],
    ids=["three", "one k", "uneven", "3000 k", "huge log", "huge linear"],
)
def test_every_setting_is_drawn_legibly(shape, legible):
    figure = curves_figure(record(dataset(**shape)))
    legible(figure)
    assert list(line(figure.axes[0], "validation").get_xdata()) == list(shape["ks"])


def test_of_many_metrics_the_best_are_shown_and_the_rest_counted(legible):
    metrics = [f"minkowski(p={p})" for p in range(1, 101)]
    figure = curves_figure(record(dataset(ks=range(1, 31), metrics=metrics)))
    texts = legible(figure)
    assert [text for text in texts if text in metrics] == metrics[:12]
    assert "best 12 of 100 metrics" in " ".join(texts)


def test_several_datasets_are_stacked_or_picked_by_name(legible):
    both = record(dataset("first", metrics=["a", "b"]), dataset("second", score="rmse"))
    assert len(curves_figure(both).axes) == 3
    legible(curves_figure(both))
    assert legible(curves_figure(both, "second")).count("second: RMSE as k grows") == 1
    with pytest.raises(KnnexpError, match="Did you mean 'second'"):
        curves_figure(both, "secnd")
    with pytest.raises(KnnexpError, match="no score 'mae'"):
        curves_figure(both, score="mae")


def test_names_stay_text(legible):
    figure = curves_figure(record(dataset("$x$ " + "W" * 500, metrics=AWKWARD, scalers=AWKWARD)))
    legible(figure)
    drawn = set(ElementTree.fromstring(rendered(figure, "svg")).itertext())
    assert set(AWKWARD[:8]) <= drawn
    assert not any("\x1b" in text or "\u202e" in text for text in drawn)
    assert drawn & {"日本語", r"\u65e5\u672c\u8a9e"}


def test_the_users_style_is_neither_used_nor_changed():
    run = record(dataset())
    expected = rendered(curves_figure(run), "svg")
    style = {
        "axes.facecolor": "black",
        "font.size": 30,
        "text.usetex": True,
        "savefig.bbox": "tight",
    }
    with matplotlib.rc_context(style):
        before = dict(dict.items(matplotlib.rcParams))
        assert rendered(curves_figure(run), "svg") == expected
        assert dict(dict.items(matplotlib.rcParams)) == before


def test_drawing_imports_no_pyplot_and_chooses_no_backend(repository):
    code = """
import sys, matplotlib
from knnexp.report.html.page import notebook_html
from tests.report.records import dataset, record
backend = dict.get(matplotlib.rcParams, "backend")
notebook_html(record(dataset()))
assert dict.get(matplotlib.rcParams, "backend") is backend
print([name for name in ("matplotlib.pyplot", "sklearn", "scipy.stats") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=repository).strip() == b"[]"
