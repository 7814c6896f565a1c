from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist, pdist
from sklearn import preprocessing
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

from knnexp import KnnexpError, Scaler, Training
from knnexp.data.content_order import content_order
from knnexp.plugins.builtin import PROVIDER, load_registry
from knnexp.plugins.builtin import principal_axes as axes
from knnexp.plugins.builtin.scalers import supervised as learned
from knnexp.plugins.builtin.scalers.nca import LABEL_NOISE, pick_loss

FITTED = [c.name for c in PROVIDER.components() if isinstance(c, Scaler) and c.fit]
LEARNED = ["relevance", "within_class", "nca"]


def training(rows, target=None, classes=3):
    rows = np.array(rows, dtype=float)
    target = np.arange(len(rows)) % classes if target is None else target
    return Training(rows, target, classes, np.zeros(rows.shape[1], bool), np.ones(rows.shape[1]))


def scale(spec, train, rows=None):
    scaler = load_registry().choose(Scaler, spec)
    rows = train.rows if rows is None else np.array(rows, dtype=float)
    return scaler.call(scaler.component.transform, rows, **scaler.fit(train))


def labelled(count=90, width=4, seed=0):
    """Whole numbers, so with ties. Only the first column tells of the class."""
    random = np.random.default_rng(seed)
    target = random.integers(0, 3, count)
    rows = random.gamma(4, size=(count, width))
    rows[:, 0] += 6 * target
    return training((rows * np.arange(2, width + 2)).round(), target)


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("none", preprocessing.FunctionTransformer()),
        ("standard", preprocessing.StandardScaler()),
        ("minmax", preprocessing.MinMaxScaler()),
        ("maxabs", preprocessing.MaxAbsScaler()),
        ("robust", preprocessing.RobustScaler()),
        ("unit", preprocessing.Normalizer()),
    ],
)
def test_equals_scikit_learn(name, reference):
    train, new = training(labelled().rows - 20), 2 * labelled(seed=1).rows - 40
    assert scale(name, train, new) == pytest.approx(reference.fit(train.rows).transform(new))


@pytest.mark.parametrize("count", [65, 2500])
def test_quantile_is_close_to_scikit_learn(count):
    random = np.random.default_rng(0)
    rows = random.normal(size=(count, 3))
    new = np.vstack([rows, 3 * rows])
    reference = preprocessing.QuantileTransformer(n_quantiles=min(count, 1000)).fit(rows)
    scaled = scale("quantile", training(rows), new)
    # Its releases differ, by up to one step, in how they place the quantiles.
    assert scaled == pytest.approx(reference.transform(new), abs=1 / reference.n_quantiles)
    levels = np.linspace(0, 1, reference.n_quantiles)
    expected = np.interp(new[:, 0], np.quantile(rows[:, 0], levels), levels)
    assert scaled[:, 0] == pytest.approx(expected)


def test_a_shared_value_takes_the_middle_of_its_quantiles():
    scaled = scale("quantile", training([[0], [2], [2], [2], [4]]), [[-1], [1], [2], [3], [9]])
    assert scaled.ravel().tolist() == [0, 0.125, 0.5, 0.875, 1]


@pytest.mark.parametrize("width", [6, 120])
@pytest.mark.parametrize(("components", "whiten"), [(3, False), (0.8, True)])
def test_pca_equals_scikit_learn_up_to_sign(width, components, whiten):
    train, new = labelled(width=width), labelled(width=width, seed=1).rows
    reference = make_pipeline(preprocessing.StandardScaler(), PCA(components, whiten=whiten))
    scaled = scale({"name": "pca", "components": components, "whiten": whiten}, train, new)
    assert abs(scaled) == pytest.approx(abs(reference.fit(train.rows).transform(new)))


def test_robust_keeps_a_mostly_constant_column_and_ignores_a_wild_value():
    rows = np.array([[0, 1], [0, 2], [0, 3], [0, 4], [5, -1e200]])
    assert scale("robust", training(rows))[:4, 1].tolist() == [-0.5, 0, 0.5, 1]
    assert scale("robust", training(rows))[:, 0] == pytest.approx([0, 0, 0, 0, 2.5])


@pytest.mark.parametrize("name", FITTED)
def test_a_column_that_is_constant_up_to_rounding_adds_nothing(name):
    train = labelled()
    constant = np.where(train.target == 0, 0.1 + 0.2, 0.3)
    wider = training(np.column_stack([train.rows, constant]), train.target)
    new = np.column_stack([train.rows, np.arange(90) * 1e6])
    assert pdist(scale(name, wider, new)) == pytest.approx(pdist(scale(name, train)))


@pytest.mark.parametrize("name", FITTED)
@pytest.mark.parametrize("rows", [[[1, 2]], [[1, 2], [1, 2], [1, 2]]])
def test_rows_that_never_vary_all_go_to_one_point(name, rows):
    assert pdist(scale(name, training(rows), [[1, 2], [5, -7]])).tolist() == [0]


@pytest.mark.parametrize("name", FITTED)
@pytest.mark.parametrize("factor", [2.0**1015, 2.0**-1000])
def test_magnitude_does_not_matter(name, factor):
    train = labelled()
    assert scale(name, replace(train, rows=train.rows * factor)) == pytest.approx(
        scale(name, train)
    )


@pytest.mark.parametrize("name", sorted(set(FITTED) - {"maxabs"}))
def test_a_huge_offset_does_not_matter(name):
    train = labelled()
    moved = scale(name, replace(train, rows=train.rows + 1e15))
    assert pdist(moved) == pytest.approx(pdist(scale(name, train)), rel=1e-6)


@pytest.mark.parametrize("spec", [*FITTED, "nca(rows=40)"])
@pytest.mark.parametrize("wide", [False, True])
def test_order_and_class_names_do_not_matter(spec, wide, monkeypatch):
    if wide:
        monkeypatch.setattr(axes, "MAX_EIGENPROBLEM_SIZE", 20)
        monkeypatch.setattr(learned, "MAX_AXES", 8)
    train, random = labelled(width=30 if wide else 5), np.random.default_rng(1)
    rows, columns = random.permutation(90), random.permutation(train.rows.shape[1])
    shuffled = training(train.rows[rows][:, columns], np.array([2, 0, 1])[train.target[rows]])
    for metric in ("cityblock", "correlation"):
        found = pdist(scale(spec, shuffled, train.rows[:, columns]), metric)
        assert found == pytest.approx(pdist(scale(spec, train), metric), rel=1e-9)


@pytest.mark.parametrize("name", [*FITTED, "unit"])
def test_a_row_is_scaled_to_the_same_bits_in_any_block(name):
    train = labelled(width=37)
    scaler = load_registry().choose(Scaler, name)
    fitted, transform = scaler.fit(train), scaler.component.transform
    alone = [scaler.call(transform, row[None], **fitted) for row in train.rows]
    for layout in "CF":
        together = scaler.call(transform, np.array(train.rows, order=layout), **fitted)
        assert np.array_equal(np.vstack(alone), together)


@pytest.mark.parametrize("name", LEARNED)
@pytest.mark.parametrize("regression", [False, True])
def test_learned_scalers_stretch_the_column_that_matters(name, regression):
    train = labelled(300)
    if regression:
        train = replace(train, target=train.target + np.linspace(0, 0.5, 300), classes=0)
    steps = np.vstack([np.zeros(4), np.diag(train.rows.std(axis=0))])
    moved = scale(name, train, steps)
    stretch = cdist(moved[:1], moved[1:])[0]
    assert stretch[0] > 1.5 * stretch[1:].max()
    assert scale(name, train).var(axis=0).sum() == pytest.approx(4)


def test_relevance_sees_a_rare_flag_and_a_class_in_the_middle():
    random = np.random.default_rng(0)
    middle, noise = random.normal(size=(2, 2000))
    high = random.random(2000) < 0.03
    target = np.where(high, 2, abs(middle) < 0.5)
    spread = scale("relevance", training(np.c_[middle, high, ~high, noise], target)).std(axis=0)
    assert spread[:3].min() > 3 * spread[3]


def test_within_class_is_the_mahalanobis_distance_of_the_shrunk_covariance():
    train = labelled()
    rows = train.rows / np.ptp(train.rows, axis=0)
    groups = [rows[train.target == label] for label in range(3)]
    within = sum(len(group) * np.cov(group.T, ddof=0) for group in groups) / len(rows)
    shrunk = 0.7 * within + 0.3 * np.trace(within) / 4 * np.eye(4)
    ratios = pdist(scale("within_class(shrinkage=0.3)", train)) / pdist(
        rows, "mahalanobis", VI=np.linalg.inv(shrunk)
    )
    assert ratios == pytest.approx(ratios[0])


def test_the_nca_loss_and_gradient_follow_the_formula():
    random = np.random.default_rng(0)
    rows, labels = random.normal(size=(150, 3)), random.integers(0, 3, 150)
    matrix = random.normal(size=(3, 3))

    def plain(flat):
        mapped = rows @ flat.reshape(3, 3)
        picks = np.exp(-cdist(mapped, mapped, "sqeuclidean")) * (1 - np.eye(150))
        right = (picks * (labels[:, None] == labels)).sum(axis=1) / picks.sum(axis=1)
        return -np.log(right + LABEL_NOISE).sum()

    loss, gradient = pick_loss(rows, labels, matrix)
    assert loss == pytest.approx(plain(matrix.ravel()))
    assert gradient.ravel() == pytest.approx(approx_fprime(matrix.ravel(), plain), abs=1e-4)


@pytest.mark.parametrize("name", LEARNED)
def test_learned_scalers_need_labels(name):
    with pytest.raises(KnnexpError, match="learns from labels"):
        scale(name, replace(labelled(), target=None))


def test_a_sample_is_fair_to_rows_of_zeros_and_ones_and_skips_copies():
    random = np.random.default_rng(0)
    rows = np.tile(random.integers(0, 2, (2000, 30)).astype(float), (3, 1))
    drawn = content_order(rows, None, 0, seed=0).sample(500)
    assert len(set(drawn % 2000)) == len(drawn) == 500
    assert rows[drawn].sum(axis=1).std() == pytest.approx(rows.sum(axis=1).std(), rel=0.15)
    assert set(drawn) != set(content_order(rows, None, 0, seed=1).sample(500))
