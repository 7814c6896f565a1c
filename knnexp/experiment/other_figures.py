"""The scores that stand beside the headline: for other kinds of new row, and without suspects."""

from dataclasses import replace

from knnexp.experiment.audit.split import Split
from knnexp.experiment.prepare import PreparedDataset
from knnexp.experiment.selection.select_model import select_model
from knnexp.experiment.sweep.plan import Plan
from knnexp.experiment.workers import Workers
from knnexp.messages import KnnexpError, joined
from knnexp.model.setting import Model
from knnexp.results.format.manifest import OtherFigure, OtherSplit

MAX_QUICK_K = 50
QUICK_METRICS = ("manhattan", "learned_weights", "learned_effects")
QUICK_VOTES = ("majority", "adjusted")


def score_other_splits(
    prepared: PreparedDataset, model: Model, workers: Workers
) -> list[OtherSplit]:
    """Estimate the score under each split that the audit found plausible, beside the run's own."""
    lines = []
    for split in prepared.data.other_splits:
        try:
            plan = _quick_plan(prepared, split, model)
            if split.unusable and not plan.table.schema.features and not plan.table.schema.texts:
                continue  # such a new row has nothing to be predicted from
            fitter, sweep = workers.sweep(prepared.name, plan)
            expected = select_model(fitter, sweep, "best", is_tuned=False).used.expected
        except KnnexpError:  # the score may be undefined on those folds, which costs only a line
            continue
        lines.append(OtherSplit(method=split.method, column=split.column, value=expected))
    return lines


def _quick_plan(prepared: PreparedDataset, split: Split, model: Model) -> Plan:
    """Plan a small sweep under another split, with the parts that the model's first setting has.

    Other folds may favour another k or another vote, so those are chosen again.
    """
    plan = prepared.plan
    table = (prepared.data.table_for_other_splits or plan.table).without_columns(split.unusable)
    folds = split.folds(table, plan.seed).first_repeat()
    leading = model.settings[0]
    scalers = [leading.scaler]
    metrics = [leading.metric]
    votes = [vote for vote in plan.votes if vote == leading.vote or not vote.component.decide]
    if plan.votes_by_metric:
        # These can use a subject or a trend that the run's own folds could not.
        metrics = [metric for metric in plan.metrics if metric.label in QUICK_METRICS]
        votes = [vote for vote in plan.votes if vote.label in QUICK_VOTES]
    ks = [k for k in plan.ks if k <= MAX_QUICK_K or not plan.auto_k]
    return replace(
        plan,
        table=table,
        folds=folds,
        scalers=scalers,
        metrics=metrics,
        samplers=[leading.sampler],
        votes=votes,
        ks=sorted({min(k, folds.smallest_train) for k in ks}),
        train_rows=0,
        blends=False,
        race_rows=None,
    )


def score_without_suspects(prepared: PreparedDataset, workers: Workers) -> OtherFigure | None:
    """Run the sweep again without the columns that may give the target away, if there are any."""
    if not prepared.data.suspect:
        return None
    columns = prepared.data.suspect.columns
    table = prepared.plan.table.without_columns(columns)
    fitter, sweep = workers.sweep(prepared.name, replace(prepared.plan, table=table, train_rows=0))
    used = select_model(fitter, sweep, prepared.select, is_tuned=prepared.is_tuned).used
    terms = joined(map(repr, columns))
    return OtherFigure(value=used.expected, interval=used.correction.interval, terms=terms)
