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
from knnexp.model.fitting.searcher import fit_key, vote_fit_key
from knnexp.model.serving.new_score import Expectation
from knnexp.model.serving.predictor import Predictor
from knnexp.model.setting import PARTS, Model, Setting
from knnexp.plugins.builtin.metrics.tfidf import spec_as_released
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Component
from knnexp.utils.arrays import is_sparse

FORMAT = 2  # 1 has no derived columns and no held-out predictions, and its tfidf has other words
Plain = dict[str, Any]
ChooseAgain = Callable[[type[Component], Plain], Choice[Any]]  # from what `describe` gave


def to_plain(predictor: Predictor, describe: Callable[[Choice[Any]], Plain]) -> Plain:
    """Convert a predictor to plain data. `describe` does so for each of its components."""
    table = predictor.table
    model = predictor.model
    rows = table.features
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
        "target": table.target,
        "names": table.names,
        "texts": table.texts,
        "shown": table.shown,
        "positions": table.positions,
        "of_distances": table.of_distances,
        "settings": [_plain_setting(setting, describe) for setting in model.settings],
        "weights": model.weights,
        "ties": model.ties,
        "seed": model.seed,
        "costs": model.costs,
        "labels": list(predictor.labels),
        "leading_columns": list(predictor.leading_columns),
        "fold_of_row": predictor.fold_of_row,
        "held_out": predictor.held_out,
        "has_time_folds": predictor.has_time_folds,
        "expected": predictor.expected and tuple(predictor.expected),
        "learnt": [_learnt(predictor, setting) for setting in model.settings],
    }


def _plain_setting(setting: Setting, describe: Callable[[Choice[Any]], Plain]) -> Plain:
    stored: Plain = {}
    for part, choice in setting.parts.items():
        stored[part] = describe(choice) | {"version": version_of(choice)}
    stored["k"] = int(setting.k)
    return stored


def version_of(choice: Choice[Any]) -> str | None:
    """Return the version of the plugin that a component comes from, if it is known."""
    return choice.origin.version if choice.origin else None


def _learnt(predictor: Predictor, setting: Setting) -> Plain:
    """Collect the fitted parameters of a setting's metric, scaler and vote.

    Parameters that are not plain data are left out, and are fitted again after loading.
    """
    searcher = predictor.fitted.searchers[setting.space(predictor.table)]
    learnt = {"metric": searcher.index.fitted}
    if searcher.preprocessor and not setting.metric.component.raw:
        learnt["scaler"] = searcher.preprocessor.fitted
    if setting.vote.component.fit:
        learnt["vote"] = searcher.fitted_vote(setting.vote)
    return {part: parameters for part, parameters in learnt.items() if is_plain(parameters)}


def is_plain(content: Any) -> bool:
    """Check that `content` is made of only dicts, lists, tuples, text, numbers and arrays."""
    if isinstance(content, dict):
        return all(map(is_plain, [*content, *content.values()]))
    if type(content) in (list, tuple):
        return all(map(is_plain, content))
    if isinstance(content, np.ndarray | np.generic):
        return content.dtype.kind in "biuf"
    return content is None or isinstance(content, str | int | float)


def from_plain(plain: Plain, choose: ChooseAgain, jobs: int) -> Predictor:
    """Rebuild a predictor from what `to_plain` returned. `choose` finds its components."""
    if plain["format"] > FORMAT:
        raise KnnexpError(
            f"The model has format {plain['format']}, and this knnexp reads up to format {FORMAT}. "
            "Upgrade knnexp to open it."
        )
    table = _restore_table(plain)
    if plain["format"] == 1 and table.has_texts:
        for stored in plain["settings"]:
            stored["metric"]["spec"] = spec_as_released(stored["metric"]["spec"])
    settings = tuple(_restore_setting(stored, choose) for stored in plain["settings"])
    model = Model(
        settings,
        weights=plain["weights"],
        ties=plain["ties"],
        seed=plain["seed"],
        costs=plain["costs"],
    )
    predictor = Predictor(
        table=table,
        options=known_options(plain["options"]),
        model=model,
        jobs=jobs,
        labels=plain["labels"],
        fold_of_row=plain["fold_of_row"],
        held_out=plain.get("held_out"),
        has_time_folds=plain.get("has_time_folds", False),
        expected=Expectation(*plain["expected"]) if plain.get("expected") else None,
        leading_columns=plain["leading_columns"],
    )
    for setting, stored, learnt in zip(settings, plain["settings"], plain["learnt"], strict=True):
        # Another version of a plugin may need other parameters, so it is fitted again.
        if not _has_same_versions(setting, stored):
            continue
        for part, parameters in learnt.items():
            space = setting.space(table)
            if part == "vote":
                key = vote_fit_key(setting.vote, space, model.by_content)
            else:
                key = fit_key(part, space, model.by_content)
            predictor.fits.under(None)(key, parameters.copy)
    return predictor


def _restore_table(plain: Plain) -> Table:
    rows = plain["features"]
    if isinstance(rows, dict):
        from scipy.sparse import csr_array

        rows = csr_array(rows["cells"], rows["shape"])
        rows.check_format(full_check=True)
    return Table(
        Schema.model_validate(plain["schema"]),
        rows,
        target=plain["target"],
        names=plain["names"],
        positions=plain["positions"],
        texts=plain.get("texts", {}),
        shown=plain.get("shown", {}),
        of_distances=plain["of_distances"],
    )


def _restore_setting(stored: Plain, choose: ChooseAgain) -> Setting:
    choices = {part: choose(kind, stored[part]) for part, kind in PARTS.items()}
    return Setting.of(choices, stored["k"])


def _has_same_versions(setting: Setting, stored: Plain) -> bool:
    return all(
        version_of(choice) == stored[part]["version"] for part, choice in setting.parts.items()
    )


def known_options(options: Plain) -> TableOptions:
    """Read stored table options, and ignore the keys that a later version added."""
    known_keys = options.keys() & TableOptions.model_fields
    return TableOptions(**{key: options[key] for key in known_keys})
