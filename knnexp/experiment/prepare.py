"""From a checked config to a plan for each dataset: all that can go wrong before the sweep."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from knnexp.data.folds import TINY_ROWS, make_folds
from knnexp.data.table import Queries
from knnexp.experiment.audit.doubts import spanning_copies, swamping
from knnexp.experiment.audit.run_checks import Audited, audit
from knnexp.experiment.config.experiment import Experiment
from knnexp.experiment.config.sources import Source
from knnexp.experiment.objective import cost_matrix, positive_class, scorers
from knnexp.experiment.sweep.default_grid import default_metrics, default_scalers, default_votes
from knnexp.experiment.sweep.limits import check_fits, check_memory
from knnexp.experiment.sweep.make_plan import make_plan, with_auto_k
from knnexp.experiment.sweep.plan import Plan
from knnexp.messages import KnnexpError, Notice, listing
from knnexp.model.fitting.searcher import fit_searcher
from knnexp.model.serving.predictor import read_queries
from knnexp.model.warm_up import start_warm_up
from knnexp.plugins.components import Component, Metric, Sampler, Scaler, Vote
from knnexp.plugins.registry import BUILTIN
from knnexp.results.format.manifest import Select
from knnexp.utils.threads import log


@dataclass(frozen=True)
class Prepared:
    """A plan, with what stays at home when the plan travels to a worker."""

    data: Audited
    plan: Plan
    select: Select
    queries: Queries | None
    notices: list[Notice]

    @property
    def name(self) -> str:
        return self.data.source.name


def prepare(experiment: Experiment, sources: Sequence[Source], jobs: int) -> list[Prepared]:
    """Every dataset is checked before any is searched, as `k: auto` may take a trial search."""
    validation = experiment.config.validation
    pairs = max(len(experiment.scalers), 1) * max(len(experiment.metrics), 1)
    check_fits(pairs, (validation.folds or 1) * (validation.repeats or 1))
    if jobs > 1:
        start_warm_up()
    checked = []
    for source in sources:
        try:
            checked.append(_checked(experiment, audit(experiment, source, jobs)))
        except KnnexpError as error:
            if len(sources) == 1:
                raise
            raise KnnexpError(f"{error}\nThis is about the dataset '{source.name}'.") from None
    slow = [list(_slow_metrics(own.plan)) for own in checked]
    for notice in itertools.chain(*slow):
        log.info("%s", notice.text)  # at once, since the trial of `k: auto` is slow too
    prepared = [
        replace(own, plan=with_auto_k(own.plan, jobs), notices=[*own.notices, *notices])
        for own, notices in zip(checked, slow, strict=True)
    ]
    check_memory([own.plan for own in prepared])
    return prepared


def _checked(experiment: Experiment, data: Audited) -> Prepared:
    config, document, table = experiment.config, experiment.document, data.table
    with document.at():
        positive, costs = positive_class(table, config.positive), cost_matrix(table, config.costs)
        named = config.positive is not None or costs is not None
        scores = scorers(table, experiment.scores, positive, costs, named)
    with document.at("validation"):
        ranks = any(scorer.pools_ranks for scorer in scores)
        if data.dependence:
            swept, folds = table, data.dependence.folds
        else:
            swept, folds = make_folds(
                table, config.validation, config.seed, data.test, pools_ranks=ranks
            )
    if swept.classes > table.classes:  # the test rows bring labels of their own
        costs = cost_matrix(swept, config.costs)
        scores = scorers(swept, experiment.scores, positive, costs, named)
    defaults: dict[type[Component], list[str]] = {
        Scaler: default_scalers(swept, folds, bool(experiment.metrics)),
        Metric: default_metrics(swept, folds, bool(experiment.scalers)),
        Vote: default_votes(swept, folds, config.k, scores[0], costs is not None),
        Sampler: ["none"],
    }
    grid: dict[str, Any] = {}
    for kind, labels in defaults.items():
        key = f"{kind.kind}s"
        own = (experiment.registry.choose(kind, f"{BUILTIN}/{label}") for label in labels)
        grid[key] = getattr(experiment, key) or list(own)
    left_to_us = [key for key in ("scalers", "metrics", "votes") if not getattr(experiment, key)]
    blends = len(left_to_us) == 3 and len(table) > TINY_ROWS
    select = config.select if config.select != "auto" else "blend" if blends else "best"
    with document.at():
        plan = make_plan(
            swept,
            folds,
            config.k,
            **grid,
            scores=scores,
            ties=config.ties,
            train_rows=config.train_rows,
            seed=config.seed,
            blends=select == "blend",
            costs=costs,
            positive=positive,
        )
    queries = None
    if experiment.predict is not None:
        with document.at("predict"):
            queries = read_queries(experiment.predict, table, data.source.options)
    notices = [*data.notices, *(queries.notices if queries else []), *plan.notices]
    notices += spanning_copies(swept, folds)
    if table.kind == "dense" and _is_unscaled(plan):
        notices += swamping(data.evidence)
    if chosen := [f"{key} [{listing(c.label for c in grid[key])}]" for key in left_to_us]:
        notices.append(Notice(f"Chosen to suit the table: {'; '.join(chosen)}."))
    return Prepared(data, plan, select, queries, list(dict.fromkeys(notices)))


def _is_unscaled(plan: Plan) -> bool:
    """Whether one wide column could swamp the distance in every setting."""
    return all(scaler.component.name == "none" for scaler in plan.scalers) and not all(
        metric.component.raw for metric in plan.metrics
    )


def _slow_metrics(plan: Plan) -> Iterator[Notice]:
    """A plugin's metric is fitted once now, so that its user need not wait to learn of it."""
    one_each = {space.metric.component.name: space for space in plan.searches}
    for space in one_each.values():
        if space.metric.provider != BUILTIN and plan.table.kind == "dense":
            with suppress(KnnexpError):  # the sweep says it, with the rows' names
                searcher = fit_searcher(plan.table, plan.folds[-1].train, space, plan.seed)
                searches = sum(
                    own.metric.component is space.metric.component for own in plan.searches
                )
                queries = plan.fold_sizes[1] * len(plan.folds) + plan.trained_rows
                yield from searcher.slowness(searches * queries * searcher.size)
