"""Compares stored runs, or the metrics, scalers, votes or samplers within them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from knnexp.messages import KnnexpError, listing, suggestion
from knnexp.model.scoring.ranking import as_merit
from knnexp.model.setting import Part
from knnexp.results.best_settings import condition_levels
from knnexp.results.compare.across import compare_across
from knnexp.results.compare.contenders import Contender, contenders_of, told_apart_by_run
from knnexp.results.compare.differences import differences
from knnexp.results.compare.expected import Basis, Estimate
from knnexp.results.compare.format import Board, Comparison, Standing
from knnexp.results.compare.matching import (
    SameDataset,
    match_datasets,
    run_labels,
    versioned_label,
)
from knnexp.results.compare.pairs import ALL_PAIRS_UP_TO, judge_pairs
from knnexp.results.compare.significance import standard_error
from knnexp.results.overfitting import curve_of
from knnexp.results.result import RunResult
from knnexp.utils.number_format import finite_or_none

BASIS_NOTES = {
    Basis.TEST_TABLE: (
        "The expected score is the test table's, with the setting that the training table chose."
    ),
    Basis.FOLDS: (
        "The expected score takes each fold with the setting that the other folds chose, "
        "so trying more settings brings no luck."
    ),
    Basis.ROWS: (
        "The expected score takes each fifth of the held-out rows with the setting that the "
        "other rows chose, so trying more settings brings no luck."
    ),
    Basis.WHOLE_RUN_CORRECTION: (
        "A run of an earlier release without folds has only one correction for all its "
        "contenders, so its expected scores are approximate. Run it again for fair ones."
    ),
}


def compare(
    results: Sequence[RunResult], by: Part | None = None, score: str | None = None
) -> Comparison:
    """Compare the runs' models or, with `by`, their components. This needs no table."""
    if len(results) < (1 if by else 2):
        raise KnnexpError(
            "There is only one run to compare. Name another, or compare within it: "
            "--by metric, scaler, vote or sampler."
        )
    _check_score(results, score)
    runs = dict(zip(run_labels(results), results, strict=True))
    datasets = match_datasets(runs, by)
    boards = []
    pairs = []
    notes = []
    for name, by_run in datasets.items():
        score_name = score or _shared_score(by_run)
        if not any(score_name in dataset.info.scores for dataset in by_run.values()):
            notes.append(f"{name} is left out, as it has no score '{score_name}'.")
            continue
        for level, contenders in _contenders_by_level(runs, by_run, by).items():
            contenders, twin_notes = told_apart_by_run(contenders)
            estimates = _estimates(contenders, score_name)
            if not estimates:
                continue
            board = _board(name, level, score_name, contenders, estimates)
            boards.append(board)
            pairs += judge_pairs(board, contenders, estimates)
            notes += twin_notes + _remarks(board, contenders, by)
    bases = {standing.basis for board in boards for standing in board.contenders}
    notes += [note for basis, note in BASIS_NOTES.items() if basis in bases]
    ranks, across, across_notes = compare_across(boards)
    return Comparison(
        runs=list(runs),
        by=by,
        boards=boards,
        pairs=pairs,
        differences=differences(runs, datasets),
        ranks=ranks,
        across=across,
        warnings=_warnings(runs),
        notes=list(dict.fromkeys(notes + across_notes)),
    )


def compare_metrics(result: RunResult) -> Comparison:
    """Compare the metrics within one run."""
    return compare([result], by="metric")


def _check_score(results: Sequence[RunResult], score: str | None) -> None:
    stored = [name for run in results for info in run.manifest.datasets for name in info.scores]
    if score is not None and score not in stored:
        raise KnnexpError(
            f"No run stored the score '{score}'. {suggestion(score, stored)} "
            "To add a score, list it under `scores` and run again."
        )


def _shared_score(by_run: SameDataset) -> str:
    """Choose the first run's first score that every run has, or failing that its very first."""
    first, *others = (dataset.info.scores for dataset in by_run.values())
    return next((name for name in first if all(name in scores for scores in others)), first[0])


def _contenders_by_level(
    runs: dict[str, RunResult], by_run: SameDataset, by: Part | None
) -> dict[str, list[Contender]]:
    """List the contenders under each level of a swept condition. With none, the level is ""."""
    by_level = defaultdict(list)
    for run, dataset in by_run.items():
        conditions = [] if by == "sampler" else dataset.conditions
        levels = condition_levels(dataset.results(), conditions)
        for level, settings in levels.items():
            for contender in contenders_of(run, dataset, by, settings):
                if by:
                    label = versioned_label(contender.label, by, runs[run], list(runs.values()))
                    contender = replace(contender, label=label)
                by_level[level if len(levels) > 1 else ""].append(contender)
    return by_level


def _estimates(contenders: list[Contender], score: str) -> dict[str, Estimate]:
    """Work out the fair figure of each contender that has the score, by its label.

    The test table decides if all of them were scored on the same one.
    """
    scored = [contender for contender in contenders if contender.has_score(score)]
    on_test = {contender.label: contender.on_test_table(score) for contender in scored}
    infos = [contender.dataset.info for contender in scored]
    test_sizes = {info.test_rows for info in infos}
    test_labels = {info.test_fingerprint for info in infos if info.test_fingerprint}
    if all(on_test.values()) and len(test_sizes) == 1 and len(test_labels) <= 1:
        return {label: estimate for label, estimate in on_test.items() if estimate}
    return {contender.label: contender.on_held_out_rows(score) for contender in scored}


def _board(
    dataset: str,
    level: str,
    score: str,
    contenders: list[Contender],
    estimates: dict[str, Estimate],
) -> Board:
    scored = [contender for contender in contenders if contender.label in estimates]
    info = scored[0].dataset.info
    score_info = info.score(score)

    def best_first(contender: Contender) -> tuple[float, str]:
        merit = float(as_merit(estimates[contender.label].expected, score_info))
        return -float(f"{merit:.9g}"), contender.label

    baselines = {contender.dataset.info.baseline.get(score) for contender in scored}
    plugin = info.origin.get("plugin")
    return Board(
        dataset=f"{dataset}, {level}" if level else dataset,
        family=plugin["name"] if plugin else dataset,
        score=score,
        score_info=score_info,
        has_unit=not score_info.higher_is_better and not info.table.classes,
        baseline=baselines.pop() if len(baselines) == 1 else None,
        contenders=[
            _standing(contender, estimates[contender.label], score)
            for contender in sorted(scored, key=best_first)
        ],
    )


def _standing(contender: Contender, estimate: Estimate, score: str) -> Standing:
    dataset = contender.dataset
    recommended = dataset.recommended
    setting = dataset.labels(contender.chosen_setting)
    curve = curve_of(dataset, setting, score)
    se = finite_or_none(curve.se[np.searchsorted(curve.k, setting.k)])
    is_corrected = contender.is_whole_run and score == recommended.score
    if contender.is_blend:
        se = recommended.model.se if is_corrected else None
    return Standing(
        label=contender.label,
        run=contender.run,
        model=recommended.model.label if contender.is_blend else setting.label,
        setting=setting,
        settings_tried=len(contender.settings),
        expected=finite_or_none(estimate.expected),
        expected_se=finite_or_none(standard_error(estimate, dataset.info.splits)),
        basis=estimate.basis,
        validation=finite_or_none(contender.validation(score)),
        se=se,
        corrected=recommended.model.corrected if is_corrected else None,
        ks=curve.k.tolist(),
        train_curve=list(map(finite_or_none, curve.train)),
        validation_curve=list(map(finite_or_none, curve.validation)),
        se_curve=list(map(finite_or_none, curve.se)),
    )


def _remarks(board: Board, contenders: list[Contender], by: Part | None) -> list[str]:
    """Say what a reader should know about one dataset's comparison."""
    if len(contenders) == 1:
        alone = f"only one {by} was tried" if by else "only one run has results"
        return [f"On {board.dataset} {alone}, so there is nothing to set against it."]
    remarks = []
    if len(contenders) > ALL_PAIRS_UP_TO:
        remarks.append(f"On {board.dataset} the leader is tested against each of the others.")
    uses_test_table = any(standing.basis is Basis.TEST_TABLE for standing in board.contenders)
    has_test_table = any(c.dataset.recommended.test_scores for c in contenders)
    if has_test_table and not uses_test_table:
        remarks.append(
            f"On {board.dataset} not every contender was scored on the same test table, "
            "so the training table decides."
        )
    chosen_otherwise = [c.run for c in contenders if c.dataset.recommended.score != board.score]
    if chosen_otherwise:
        remarks.append(
            f"The comparison is on {board.score_info.title}, which is not the score that chose "
            f"the models of {listing(dict.fromkeys(chosen_otherwise))}."
        )
    return remarks


def _warnings(runs: dict[str, RunResult]) -> list[str]:
    """Repeat the runs' own warnings, each with its run and dataset."""
    warnings = []
    for label, run in runs.items():
        for dataset in run.datasets:
            source = label if len(run.datasets) == 1 else f"{label}, {dataset.name}"
            warnings += [f"{source}: {n.text}" for n in dataset.info.notices if n.warning]
    return warnings
