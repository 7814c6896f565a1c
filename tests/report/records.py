"""Records whose curves have a known shape, made with no search."""

from datetime import UTC, datetime
from itertools import product

import numpy as np
import pandas as pd

from knnexp.data.schema import Column, Schema
from knnexp.results.format.manifest import (
    DatasetInfo,
    Fingerprints,
    Manifest,
    Recommendation,
    Splits,
)
from knnexp.results.result import SETTING_COLUMNS, DatasetResult, RunResult
from tests.making import scorer_of

PLAIN = {"metrics": ["euclidean"], "scalers": ["none"], "votes": ["majority"]}
AWKWARD = [
    "<b>x</b>",
    "</script><!--",
    "$a$",
    r"$\frac$",
    "[red]",
    "[/]",
    "_x",
    "camarón",
    "a\x1b[2Jb\nc\u202e",
    "日本語",
    "W" * 500,
]


def hump(ks):
    """Training and validation accuracy: small k overfits, and large k underfits."""
    along = np.linspace(0, 1, len(ks))
    validation = np.interp(along, [0, 0.4, 1], [0.7, 0.9, 0.5])
    return np.interp(along, [0, 0.4, 1], [1.0, 0.92, 0.51]), validation


def flat(ks):
    return np.full(len(ks), 0.9), np.full(len(ks), 0.9)


def untrained(ks):
    return np.full(len(ks), np.nan), hump(ks)[1]


def dataset(
    name="toy",
    ks=range(1, 12),
    metrics=("euclidean",),
    scalers=("none",),
    votes=("majority",),
    score="accuracy",
    shape=hump,
    baseline=0.5,
    **info,
):
    """Each combination scores a little worse than the one before, and the first is recommended."""
    ks, frames = list(ks), []
    combinations = list(product(scalers, metrics, votes))
    for place, parts in enumerate(combinations):
        train, validation = shape(ks)
        validation = validation - 0.1 * place / len(combinations)
        if not scorer_of(score).higher_is_better:
            train, validation = 1 - train, 1 - validation
        figures = {"train": train, "validation": validation, "se": 0.01}
        setting = dict(zip(SETTING_COLUMNS, [*parts, "none", ks], strict=True))
        frames.append(pd.DataFrame({"dataset": name, **setting, "score": score, **figures}))
    scores = pd.concat(frames, ignore_index=True)
    merit = scorer_of(score).sign * scores["validation"]
    best = scores.loc[merit.idxmax()]
    recommended = Recommendation(
        **best[[*SETTING_COLUMNS, "dataset", "score", "validation", "se"]].to_dict(),
        select="best",
        corrected=0.875,
        interval=(0.81, 0.93),
        correction="Resampled.",
        test=None,
        specs={},
        providers={},
    )
    alike = (merit > merit.max() - 0.03).to_numpy()
    described = _info(name, score, baseline).model_copy(update=info)
    folds = {score: scores[["validation"]].to_numpy() + np.linspace(-0.02, 0.02, 5)}
    return DatasetResult(described, recommended, scores, folds, alike, np.array([best.name]), None)


def _info(name, score, baseline):
    features = [Column(name="width", kind="number", gaps=3), Column(name="tint", kind="category")]
    table = Schema(
        features=features,
        target="kind",
        task="classification",
        classes=["a", "b"],
        left_out={"serial": "an identifier"},
    )
    splits = Splits(
        method="kfold",
        description="5 folds",
        count=5,
        repeats=1,
        leave_one_out=False,
        train_size=64,
        held_out_size=16,
    )
    return DatasetInfo(
        name=name,
        source=None,
        table=table,
        rows=80,
        class_counts=[40, 40],
        splits=splits,
        fingerprints=Fingerprints(features="f", labels="l", folds="o"),
        scores=[score],
        baseline={score: baseline},
        train_rows="all",
    )


def record(*datasets):
    manifest = Manifest(
        format=1,
        name=datasets[0].name,
        created=datetime(2030, 1, 2, tzinfo=UTC),
        version="0",
        plugins={},
        config={"seed": 0},
        recommended=[each.recommended for each in datasets],
        datasets=[each.info for each in datasets],
    )
    return RunResult(manifest, list(datasets))
