"""Plugin metrics: compiled when they can be, never stale, never trusted."""

import enum
import os
import subprocess
import sys
import warnings
from fractions import Fraction
from types import ModuleType

import numba
import numpy as np
import pytest

import knnexp
from knnexp import KnnexpError, Metric
from knnexp.engine.jit.host import host_features
from tests.making import folds_of, searcher_of, sweep_of, table_of

ROWS = np.random.default_rng(0).uniform(1, 2, size=(600, 5))
FACTOR = 2.0


def helper(gap):
    return FACTOR * gap


def with_helper(a, b):
    return helper(abs(a - b))


def first_distance(metric):
    with warnings.catch_warnings(action="error"):  # it must compile
        return knnexp.nearest([[0.0]], [[1.0]], 1, metric)[0].item()


@pytest.mark.parametrize(
    "metric",
    [
        Metric("m", per_feature=lambda a, b: abs(a - b) / (a * b)),
        Metric("m", distance=lambda a, b: np.sum(np.abs(a - b) / (a * b))),
    ],
)
def test_both_forms_compile_and_see_no_invented_rows(metric):
    model = searcher_of(ROWS, [0] * len(ROWS), metric)
    expected = (np.abs(ROWS[:30, None] - ROWS) / (ROWS[:30, None] * ROWS)).sum(axis=2)
    assert not model.slowness()
    np.testing.assert_allclose(model.search(ROWS[:30], 9).distances, np.sort(expected)[:, :9])


def test_a_changed_constant_closure_or_module_gives_new_code(monkeypatch):
    assert first_distance(Metric("m", per_feature=with_helper)) == 2
    monkeypatch.setitem(globals(), "FACTOR", 3.0)
    assert first_distance(Metric("m", per_feature=with_helper)) == 3

    tools = ModuleType("tools")
    for tools.power in (lambda x: x + 4, lambda x: x + 5):
        assert first_distance(Metric("m", per_feature=lambda a, b: tools.power(a))) == tools.power(
            1
        )


def test_a_changed_enum_or_helper_gives_new_code():
    def using(factor):
        kinds = enum.IntEnum("Kinds", {"ONE": factor})
        times = numba.njit(lambda x: factor * x)
        return Metric("m", per_feature=lambda a, b: kinds.ONE.value + times(a))

    assert [first_distance(using(factor)) for factor in (2, 3)] == [4, 6]


def test_what_numba_refuses_runs_in_python_with_the_authors_line():
    def exact(a, b):
        return float(abs(Fraction(a) - Fraction(b)))

    with pytest.warns(RuntimeWarning, match=r"test_compiler.py, line \d+"):
        found = knnexp.nearest(ROWS[:80], ROWS[80:90], 4, Metric("m", per_feature=exact))
    np.testing.assert_allclose(found, knnexp.nearest(ROWS[:80], ROWS[80:90], 4, "manhattan"))


def out_of_range(a, b):
    return b[3] if a[0] == 5 and b[0] == 2 else 1.0


def writes_to_its_row(a, b):
    a -= b
    return abs(a[0])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"per_feature": lambda a, b: np.nan if a + b == 7 else 1.0}, "gave nan for the rows"),
        ({"per_feature": lambda a, b: a - b, "combine": "max"}, r"gave -\d.0 for the rows"),
        ({"distance": lambda a, b: 1 / abs(a[0] - b[0])}, "gave inf for the rows"),
        ({"distance": out_of_range}, "(?s)failed on the rows 'row2' and 'row1'.*IndexError"),
        ({"distance": writes_to_its_row}, "(?s)failed on the rows.*read-only"),
    ],
)
def test_a_bad_distance_stops_the_run_and_names_the_rows(keys, message):
    with pytest.raises(KnnexpError, match=message) as caught:
        sweep_of(table_of([1, 2, 5], [0, 1, 1]), folds_of(3), [1], metrics=[Metric("bad", **keys)])
    assert "metric 'bad'" in str(caught.value)


CHECK = """
import numpy as np, knnexp
from knnexp.engine.search import precision
from scipy.spatial.distance import cdist
from tests import reference
for width in (3, 20):
    rows = np.random.default_rng(0).normal(size=(1500, width)).round(1)
    for metric in ("euclidean", "manhattan"):
        found = knnexp.nearest(rows[50:], rows[:50], 9, metric)
        assert (found[1] == reference.nearest(rows[50:], rows[:50], 9, metric)[1]).all()
precision._int8_saves_time = lambda *_: True
rows = np.random.default_rng(0).normal(size=(900, 99))
for metric in ("canberra", "euclidean"):
    expected = np.sort(cdist(rows[:20], rows, metric))[:, :9]
    assert np.allclose(knnexp.nearest(rows, rows[:20], 9, metric)[0], expected, rtol=1e-12)
"""


@pytest.mark.parametrize(
    ("processor", "features"),
    [
        ("generic", ""),
        pytest.param(
            "haswell",
            "+avx,+avx2,+fma" + ",+avxvnni" * ("avxvnni" in host_features()),
            marks=pytest.mark.skipif("avx2" not in host_features(), reason="needs AVX2"),
        ),
    ],
)
def test_other_processors_with_no_cache_folder(processor, features, tmp_path, repository):
    (tmp_path / "file").touch()
    settings = {
        "NUMBA_CPU_NAME": processor,
        "NUMBA_CPU_FEATURES": features,
        "NUMBA_CACHE_DIR": str(tmp_path / "file" / "cache"),
    }
    subprocess.run(
        [sys.executable, "-c", CHECK], env=os.environ | settings, cwd=repository, check=True
    )


EDITED = """
import logging, sys, knnexp
logging.basicConfig(level=logging.INFO)
metric = knnexp.Metric("m", per_feature=lambda a, b: {factor} * abs(a - b))
print(knnexp.nearest([[0.0]], [[1.0]], 1, metric)[0].item())
"""


def test_a_new_process_loads_cached_code_unless_the_plugin_was_edited(tmp_path):
    def run(factor):
        script = tmp_path / "script.py"
        script.write_text(EDITED.format(factor=factor))
        command = [sys.executable, "-W", "error", str(script)]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        return float(done.stdout), "Compiling" in done.stderr

    assert run(2)[0] == 2
    assert run(2) == (2, False)
    assert run(3)[0] == 3
