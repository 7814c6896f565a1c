"""From an estimator's parameters to a model: checked as a config is, and tuned as a run is."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from knnexp.data.column_names import for_column
from knnexp.data.folds import make_folds
from knnexp.data.options import TableOptions
from knnexp.data.table import Table
from knnexp.experiment.config.document import Document
from knnexp.experiment.config.errors import check_keys
from knnexp.experiment.config.schema import Config
from knnexp.experiment.objective import cost_matrix, positive_class, scorers
from knnexp.experiment.sweep.execute import run_sweep
from knnexp.experiment.sweep.make_plan import make_plan, with_auto_k
from knnexp.experiment.sweep.result import score_table
from knnexp.messages import KnnexpError, Notice, suggestion
from knnexp.model.serving.predictor import Predictor
from knnexp.model.setting import PARTS, Model, Setting
from knnexp.plugins.builtin import load_registry
from knnexp.plugins.components import Score
from knnexp.results.best_settings import recommend

COLUMN_KEYS = (
    *("id", "ignore", "features", "text", "categorical", "ordered"),
    *("weights", "missing", "decimal", "date_format"),
)


class Parameters:
    """An estimator's, checked."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        keys = given["dataset"] or {}
        if not isinstance(keys, Mapping):
            raise KnnexpError("`dataset` is a dict of keys, such as {'categorical': ['region']}.")
        for key in keys.keys() - COLUMN_KEYS:
            raise KnnexpError(
                f"`dataset` takes no key '{key}' here. {suggestion(key, COLUMN_KEYS)}"
            )
        values = {name: given[name] for name in ("k", "ties", "plugins", "validation", "seed")}
        self.config: Config = check_keys(Document({**values, "dataset": keys}))
        self.options, self._costs = TableOptions(**keys), given["costs"]
        registry = load_registry([path.expanduser() for path in self.config.plugins])
        self._scores = [registry.choose(Score, given["scoring"])] if given["scoring"] else []
        self._members: list[Any] = [{"weight": 1.0, **own} for own in given["blend"] or [{}]]
        self._settings = [
            Setting.of(
                {p: registry.choose(kind, own.get(p, given[p])) for p, kind in PARTS.items()},
                own.get("k", 1),
            )
            for own in self._members
        ]
        self.row_kinds = self._settings[0].metric.component.row_kinds

    def model(self, table: Table, jobs: int) -> tuple[Model, pd.DataFrame | None, list[Notice]]:
        """With the validation curve, if k had to be chosen."""
        config, total = self.config, sum(own["weight"] for own in self._members)
        ks = [1] if config.k == "auto" else config.k
        k, curve = ks[0], None
        notices: list[Notice] = []
        tunes = (config.k == "auto" or len(ks) > 1) and not all("k" in own for own in self._members)
        # With one label every k gives the same answer.
        if tunes and table.target.min() < table.target.max():
            k, curve, notices = self._sweep(table, jobs)
        pairs = zip(self._settings, self._members, strict=True)
        settings = tuple(replace(setting, k=own.get("k", k)) for setting, own in pairs)
        if (largest := max(setting.k for setting in settings)) > len(table):
            raise KnnexpError(
                f"k = {largest} needs as many training rows, but n_samples={len(table)}. Lower k."
            )
        weights = tuple(own["weight"] / total for own in self._members)
        return (
            Model(settings, weights, config.ties, config.seed, cost_matrix(table, self._costs)),
            curve,
            notices,
        )

    def _sweep(self, table: Table, jobs: int) -> tuple[int, pd.DataFrame, list[Notice]]:
        config, positive = self.config, positive_class(table, None)
        score = scorers(table, self._scores, positive, None)[0]
        _, folds = make_folds(table, config.validation, config.seed, pools_ranks=score.pools_ranks)
        grid = {f"{part}s": [choice] for part, choice in self._settings[0].parts.items()}
        rules = {"ties": config.ties, "seed": config.seed, "train_rows": 0, "positive": positive}
        plan = with_auto_k(make_plan(table, folds, config.k, scores=[score], **grid, **rules), jobs)
        results = score_table(plan, run_sweep(plan, jobs=jobs), score.name)
        k = int(results["k"].to_numpy()[recommend(results, score)])
        return k, results[["k", "score", "validation", "se"]], plan.notices


def parameters_of(predictor: Predictor) -> dict[str, Any]:
    """Those that would fit the same model again, on other rows."""
    model, classes = predictor.model, predictor.table.schema.classes
    members = [
        {part: c.label if c.origin else c.component for part, c in setting.parts.items()}
        | {"k": setting.k}
        for setting in model.settings
    ]
    origins = [
        choice.origin for s in model.settings for choice in s.parts.values() if choice.origin
    ]
    costs = None if model.costs is None else model.costs.tolist()
    return members[0] | {
        "blend": [own | {"weight": w} for own, w in zip(members, model.weights, strict=True)]
        if members[1:]
        else None,
        "costs": costs
        and {
            a: dict(zip(classes, row, strict=True)) for a, row in zip(classes, costs, strict=True)
        },
        "ties": model.ties,
        "dataset": _column_keys(predictor.table, predictor.options),
        "plugins": tuple({one.location: 0 for one in origins if one.source is not None}),
        "seed": model.seed,
    }


def _column_keys(table: Table, options: TableOptions) -> dict[str, Any]:
    """Dataset keys that read a run's features the same way, and name no other column."""
    columns, missing = table.schema.features, options.missing
    if table.kind != "dense" or not table.schema.columns:
        return {"text": columns[0].name} if table.kind == "text" else {}
    if isinstance(missing, dict):
        missing = {c.name: codes for c in columns if (codes := for_column(missing, c.name))}
    marks = [c.decimal or "." for c in columns if c.decimal or c.unit]
    keys = {
        "features": [c.name for c in columns],
        "categorical": [c.name for c in columns if c.kind == "category"],
        "ordered": {c.name: c.categories for c in columns if c.kind == "ordered"},
        "weights": {c.name: c.weight for c in columns if c.weight != 1},
        "date_format": {c.name: c.date_format for c in columns if c.date_format},
        "missing": missing,
        "decimal": options.decimal or (marks[0] if marks else None),
    }
    return {key: value for key, value in keys.items() if value}
