"""From an estimator's parameters to one setting: checked as a config is, and tuned as a run is."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from knnexp.analysis.recommend import recommend
from knnexp.builtin import load_registry
from knnexp.config.document import Document
from knnexp.config.errors import check_keys
from knnexp.config.schema import Config
from knnexp.data.column_names import for_column
from knnexp.data.folds import make_folds
from knnexp.data.options import TableOptions
from knnexp.data.schema import Schema
from knnexp.data.table import Table
from knnexp.messages import KnnexpError, Notice, suggestion
from knnexp.model.predictor import Predictor
from knnexp.plugin.choice import Choice
from knnexp.plugin.components import Metric, Scaler, Vote
from knnexp.scoring.scores import DEFAULT_SCORES
from knnexp.sweep.execute import run_sweep
from knnexp.sweep.limits import check_jobs
from knnexp.sweep.make_plan import make_plan

COLUMN_KEYS = (
    *("id", "ignore", "features", "categorical", "ordered"),
    *("weights", "missing", "decimal", "date_format"),
)


@dataclass(frozen=True)
class Settled:
    """An estimator's parameters, checked."""

    config: Config
    options: TableOptions
    scaler: Choice[Scaler]
    metric: Choice[Metric]
    vote: Choice[Vote]
    jobs: int | None


def settle(parameters: Mapping[str, Any]) -> Settled:
    keys, jobs = parameters["dataset"] or {}, parameters["jobs"]
    if not isinstance(keys, Mapping):
        raise KnnexpError("`dataset` is a dict of keys, such as {'categorical': ['region']}.")
    for key in keys.keys() - COLUMN_KEYS:
        raise KnnexpError(f"`dataset` takes no key '{key}' here. {suggestion(key, COLUMN_KEYS)}")
    check_jobs(jobs)
    values = {name: parameters[name] for name in ("k", "ties", "plugins", "validation", "seed")}
    config = check_keys(Document({**values, "dataset": keys, "scores": parameters["scoring"]}))
    registry = load_registry([path.expanduser() for path in config.plugins])
    return Settled(
        config,
        TableOptions(**keys),
        registry.choose(Scaler, parameters["scaler"]),
        registry.choose(Metric, parameters["metric"]),
        registry.choose(Vote, parameters["vote"]),
        jobs,
    )


def tune(table: Table, settled: Settled) -> tuple[Predictor, pd.DataFrame | None]:
    """The setting to predict with, and the validation curve if k had to be chosen."""
    config, curve, notices = settled.config, None, list(table.notices)
    ks = [1] if config.k == "auto" else config.k
    k = ks[0]
    if k > len(table):
        raise KnnexpError(
            f"k = {k} needs as many training rows, but n_samples={len(table)}. Lower k."
        )
    # With one label every k gives the same answer.
    if (config.k == "auto" or len(ks) > 1) and table.target.min() < table.target.max():
        k, curve, said = _sweep(table, settled)
        notices += said
    parts = settled.scaler, settled.metric, settled.vote
    predictor = Predictor(
        table, settled.options, *parts, k, config.ties, config.seed, settled.jobs, notices
    )
    return predictor, curve


def _sweep(table: Table, settled: Settled) -> tuple[int, pd.DataFrame, list[Notice]]:
    config = settled.config
    score = (config.scores or DEFAULT_SCORES[table.schema.task])[0]
    _, folds = make_folds(table, config.validation, config.seed, [score])
    plan = make_plan(
        table,
        folds,
        scalers=[settled.scaler],
        metrics=[settled.metric],
        votes=[settled.vote],
        k=config.k,
        scores=[score],
        ties=config.ties,
        train_rows=0,
        seed=config.seed,
    )
    sweep = run_sweep(plan, jobs=settled.jobs)
    curve = sweep.curves[score]
    results = sweep.settings.assign(score=score, validation=curve.validation, se=curve.se)
    k = plan.ks[recommend(results, score)]
    return k, results[["k", "score", "validation", "se"]], [*folds.notices, *plan.notices]


def column_keys(schema: Schema, options: TableOptions) -> dict[str, Any]:
    """Dataset keys that read a run's features the same way, and name no other column."""
    columns, missing = schema.features, options.missing
    if isinstance(missing, dict):
        missing = {c.name: codes for c in columns if (codes := for_column(missing, c.name))}
    keys = {
        "features": [c.name for c in columns],
        "categorical": [c.name for c in columns if c.kind == "category"],
        "ordered": {c.name: c.categories for c in columns if c.kind == "ordered"},
        "weights": {c.name: c.weight for c in columns if c.weight != 1},
        "date_format": {c.name: c.date_format for c in columns if c.date_format},
        "missing": missing,
        "decimal": options.decimal,
    }
    return {key: value for key, value in keys.items() if value}
