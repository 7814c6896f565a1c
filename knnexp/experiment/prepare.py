"""Turns a checked config into a plan for each dataset: all that can go wrong before the sweep."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from knnexp.data.folds import TINY_ROWS, Folds, make_folds
from knnexp.data.table import Queries, Table
from knnexp.experiment.audit.doubts import spanning_copies, swamping
from knnexp.experiment.audit.run_checks import CheckedData, read_and_check
from knnexp.experiment.config.experiment import Experiment
from knnexp.experiment.config.sources import Source
from knnexp.experiment.objective import (
    classwise_costs,
    cost_matrix,
    positive_class,
    scorers,
    threshold_scorer,
)
from knnexp.experiment.sweep.default_grid import Grid, plain_grid, tuned_grid
from knnexp.experiment.sweep.effort import race_rows
from knnexp.experiment.sweep.limits import check_fits, check_memory
from knnexp.experiment.sweep.make_plan import make_plan, with_auto_k
from knnexp.experiment.sweep.plan import Plan
from knnexp.messages import KnnexpError, Notice, listing
from knnexp.model.fitting.searcher import fit_searcher
from knnexp.model.scoring.scorer import Scorer
from knnexp.model.serving.predictor import read_queries
from knnexp.model.warm_up import start_warm_up
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Component, Metric, Sampler, Scaler, Vote
from knnexp.plugins.registry import BUILTIN
from knnexp.results.format.manifest import Select
from knnexp.utils.threads import log

TUNED_KEYS = ("scalers", "metrics", "votes")


@dataclass(frozen=True)
class PreparedDataset:
    """A plan, with what stays at home when the plan travels to a worker."""

    data: CheckedData
    plan: Plan
    select: Select
    is_tuned: bool
    queries: Queries | None  # the rows under the config's `predict:`
    notices: list[Notice]
    unsettled_keys: list[str]  # whose defaults do more than a list of the same names would

    @property
    def name(self) -> str:
        return self.data.source.name


def prepare(experiment: Experiment, sources: Sequence[Source], jobs: int) -> list[PreparedDataset]:
    """Read, check and plan each dataset.

    All are checked before any is searched, as `k: auto` may take a trial search.
    """
    validation = experiment.config.validation
    n_searches = max(len(experiment.scalers), 1) * max(len(experiment.metrics), 1)
    check_fits(n_searches, (validation.folds or 1) * (validation.repeats or 1))
    if jobs > 1:
        start_warm_up()
    planned = []
    for source in sources:
        try:
            planned.append(_plan_dataset(experiment, read_and_check(experiment, source, jobs)))
        except KnnexpError as error:
            if len(sources) == 1:
                raise
            raise KnnexpError(f"{error}\nThis is about the dataset '{source.name}'.") from None
    for prepared in planned:
        for notice in _slow_metric_notices(prepared.plan):
            log.info("%s", notice.text)  # at once, since the trial of `k: auto` is slow too
            prepared.notices.append(notice)
    datasets = [replace(prepared, plan=with_auto_k(prepared.plan, jobs)) for prepared in planned]
    check_memory([prepared.plan for prepared in datasets])
    return datasets


def _plan_dataset(experiment: Experiment, data: CheckedData) -> PreparedDataset:
    config = experiment.config
    document = experiment.document
    names_a_class = config.positive is not None or config.costs is not None
    with document.at():
        positive = positive_class(data.table, config.positive)
        costs = cost_matrix(data.table, config.costs)
        scores = scorers(data.table, experiment.scores, positive, costs, names_a_class)
    with document.at("validation"):
        table, folds = _split(experiment, data, scores)
    if table.classes > data.table.classes:  # the test rows bring labels of their own
        costs = cost_matrix(table, config.costs)
        scores = scorers(table, experiment.scores, positive, costs, names_a_class)
    defaulted_keys = [key for key in TUNED_KEYS if not getattr(experiment, key)]
    is_tuned = experiment.is_tuned
    default = tuned_grid(table, folds, config.k) if is_tuned else plain_grid(table)
    grid = _grid(experiment, default)
    tuning_scorer = None
    if costs is None and "votes" in defaulted_keys:  # a vote that is named is counted as it is
        costs = classwise_costs(table, scores[0])
        tuning_scorer = threshold_scorer(scores[0])
    select = config.select
    if select == "auto":
        has_one_k = config.k != "auto" and len(config.k) == 1
        blends = is_tuned and len(data.table) > TINY_ROWS and not has_one_k
        select = "blend" if blends else "best"
    with document.at():
        plan = make_plan(
            table,
            folds,
            config.k,
            **grid,
            scores=scores,
            ties=config.ties,
            train_rows=config.train_rows,
            seed=config.seed,
            blends=select == "blend",
            costs=costs,
            threshold_scorer=tuning_scorer,
            positive=positive,
            votes_by_metric=default.votes_by_metric,
            race_rows=race_rows(folds) if default.votes_by_metric and select == "blend" else None,
        )
    notices = list(data.notices)
    queries = None
    if experiment.predict is not None:
        with document.at("predict"):
            queries = read_queries(experiment.predict, data.table, data.source.options)
        notices += queries.notices
    notices += plan.notices
    notices += spanning_copies(table, folds)
    if table.kind == "dense" and _is_unscaled(plan):
        notices += swamping(data.evidence)
    if defaulted_keys and not default.votes_by_metric:
        lists = [f"{key} [{listing(part.label for part in grid[key])}]" for key in defaulted_keys]
        notices.append(Notice(f"By default, the sweep has {'; '.join(lists)}."))
    needs_defaults = is_tuned or (costs is not None and config.costs is None)
    unsettled_keys = defaulted_keys if needs_defaults else []
    notices = list(dict.fromkeys(notices))
    return PreparedDataset(data, plan, select, is_tuned, queries, notices, unsettled_keys)


def _split(experiment: Experiment, data: CheckedData, scores: list[Scorer]) -> tuple[Table, Folds]:
    """Return the folds, and the table that they index."""
    config = experiment.config
    if data.split:
        return data.table, data.split.folds(data.table, config.seed)
    pools_ranks = any(scorer.pools_ranks for scorer in scores)
    return make_folds(
        data.table, config.validation, config.seed, data.test, pools_ranks=pools_ranks
    )


def _grid(experiment: Experiment, default: Grid) -> dict[str, list[Choice[Any]]]:
    """Return the components to sweep: the config's own, or else the defaults for this table."""
    defaults: dict[type[Component], list[str]] = {
        Scaler: default.scalers,
        Metric: default.metrics,
        Vote: default.votes,
        Sampler: ["none"],
    }
    grid = {}
    for kind, labels in defaults.items():
        key = f"{kind.kind}s"
        grid[key] = getattr(experiment, key) or [
            experiment.registry.choose(kind, f"{BUILTIN}/{label}") for label in labels
        ]
    return grid


def _is_unscaled(plan: Plan) -> bool:
    """Say whether one wide column could swamp the distance in every setting."""
    scales = any(scaler.component.name != "none" for scaler in plan.scalers)
    return not scales and not all(metric.component.raw for metric in plan.metrics)


def _slow_metric_notices(plan: Plan) -> Iterator[Notice]:
    """Fit each plugin's metric once, so that its user hears at once if it runs as plain Python."""
    if plan.table.kind != "dense":
        return
    n_queries = plan.fold_sizes[1] * len(plan.folds) + plan.trained_rows
    space_of_metric = {space.metric.component.name: space for space in plan.searches}
    for space in space_of_metric.values():
        if space.metric.provider == BUILTIN:
            continue
        metric = space.metric.component
        n_searches = sum(other.metric.component is metric for other in plan.searches)
        with suppress(KnnexpError):  # the sweep reports it, with the rows' names
            searcher = fit_searcher(plan.table, plan.folds[-1].train, space, plan.seed)
            yield from searcher.slowness(n_searches * n_queries * searcher.size)
