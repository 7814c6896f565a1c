"""A predictor as plain data (dicts, lists, text, numbers and arrays), and back.

This is what a model file and a pickled estimator hold. It names no class of ours, so those may
change. Its keys are a lasting promise: add to them, and never change one.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from knnexp.data.options import TableOptions
from knnexp.data.schema import Schema
from knnexp.data.table import Table
from knnexp.messages import KnnexpError
from knnexp.model.fitting.searcher import fit_key
from knnexp.model.serving.predictor import Predictor
from knnexp.model.setting import PARTS, Model, Setting
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Component
from knnexp.utils.arrays import is_sparse

FORMAT = 1
Plain = dict[str, Any]
ChooseAgain = Callable[[type[Component], Plain], Choice[Any]]  # from what `describe` gave


def to_plain(predictor: Predictor, describe: Callable[[Choice[Any]], Plain]) -> Plain:
    table, model, rows = predictor.table, predictor.model, predictor.table.features
    if is_sparse(rows):
        rows = {
            "cells": (rows.data, rows.indices, rows.indptr),
            "shape": tuple(map(int, rows.shape)),
        }
    return {
        "format": FORMAT,
        "schema": table.schema.model_dump(mode="json"),
        "options": predictor.options.model_dump(mode="json", exclude_unset=True),
        "features": rows,
        **{name: getattr(table, name) for name in ("target", "names", "positions", "of_distances")},
        "settings": [
            {part: describe(c) | {"version": version_of(c)} for part, c in setting.parts.items()}
            | {"k": int(setting.k)}
            for setting in model.settings
        ],
        **{name: getattr(model, name) for name in ("weights", "ties", "seed", "costs")},
        "labels": list(predictor.labels),
        "leading_columns": list(predictor.leading_columns),
        **{name: getattr(predictor, name) for name in ("fold_of_row", "held_out_errors")},
        "learnt": [_learnt(predictor, setting) for setting in model.settings],
    }


def version_of(choice: Choice[Any]) -> str | None:
    return choice.origin.version if choice.origin else None


def _learnt(predictor: Predictor, setting: Setting) -> Plain:
    """What a component holds in objects of its own is left out, and learnt again."""
    searcher = predictor.fitted.searchers[setting.space(predictor.table)]
    learnt = {"metric": searcher.index.fitted}
    if searcher.preprocessor and not setting.metric.component.raw:
        learnt["scaler"] = searcher.preprocessor.fitted
    return {part: values for part, values in learnt.items() if is_plain(values)}


def is_plain(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(is_plain, [*value, *value.values()]))
    if type(value) in (list, tuple):
        return all(map(is_plain, value))
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "biuf"
    return value is None or isinstance(value, str | int | float)


def from_plain(plain: Plain, choose: ChooseAgain, jobs: int) -> Predictor:
    if plain["format"] > FORMAT:
        raise KnnexpError(
            f"The model has format {plain['format']}, and this knnexp reads up to format {FORMAT}. "
            "Upgrade knnexp to open it."
        )
    rows = plain["features"]
    if isinstance(rows, dict):
        from scipy.sparse import csr_array

        rows = csr_array(rows["cells"], rows["shape"])
        rows.check_format(full_check=True)
    table = Table(
        Schema.model_validate(plain["schema"]),
        rows,
        **{name: plain[name] for name in ("target", "names", "positions", "of_distances")},
    )
    settings = tuple(
        Setting.of({part: choose(kind, own[part]) for part, kind in PARTS.items()}, own["k"])
        for own in plain["settings"]
    )
    model = Model(settings, *(plain[name] for name in ("weights", "ties", "seed", "costs")))
    kept = ("labels", "fold_of_row", "held_out_errors", "leading_columns")
    predictor = Predictor(
        table, known_options(plain["options"]), model, jobs, *(plain[name] for name in kept)
    )
    for setting, stored, learnt in zip(settings, plain["settings"], plain["learnt"], strict=True):
        # Other code may want other values, and learns its own.
        same = all(version_of(c) == stored[part]["version"] for part, c in setting.parts.items())
        for part, values in learnt.items() if same else ():
            predictor.fits.under(None)(
                fit_key(part, setting.space(table), model.by_content), values.copy
            )
    return predictor


def known_options(options: Plain) -> TableOptions:
    """Without the keys that a later version added."""
    return TableOptions(**{key: options[key] for key in options.keys() & TableOptions.model_fields})
