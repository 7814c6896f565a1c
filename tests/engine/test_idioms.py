"""Metrics as people write them: most compile, and all give what Python gives."""

import math
import subprocess
import sys
import warnings
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
from numpy.linalg import norm
from scipy import stats
from scipy.spatial import distance

import knnexp
from knnexp import KnnexpError, Metric
from knnexp.engine.compiler import library
from knnexp.engine.jit.decorators import inlined
from tests.engine import textbook_metrics
from tests.engine.metric_grammar import try_metric

ROWS = 1.0 * np.random.default_rng(0).integers(6, size=(24, 7))
ROWS[3], ROWS[5] = ROWS[4], 0

WEIGHTS = [1, 2, 0.5, 1, 1, 3, 2]
COLUMNS = [0, 2]
SETTINGS = {"power": 1.5, "columns": [0, 2]}
COSTS = {0: 0.5, 3: 2}


def assert_pythons(function, rows=ROWS, form="distance"):
    """Assert that the distances are Python's. Return the warnings that it did not compile."""
    with warnings.catch_warnings(record=True, action="always") as said:
        distances, indices = knnexp.nearest(rows, rows, len(rows), Metric("m", **{form: function}))

    def pair(a, b):
        return function(a, b) if form == "distance" else sum(map(function, a.tolist(), b.tolist()))

    expected = np.array([[pair(a, b) for b in rows] for a in rows], dtype=float)
    expected = np.take_along_axis(expected, indices, 1)
    np.testing.assert_allclose(distances, expected, rtol=1e-9, atol=1e-7)
    return [str(warning.message) for warning in said]


def assert_runs_as_python(function, rows=ROWS, form="distance"):
    """Assert that the distances are Python's, and that one notice says so. Return the notice."""
    (notice,) = assert_pythons(function, rows, form)
    assert "could not be compiled, so it runs as plain Python" in notice
    return notice


@pytest.mark.parametrize("function", textbook_metrics.METRICS)
def test_a_textbook_metric(function):
    runs_as_python = bool(assert_pythons(function))
    assert runs_as_python == (function is textbook_metrics.earth_movers)  # it uses itertools


@pytest.mark.parametrize("seed", range(20))
def test_a_generated_metric_gives_pythons_value_or_error(seed):
    source, _, agrees = try_metric(seed)
    assert agrees, source


def halving(a, b):
    total = 0
    for i in range(len(a)):
        total += 2**-i * abs(a[2 ** (i % 3)] - b[2 ** (i % 3)])
    return total


def guarded(a, b):
    parts = np.divide(abs(a - b), a + b, out=np.zeros_like(a), where=a + b > 0)
    return parts.std(ddof=1)


def fading(a, b):
    parts = [0] * len(a)
    for i in range(len(a)):
        parts[i] = 2**-i * abs(a[i] - b[i])
    return np.min([sum(parts), 3, np.clip(abs(a - b).max(), 0, 2.5)])


def from_constants(a, b):
    total = sum(WEIGHTS[j] * abs(a[j] - b[j]) ** 1.5 for j in COLUMNS)
    return total + sum(1 for j in range(len(a)) if a[j] != b[j] and j not in (1, 2))


def from_dicts(a, b):
    total = sum(WEIGHTS[j] * abs(a[j] - b[j]) ** SETTINGS["power"] for j in SETTINGS["columns"])
    return total + sum(COSTS.get(j, 1) for j in range(len(a)) if a[j] != b[j] and j not in (1, 2))


def powered(scale, a, b, *, power, inner=abs):
    from math import sqrt

    return sqrt(scale) * sum(inner(x - y) ** power for x, y in zip(a, b, strict=True))


@dataclass(frozen=True)
class Capped:
    cap: float

    def __call__(self, a, b):
        return sum(self.term(x, y) for x, y in zip(a, b, strict=True))

    def term(self, x, y):
        return min(abs(x - y), self.cap)


@pytest.mark.parametrize(
    "function",
    [
        fading,
        from_constants,
        partial(powered, 2, power=3),
        Capped(1.5),
        Capped(2.5),
    ],
)
def test_an_idiom_on_rows(function):
    assert not assert_pythons(function)


@pytest.mark.parametrize("function", [halving, guarded])
def test_an_idiom_outside_the_subset_runs_as_python(function):
    assert_runs_as_python(function)


def log_ratio(a, b):
    try:
        return abs(math.log(a) - math.log(b))
    except ValueError:
        return float(a != b)


def relative(a, b):
    try:
        return abs(a - b) / (a + b) + abs(int(a - b)) // int(a * b)
    except ZeroDivisionError:
        return 0.25 * (a != b)


def capped_ratio(a, b):
    """numba accepts this `try`, but would divide by 0 without an error and so give 5."""
    try:
        return min(5.0, abs(a - b) / b)
    except Exception:
        return 0.25 * (a != b)


@pytest.mark.parametrize(
    "function", [log_ratio, relative, capped_ratio, lambda a, b: capped_ratio(a, b)]
)
def test_a_function_with_try_runs_as_python(function):
    notice = assert_runs_as_python(function, form="per_feature")
    assert "test_idioms.py, line" in notice
    assert "in place of `try`" in notice


def test_a_try_in_a_helper_from_another_file_with_no_source_runs_as_python():
    namespace = {}
    source = "def gap(a, b):\n try: return abs(a - b)\n except Exception: return 0.0"
    exec(compile(source, "<elsewhere>", "exec"), namespace)
    gap = namespace["gap"]
    notice = assert_runs_as_python(lambda a, b: gap(a, b), form="per_feature")
    assert "source code cannot be read" in notice


def test_a_function_that_reads_a_global_dict_runs_as_python():
    assert "SETTINGS" in assert_runs_as_python(from_dicts)


def test_an_idiom_on_values():
    assert not assert_pythons(lambda a, b: float(a > b) + (a != b), form="per_feature")


def test_rounding_noise_below_zero_is_zero():
    rows = np.random.default_rng(1).random((40, 5))
    metric = Metric("m", distance=lambda a, b: 1 - a @ b / (norm(a) * norm(b)))
    assert min(metric.distance(row, row) for row in rows) < 0
    assert knnexp.nearest(rows, rows, 1, metric)[0].min() == 0


@pytest.mark.parametrize("name", ["cityblock", "cosine"])
def test_scipys_own_functions_run_as_python(name):
    assert_runs_as_python(getattr(distance, name), ROWS + 1)


def test_a_function_that_calls_scipy_runs_as_python():
    notice = assert_runs_as_python(lambda a, b: 2 * distance.euclidean(a, b))
    assert "`distance.euclidean` is not among the functions" in notice


def test_a_division_of_integers_by_zero_is_pythons_error():
    metric = Metric("m", per_feature=lambda a, b: abs(int(a) - int(b)) // int(a + b))
    with pytest.raises(KnnexpError, match="ZeroDivisionError"):
        knnexp.nearest(ROWS, ROWS, 1, metric)


def list_of_integers(a, b):
    weights = [1 for _ in a]
    for i in range(len(a)):
        if a[i] > 4 or b[i] > 4:
            weights[i] = 0.5
    return sum(w * abs(x - y) for w, x, y in zip(weights, a, b, strict=True))


@pytest.mark.parametrize(
    "function",
    [
        list_of_integers,
        lambda a, b: round(abs(a[0] - b[0]) / 20, 1),
        lambda a, b: (a[0] > 1) + (b[0] > 1),
        lambda a, b: abs(int(a[0]) - int(b[0])) * 2**40 * 2**40 % 7,
    ],
)
def test_what_numba_would_get_wrong_has_pythons_value(function):
    for notice in assert_pythons(function):
        assert "test_idioms.py, line" in notice
        assert "numba" not in notice


def test_an_error_that_a_minimum_would_hide_is_pythons_error():
    metric = Metric("m", per_feature=lambda a, b: min(1.0, math.sqrt(a - b)))
    with pytest.raises(KnnexpError, match="ValueError"):
        knnexp.nearest(ROWS, ROWS, 1, metric)


def test_an_import_inside_a_metric_is_read_afresh(monkeypatch):
    monkeypatch.setitem(sys.modules, "factors", factors := ModuleType("factors"))

    def term(a, b):
        from factors import FACTOR

        return FACTOR * abs(a - b)

    for factors.FACTOR in (2.0, 3.0):
        distances, _ = knnexp.nearest([[0.0]], [[1.0]], 1, Metric("m", per_feature=term))
        assert distances.item() == factors.FACTOR


def test_a_row_that_wins_wrongly_is_caught_and_the_sweep_starts_again(monkeypatch):
    """The fault is planted in a stand-in, and shows only for one value that is no extreme."""
    wrong = library.LibraryFunction(
        inlined(lambda x: 0.0 if 3.14 < abs(x) < 3.15 else 1.0, "wrong")
    )
    monkeypatch.setitem(library.LIBRARY, math.erf, wrong)
    metric = Metric("m", per_feature=lambda a, b: abs(a - b) * math.erf(9 * b) ** 2)
    rows = np.linspace(10, 20, 200)
    rows[[0, 77]] = 0.1 + 1, 3.145 / 9
    rows[1] = -5
    frame = pd.DataFrame({"x": rows, "y": np.arange(200) % 2})
    config = {"dataset": {"target": "y", "features": ["x"]}, "k": 1, "metrics": [metric]}
    run = knnexp.run(config | {"scalers": "none", "validation": "kfold"}, data=frame, jobs=1)
    assert any("where Python gives" in notice.text for notice in run.notices)
    assert run.recommended[0].validation < 0.3  # neighbours on the line have the other label


def test_a_rare_pair_on_which_compiled_code_fails_goes_to_python():
    def wrapping(a, b):
        return abs(int(a) - int(b)) * 2**32

    rows, far = np.array([[0.0], [1.0]]), np.array([[2.0**31 + 1]])
    with warnings.catch_warnings(action="error"):
        found, _ = knnexp.nearest(rows, far, 2, Metric("m", per_feature=wrapping))
    assert found.tolist() == [[2.0**63, 2.0**63 + 2.0**32]]


def ranked(a, b):
    return float(np.abs(stats.rankdata(a) - stats.rankdata(b)).sum())


def exact(a, b):
    gap = Fraction(a[0]) - Fraction(b[0])
    return float(abs(gap))


def folded(a, b):
    import functools

    return functools.reduce(lambda total, gap: total + abs(gap), a - b, 0.0)


@pytest.mark.parametrize(
    ("function", "line", "rewrite"),
    [
        (ranked, "stats.rankdata(a)", "`prepare`"),
        (exact, "`gap = Fraction(", "`Fraction` is not among"),
        (folded, "`return functools.reduce(", "`lambda`"),
    ],
)
def test_a_refusal_quotes_the_line_and_gives_a_rewrite(function, line, rewrite):
    (said,) = assert_pythons(function, ROWS[:5])
    assert all(part in said for part in ("test_idioms.py, line", line, rewrite))


def test_a_file_edited_since_it_was_imported_is_not_read(tmp_path):
    path, space = tmp_path / "edited.py", {}
    path.write_text("def term(a, b):\n    return abs(a - b) + (a > 99)\n")
    exec(compile("def term(a, b):\n    return abs(a - b) * (a > 99)\n", path, "exec"), space)
    metric = Metric("m", per_feature=space["term"])
    with pytest.warns(match="edited since it was loaded"):
        assert knnexp.nearest([[100.0]], [[104.0]], 1, metric)[0].item() == 4


def test_a_metric_that_calls_back_to_numpy_works_in_every_process(repository):
    code = (
        "from tests.engine import test_idioms as idioms\n"
        "assert not idioms.assert_pythons(idioms.textbook_metrics.spearman_footrule)"
    )
    for _ in range(2):
        subprocess.run([sys.executable, "-c", code], cwd=repository, check=True)


def test_a_callable_object_with_no_hash_is_a_metric():
    @dataclass
    class Power:
        p: float

        def __call__(self, a, b):
            return np.sum(np.abs(a - b) ** self.p)

    expected = knnexp.nearest(ROWS, ROWS, 3, "manhattan")
    np.testing.assert_allclose(knnexp.nearest(ROWS, ROWS, 3, Power(1)), expected)
