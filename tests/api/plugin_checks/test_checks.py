import itertools
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from knnexp import Bound, Dataset, KnnexpError, Metric, Sampler, Scaler, Score, Vote
from knnexp.api.plugin_checks.verdicts import check_choice
from knnexp.plugins.builtin import PROVIDER, load_registry
from knnexp.plugins.builtin.metrics.norms import absolute
from knnexp.testing import check_component

CALLS = itertools.count(1)


def metric(term=absolute, **more):
    return Metric("m", per_feature=term, **more)


def verdict_on(component):
    return check_choice(load_registry().choose(type(component), component))


def positive_only(rows):
    if (rows < 0).any():
        raise KnnexpError("It needs counts.")
    return rows


def never(rows):
    raise KnnexpError("It needs a miracle.")


def in_place(rows):
    rows *= 2
    return rows


@pytest.mark.parametrize("component", PROVIDER.components(), ids=lambda component: component.name)
def test_every_built_in_keeps_the_contract(component):
    verdict = verdict_on(component)
    assert verdict.passed, str(verdict)
    assert "not compiled" not in str(verdict)
    assert "declined" not in str(verdict)


@pytest.mark.parametrize(
    ("component", "complaint"),
    [
        (metric(lambda a, b: a - b), r"negative: d\(\(.*\), \(.*\)\) = -"),
        (metric(lambda a, b: abs(a - b) / (abs(a) + abs(b))), r"\(0, 0\) and \(0, 0\)"),
        (metric(lambda a, b: max(a - b, 0.0)), "not symmetric"),
        (metric(bound=Bound("l1", factor=1.1)), "below its declared bound"),
        (metric(prepare=lambda rows: rows / (1 + rows.max() ** 2)), "looks at other rows"),
        (metric(fit=lambda _: {"n": next(CALLS)}, prepare=lambda rows, n: rows * n), "not repeat"),
        (metric(prepare=never), "declined 9 of 9 samples.*miracle"),
        (Metric("m", distance=lambda a, b: abs(a[5] - b[5])), "IndexError"),
        (Scaler("s", transform=lambda rows: rows - rows.mean(axis=0)), "looks at other rows"),
        (Scaler("s", transform=np.log), "must be finite"),
        (Scaler("s", transform=in_place), "read-only"),
        (Scaler("s", transform=lambda rows: rows[:, :1]), "mixes_columns"),
        (Vote("v", weights=lambda d: 1 / d), r"not finite: the distances \(0\)"),
        (Vote("v", weights=lambda d: 2 - d), "negative"),
        (Vote("v", weights=lambda d: np.ones(9)), "a weight for each"),
        (Vote("v", weights=lambda d: d.max() - d), "looks at other queries"),
        (Vote("v", weights=lambda d, k: k - np.arange(k), same_for_every_k=True), "at k = 4"),
        (Vote("v", decide=lambda distances: 0 * distances[:, 0] + len(distances) % 2), "other que"),
        (Sampler("s", resample=lambda training: [next(CALLS) % 5]), "not repeatable"),
        (Score("s", lambda truth, prediction: np.mean(truth != prediction)), "higher_is_better"),
        (Metric("m", strings=lambda a, b: len(a) - len(b)), "negative"),
        (Dataset("d", load=lambda: np.ones((3, 3))), "not a table"),
        (Dataset("d", load=lambda: pd.DataFrame({"x": [next(CALLS)]})), "not repeatable"),
        (Dataset("d", load=lambda: pd.DataFrame({"x": [1]}), keys={"label": "x"}), "wrong `keys`"),
        (Dataset("d", load=lambda: pd.DataFrame({"x": [1, 2]}), keys={"target": "y"}), "'y'"),
    ],
)
def test_a_breach_is_shown_with_an_example(component, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check_component(component)


def test_a_metric_may_decline_some_samples():
    verdict = verdict_on(metric(prepare=positive_only))
    assert verdict.passed
    assert "It needs counts" in str(verdict)


def test_a_metric_that_cannot_be_compiled_passes_with_its_line():
    verdict = verdict_on(metric(lambda a, b: float(abs(Fraction(a) - Fraction(b)))))
    assert verdict.passed
    assert "not compiled" in str(verdict)
    assert "test_checks.py, line" in str(verdict)
