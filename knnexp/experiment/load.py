"""Settles the table and the model to predict with: from a run, from a config or from a file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from knnexp.experiment.audit.run_checks import read_and_check
from knnexp.experiment.config.experiment import Experiment
from knnexp.experiment.config.sources import Data
from knnexp.experiment.config.yaml_reader import SUFFIXES
from knnexp.experiment.origin import (
    find_stored_component,
    read_stored_training_table,
    stored_origin,
)
from knnexp.experiment.prepare import PreparedDataset, prepare
from knnexp.experiment.runner import Workers, run_experiment
from knnexp.experiment.sweep.fold_fitter import FoldFitter
from knnexp.experiment.sweep.plan import Plan
from knnexp.messages import KnnexpError, Notice, listing, suggestion
from knnexp.model.scoring.costs import costs_at
from knnexp.model.serving.model_file import has_model_checksum, read_model, write_model
from knnexp.model.serving.plain_data import from_plain, to_plain
from knnexp.model.serving.predictor import Predictor, read_queries, typed_labels
from knnexp.model.setting import PARTS, Model, Part, Setting
from knnexp.plugins.builtin import builtin
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Sampler
from knnexp.plugins.registry import BUILTIN, Registry
from knnexp.results.format.manifest import StoredSetting
from knnexp.results.held_out_rows import HeldOutRows
from knnexp.results.result import DatasetResult, RunResult
from knnexp.utils.arrays import Floats, Ints
from knnexp.utils.version import VERSION

NCA_UNCHANGED_UP_TO_ROWS = 2000


@dataclass(frozen=True)
class Overrides:
    """Parts to use in place of the best single setting's. With any of them, there is no blend."""

    k: int | None = None
    scaler: Any = None
    metric: Any = None
    vote: Any = None
    sampler: Any = None

    def resolved(self, registry: Registry) -> dict[str, Any]:
        given = {part: spec for part in PARTS if (spec := getattr(self, part)) is not None}
        choices = {part: registry.choose(PARTS[part], spec) for part, spec in given.items()}
        return choices | ({} if self.k is None else {"k": self.k})


def dataset_number(wanted: str | None, datasets: Sequence[str]) -> int:
    if wanted is None and len(datasets) > 1:
        raise KnnexpError(
            f"There are several datasets: {listing(datasets)}. "
            "Name one with --dataset (in Python, dataset=)."
        )
    if wanted is not None and wanted not in datasets:
        raise KnnexpError(f"There is no dataset '{wanted}'. {suggestion(wanted, datasets)}")
    return 0 if wanted is None else datasets.index(wanted)


def predictor_from_run(
    result: RunResult,
    name: str | None,
    overrides: Overrides,
    registry: Registry,
    jobs: int,
    prepared: Sequence[PreparedDataset] = (),
    data: Data | None = None,
) -> Predictor:
    """Make the predictor of one dataset of a run.

    A run in memory has its `prepared` datasets. For a stored run the table is read again, from
    `data` if it has moved, and the components are found by their names.
    """
    number = dataset_number(name, [dataset.name for dataset in result.datasets])
    dataset = result.datasets[number]
    info = dataset.info
    changes = overrides.resolved(registry)
    notices = []

    def stored_choice(stored: StoredSetting, part: Part) -> Choice[Any]:
        if part not in stored.specs:  # the first release had no samplers
            return builtin(Sampler, "none")
        provider = stored.providers[part]
        choice = find_stored_component(registry, PARTS[part], stored.specs[part], provider)
        notices.extend(_change_of_code(choice, result.manifest.plugins.get(provider)))
        notices.extend(_change_of_method(choice, result.manifest.version, info.rows))
        return choice

    if prepared:
        model = _model_of(dataset, partial(_planned_choice, prepared[number].plan), changes)
        table = prepared[number].data.table
        data = prepared[number].data.source.table
    else:
        model = _model_of(dataset, stored_choice, changes)
        table = read_stored_training_table(info, registry, data)
    if model.costs is not None:  # the test rows may have brought labels of their own
        model = replace(model, costs=model.costs[: table.classes, : table.classes])
    importance = dataset.diagnostics.importance if dataset.diagnostics else None
    return Predictor(
        table=table,
        options=stored_origin(info).options,
        model=model,
        jobs=jobs,
        labels=typed_labels(table.schema, data),
        fold_of_row=dataset.fold_of_row,
        held_out_errors=None if changes else _held_out_errors(dataset),
        leading_columns=[column.name for column in importance.columns] if importance else [],
        notices=list(dict.fromkeys(notices)),
    )


def predict_held_out_rows(
    dataset: DatasetResult, prepared: PreparedDataset, jobs: int
) -> HeldOutRows:
    """Cross-validate the model of a run in memory, for the first repeat."""
    plan = prepared.plan
    model = _model_of(dataset, partial(_planned_choice, plan), {})
    (predictions,) = FoldFitter(plan, jobs).held_out_predictions(model, repeats=1)
    return HeldOutRows.of(predictions, plan.table, plan.folds.assignment[0])


def _planned_choice(plan: Plan, stored: StoredSetting, part: Part) -> Choice[Any]:
    """Find one part of a stored setting among the plan's own components."""
    choices: list[Choice[Any]] = getattr(plan, f"{part}s")
    return next(choice for choice in choices if choice.label == getattr(stored, part))


def _model_of(
    dataset: DatasetResult,
    find_choice: Callable[[StoredSetting, Part], Choice[Any]],
    changes: dict[str, Any],
) -> Model:
    """Rebuild a run's model or, given `changes`, its best single setting with those."""
    info = dataset.info
    recommended = dataset.recommended
    origin = stored_origin(info)

    def setting_of(stored: StoredSetting) -> Setting:
        parts = {part: changes.get(part) or find_choice(stored, part) for part in PARTS}
        return Setting.of(parts, changes.get("k", stored.k))

    costs = None if info.costs is None else np.array(info.costs)
    if changes:
        return Model((setting_of(recommended),), (1.0,), origin.ties, origin.seed, costs)
    if recommended.threshold is not None and info.positive is not None:
        costs = costs_at(recommended.threshold, info.positive)
    settings = tuple(setting_of(member) for member in recommended.members)
    weights = tuple(member.weight for member in recommended.members)
    return Model(settings, weights, origin.ties, origin.seed, costs)


def _held_out_errors(dataset: DatasetResult) -> tuple[Ints, Floats] | None:
    """Return the rows that a regression held out in its first repeat, and their errors' sizes."""
    if dataset.info.table.classes or dataset.info.splits.method == "test":
        return None
    outcomes = dataset.outcomes()
    in_first_repeat = outcomes.repeats == outcomes.repeats.min()
    errors = np.abs(outcomes.value[0] - outcomes.truth)
    return outcomes.rows[in_first_repeat], errors[in_first_repeat]


def _change_of_method(choice: Choice[Any], run_version: str, n_rows: int) -> list[Notice]:
    """Warn of the one built-in that no longer learns what it learnt in an earlier release."""
    is_nca = choice.provider == BUILTIN and choice.component.name == "nca"
    if not (is_nca and run_version == "0.1.0" and n_rows > NCA_UNCHANGED_UP_TO_ROWS):
        return []
    text = (
        f"This run was made by knnexp 0.1.0. On over {NCA_UNCHANGED_UP_TO_ROWS:,} rows the scaler "
        "'nca' now learns another map, so these predictions differ from that release's, and the "
        "run's scores may not describe them. Run the experiment again to renew them."
    )
    return [Notice(text, warning=True)]


def _change_of_code(choice: Choice[Any], version: str | None) -> list[Notice]:
    if choice.provider == BUILTIN or choice.origin is None or choice.origin.version == version:
        return []
    text = (
        f"The plugin '{choice.provider}' has changed since the run, so the run's scores may not "
        "describe these predictions. Run the experiment again to renew them."
    )
    return [Notice(text, warning=True)]


def predictor_from_config(
    experiment: Experiment, name: str | None, overrides: Overrides, rows: Data, workers: Workers
) -> Predictor:
    """Sweeps, writing nothing, unless the config and `overrides` together come to one setting."""
    config, registry = experiment.config, experiment.registry
    source = experiment.sources[dataset_number(name, [s.name for s in experiment.sources])]
    listed = {part: getattr(experiment, f"{part}s") for part in PARTS}
    listed["sampler"] = listed["sampler"] or [builtin(Sampler, "none")]
    parts: dict[str, Any] = {part: only[0] for part, only in listed.items() if len(only) == 1}
    if config.k != "auto" and len(config.k) == 1:
        parts["k"] = config.k[0]
    parts |= overrides.resolved(registry)
    if len(parts) == len(PARTS) + 1 and config.costs is None:
        data = read_and_check(experiment, source, workers.jobs)
        model = Model((Setting(**parts),), ties=config.ties, seed=config.seed)
        folds = data.dependence.folds.assignment[0] if data.dependence else None
        return Predictor(
            data.table,
            data.source.options,
            model,
            workers.jobs,
            fold_of_row=folds,
            notices=data.notices,
        )
    prepared = prepare(experiment, [source], workers.jobs)
    read_queries(rows, prepared[0].data.table, prepared[0].data.source.options)  # before the sweep
    result = run_experiment(experiment, prepared, workers, report=False)
    predictor = predictor_from_run(
        result, None, overrides, registry, workers.jobs, prepared=prepared
    )
    predictor.notices += result.datasets[0].info.notices
    return predictor


def export_model(predictor: Predictor, path: Path) -> None:
    if path.suffix.lower() in SUFFIXES:
        raise KnnexpError(f"{path} would be taken for a config. Name a file such as model.knnexp.")
    if path.exists() and not has_model_checksum(path):
        raise KnnexpError(f"{path} exists, and is no model file. Name another file.")

    def describe(choice: Choice[Any]) -> dict[str, Any]:
        if choice.origin is None:
            raise KnnexpError(
                f"A model file holds no code, so the {choice.title} must come from a plugin file. "
                "Or pickle `run.estimator()`."
            )
        return {"spec": choice.spec, "provider": choice.provider}

    write_model(to_plain(predictor, describe) | {"version": VERSION}, path)


def predictor_from_file(
    path: Path, overrides: Overrides, registry: Registry, jobs: int
) -> Predictor:
    notices: list[Notice] = []

    def choose(kind: Any, stored: dict[str, Any]) -> Choice[Any]:
        found = find_stored_component(registry, kind, stored["spec"], stored["provider"])
        notices.extend(_change_of_code(found, stored["version"]))
        return found

    predictor = from_plain(read_model(path), choose, jobs)
    predictor.notices += dict.fromkeys(notices)
    if changes := overrides.resolved(registry):
        model = predictor.model.single(replace(predictor.model.settings[0], **changes))
        return replace(predictor, model=model, held_out_errors=None)
    return predictor
