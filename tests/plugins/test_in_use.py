"""Plugins as their authors use them, beside knnexp and under its scalers."""

import subprocess
import sys

import pytest

import knnexp

CACHED = """
import numba
import knnexp

@numba.njit(cache=True)
def doubled(rows):
    return 2 * rows

@knnexp.hookimpl
def knnexp_scalers():
    return [knnexp.Scaler("doubled", transform=lambda rows: doubled(rows.copy()))]
"""


def test_a_cached_numba_function_works_when_loaded_and_when_imported(write):
    write("cached.py", CACHED)
    loaded = "import knnexp; knnexp.KNNRegressor(1, scaler='doubled', plugins='cached.py')"
    loaded += ".fit([[1.0], [2.0]], [1, 2])"
    imported = "import cached, numpy; cached.doubled(numpy.ones((2, 1)))"
    for code in (loaded, imported):
        subprocess.run([sys.executable, "-c", code], check=True)


def test_a_metric_that_needs_positive_values_is_told_of_the_scaler(blobs):
    metric = knnexp.Metric("clark", per_feature=lambda a, b: abs(a - b) / (a + b) if a + b else 0)
    config = {"dataset": {"target": "y"}, "metrics": [metric], "k": 3}
    with pytest.raises(knnexp.KnnexpError, match=r"scaler 'minmax' makes.*minmax\(clip=true\)"):
        knnexp.run(config | {"scalers": "minmax"}, data=blobs())
    clipped = knnexp.run(config | {"scalers": "minmax(clip=true)"}, data=blobs())
    assert clipped.recommended[0].validation > 0.6
