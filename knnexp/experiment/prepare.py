"""From a checked config to a plan for each dataset: all that can go wrong before the sweep."""

from collections.abc import Sequence
from dataclasses import dataclass

from knnexp.config.experiment import Experiment
from knnexp.config.sources import Source, materialise
from knnexp.data.audit import audit
from knnexp.data.folds import Folds, make_folds
from knnexp.data.read.loading import load_queries, load_table
from knnexp.data.table import Queries, Table
from knnexp.messages import KnnexpError, Notice, listing
from knnexp.scoring.scores import DEFAULT_SCORES
from knnexp.sweep.default_grid import default_grid
from knnexp.sweep.k_grid import within_fold
from knnexp.sweep.make_plan import check_task, make_plan
from knnexp.sweep.plan import Plan


@dataclass(frozen=True)
class Study:
    """One dataset, ready to sweep."""

    source: Source
    table: Table  # the training rows alone, whatever the validation
    test: Table | None  # None where the test table is the validation set
    queries: Queries | None
    plan: Plan
    notices: list[Notice]


@dataclass(frozen=True)
class _Split:
    source: Source
    table: Table
    test: Table | None
    queries: Queries | None
    swept: Table  # with the test rows, where they are the validation set
    folds: Folds
    scores: list[str]


def read_tables(experiment: Experiment, source: Source) -> tuple[Table, Table | None]:
    """A dataset's training and test tables."""
    config = experiment.config
    with experiment.document.blame(source.keys, ("validation", "column")):
        return load_table(
            materialise(source.table, config.seed),
            source.options,
            test=source.test,
            split_column=config.validation.column,
        )


def prepare(experiment: Experiment, sources: Sequence[Source]) -> list[Study]:
    """Every dataset is checked before any is planned, since `k: auto` may take a trial search."""
    splits = []
    for source in sources:
        try:
            splits.append(_read_and_split(experiment, source))
        except KnnexpError as error:
            if len(sources) == 1:
                raise
            raise KnnexpError(f"{error}\nThis is about the dataset '{source.name}'.") from None
    return [_study(experiment, split) for split in splits]


def _read_and_split(experiment: Experiment, source: Source) -> _Split:
    config, document = experiment.config, experiment.document
    table, test = read_tables(experiment, source)
    scores = list(dict.fromkeys(config.scores or DEFAULT_SCORES[table.schema.task]))
    with document.blame(("scores",), ("metrics",), ("scalers",), ("votes",)):
        check_task(table, [*experiment.scalers, *experiment.metrics, *experiment.votes], scores)
    with document.blame(otherwise=("validation",)):
        swept, folds = make_folds(table, config.validation, config.seed, scores, test)
    if config.k != "auto":
        with document.blame(otherwise=("k",)):
            within_fold(config.k, folds.smallest_train)
    queries = None
    if experiment.predict is not None:
        with document.blame(("predict",), otherwise=("predict",)):
            queries = load_queries(experiment.predict, table.schema, source.options)
    return _Split(source, table, test, queries, swept, folds, scores)


def _study(experiment: Experiment, split: _Split) -> Study:
    config = experiment.config
    scalers, metrics, votes = default_grid(
        split.swept, experiment.registry, split.folds, split.scores[0]
    )
    plan = make_plan(
        split.swept,
        split.folds,
        scalers=experiment.scalers or scalers,
        metrics=experiment.metrics or metrics,
        votes=experiment.votes or votes,
        k=config.k,
        scores=split.scores,
        ties=config.ties,
        train_rows=config.train_rows,
        seed=config.seed,
    )
    parts = (split.table, split.test, split.queries, split.folds, plan)
    notices = [
        *(notice for part in parts if part is not None for notice in part.notices),
        *audit(split.swept, split.folds, unscaled=_is_unscaled(plan)),
        *_default_grid_notices(experiment, plan),
    ]
    test = None if split.folds.method == "test" else split.test
    return Study(split.source, split.table, test, split.queries, plan, list(dict.fromkeys(notices)))


def _is_unscaled(plan: Plan) -> bool:
    """Whether one wide column could swamp the distance in every setting."""
    return all(scaler.component.name == "none" for scaler in plan.scalers) and not all(
        metric.component.raw for metric in plan.metrics
    )


def _default_grid_notices(experiment: Experiment, plan: Plan) -> list[Notice]:
    filled = [
        f"{key} [{listing(choice.label for choice in getattr(plan, key))}]"
        for key in ("scalers", "metrics", "votes")
        if not getattr(experiment, key)
    ]
    return [Notice(f"Chosen to suit the table: {'; '.join(filled)}.")] if filled else []
