from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest

from knnexp import Metric, Scaler
from knnexp.data.options import TableOptions
from knnexp.data.read.loading import load_table
from knnexp.model.fitting.searcher import fit_searcher
from knnexp.model.setting import Space
from knnexp.plugins.builtin import PROVIDER, load_registry

FITTED = [c for c in PROVIDER.components() if isinstance(c, Metric | Scaler) and c.fit]
FITTED = [c for c in FITTED if "dense" in getattr(c, "row_kinds", ["dense"])]


@pytest.mark.parametrize("component", FITTED, ids=lambda component: component.name)
def test_held_out_rows_and_labels_leave_the_fit_bit_for_bit_the_same(component):
    random, registry = np.random.default_rng(0), load_registry()
    frame = pd.DataFrame(random.normal(size=(60, 3)), columns=["a", "b", "c"])
    frame = frame.assign(colour=random.choice(["red", "green"], 60), y=random.choice([*"uvw"], 60))
    frame.loc[::7, "a"] = np.nan
    table = load_table(frame, TableOptions(target="y"))
    names = {Scaler: "none", Metric: "euclidean", type(component): component.name}
    scaler, metric = (registry.choose(kind, name) for kind, name in names.items())
    train = np.flatnonzero(np.arange(60) % 3)

    def fit_after_changing(rows):
        features, target = table.features.copy(), table.target.copy()
        features[rows], target[rows] = features[rows] * 5 + 1, (target[rows] + 1) % 3
        changed = replace(table, features=features, target=target)
        searcher = fit_searcher(changed, train, Space(scaler, metric, None), 0)
        return joblib.hash([searcher.preprocessor.fitted, searcher.index.fitted])

    assert fit_after_changing(np.arange(0, 60, 3)) == fit_after_changing([])
    assert fit_after_changing(train[:20]) != fit_after_changing([])
