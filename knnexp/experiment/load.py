"""Make a predictor from a run, a config or a model file, and export one to a file."""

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
from knnexp.experiment.runner import run_experiment
from knnexp.experiment.sweep.fold_fitter import FoldFitter
from knnexp.experiment.sweep.plan import Plan
from knnexp.experiment.workers import Workers
from knnexp.messages import KnnexpError, Notice, listing, suggestion
from knnexp.model.scoring.costs import costs_at
from knnexp.model.serving.model_file import has_model_checksum, read_model, write_model
from knnexp.model.serving.new_score import Expectation
from knnexp.model.serving.plain_data import from_plain, to_plain
from knnexp.model.serving.predictor import Predictor, read_queries, typed_labels
from knnexp.model.setting import PARTS, Model, Part, Setting
from knnexp.plugins.builtin import builtin, load_builtins
from knnexp.plugins.builtin.metrics.tfidf import spec_as_released
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Sampler, Score
from knnexp.plugins.registry import BUILTIN, Registry
from knnexp.results.format.manifest import StoredSetting
from knnexp.results.held_out_rows import HeldOutRows
from knnexp.results.result import DatasetResult, RunResult
from knnexp.utils.arrays import Floats, Ints
from knnexp.utils.version import VERSION

NCA_UNCHANGED_UP_TO_ROWS = 2000


@dataclass(frozen=True)
class Overrides:
    """Name parts to use in place of the best single setting's. With any, there is no blend."""

    k: int | None = None
    scaler: Any = None
    metric: Any = None
    vote: Any = None
    sampler: Any = None

    def resolved(self, registry: Registry) -> dict[str, Any]:
        """Return the parts that were given, as components of the registry, and k if given."""
        changes: dict[str, Any] = {}
        for part, kind in PARTS.items():
            spec = getattr(self, part)
            if spec is not None:
                changes[part] = registry.choose(kind, spec)
        if self.k is not None:
            changes["k"] = self.k
        return changes


def dataset_number(name: str | None, datasets: Sequence[str]) -> int:
    """Find a dataset's position by its name, which may be left out if there is only one."""
    if name is None and len(datasets) > 1:
        raise KnnexpError(
            f"There are several datasets: {listing(datasets)}. "
            "Name one with --dataset (in Python, dataset=)."
        )
    if name is not None and name not in datasets:
        raise KnnexpError(f"There is no dataset '{name}'. {suggestion(name, datasets)}")
    return 0 if name is None else datasets.index(name)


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
    `data` if it has moved, and the components are chosen by their names.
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
        spec = stored.specs[part]
        if provider == BUILTIN and result.manifest.version == "0.2.0":
            spec = spec_as_released(spec)
        choice = find_stored_component(registry, PARTS[part], spec, provider)
        notices.extend(_plugin_change_notices(choice, result.manifest.plugins.get(provider)))
        notices.extend(_nca_change_notices(choice, result.manifest.version, info.rows))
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
        held_out=None if changes else _held_out_predictions(dataset),
        has_time_folds=info.splits.method == "time",
        expected=None if changes else _expectation(dataset),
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

    stored_costs = info.costs or info.decision_costs
    costs = None if stored_costs is None else np.array(stored_costs)
    if changes:
        return Model((setting_of(recommended),), (1.0,), origin.ties, origin.seed, costs)
    if recommended.threshold is not None and info.positive is not None:
        costs = costs_at(recommended.threshold, info.positive)
    settings = tuple(setting_of(member) for member in recommended.members)
    weights = tuple(member.weight for member in recommended.members)
    return Model(settings, weights, origin.ties, origin.seed, costs)


def _expectation(dataset: DatasetResult) -> Expectation | None:
    """Return the run's headline, if its score is one that `predict` can work out by itself."""
    name = dataset.recommended.score
    if (Score.kind, name) not in load_builtins() or dataset.info.costs:
        return None
    return Expectation(name, dataset.recommended.model.expected, dataset.info.positive)


def _held_out_predictions(dataset: DatasetResult) -> tuple[Ints, Floats] | None:
    """Return the rows that a regression held out in its first repeat, and their predictions."""
    if dataset.info.table.classes or dataset.info.splits.method == "test":
        return None
    outcomes = dataset.outcomes()
    in_first_repeat = outcomes.repeats == outcomes.repeats.min()
    return outcomes.rows[in_first_repeat], outcomes.value[0][in_first_repeat]


def _nca_change_notices(choice: Choice[Any], run_version: str, n_rows: int) -> list[Notice]:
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


def _plugin_change_notices(choice: Choice[Any], version: str | None) -> list[Notice]:
    """Warn if a component's plugin is no longer at the version that the run used."""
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
    """Make the predictor of one dataset of a config, for predicting `rows`.

    This runs a sweep, and writes nothing. The sweep is skipped if the config and `overrides`
    together come to one setting, and there are no costs.
    """
    source_names = [source.name for source in experiment.sources]
    source = experiment.sources[dataset_number(name, source_names)]
    config = experiment.config
    setting = _only_setting(experiment, overrides)
    if setting is not None and config.costs is None:
        data = read_and_check(experiment, source, workers.jobs)
        model = Model((setting,), ties=config.ties, seed=config.seed)
        fold_of_row = None
        if data.split:
            fold_of_row = data.split.folds(data.table, config.seed).assignment[0]
        return Predictor(
            data.table,
            data.source.options,
            model,
            workers.jobs,
            labels=typed_labels(data.table.schema, data.source.table),
            fold_of_row=fold_of_row,
            has_time_folds=data.split is not None and data.split.method == "time",
            notices=data.notices,
        )
    prepared = prepare(experiment, [source], workers.jobs)
    data = prepared[0].data
    # Read the new rows now, so that a mistake in them is reported before the sweep.
    read_queries(rows, data.table, data.source.options)
    run_result = run_experiment(experiment, prepared, workers, report=False)
    predictor = predictor_from_run(
        run_result, None, overrides, experiment.registry, workers.jobs, prepared=prepared
    )
    predictor.notices += run_result.datasets[0].info.notices
    return predictor


def _only_setting(experiment: Experiment, overrides: Overrides) -> Setting | None:
    """Return the one setting that the config and `overrides` allow, or None if there are more."""
    fixed: dict[str, Any] = {}
    for part in PARTS:
        choices = getattr(experiment, f"{part}s")
        if part == "sampler" and not choices:
            choices = [builtin(Sampler, "none")]
        if len(choices) == 1:
            fixed[part] = choices[0]
    ks = experiment.config.k
    if ks != "auto" and len(ks) == 1:
        fixed["k"] = ks[0]
    fixed |= overrides.resolved(experiment.registry)
    if fixed.keys() != {*PARTS, "k"}:
        return None
    return Setting(**fixed)


def export_model(predictor: Predictor, path: Path) -> None:
    """Write a predictor as a model file. An existing file is replaced only if it is one too."""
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
    """Read a predictor from a model file, finding its components by their names."""
    notices: list[Notice] = []

    def choose(kind: Any, stored: dict[str, Any]) -> Choice[Any]:
        choice = find_stored_component(registry, kind, stored["spec"], stored["provider"])
        notices.extend(_plugin_change_notices(choice, stored["version"]))
        return choice

    predictor = from_plain(read_model(path), choose, jobs)
    predictor.notices += dict.fromkeys(notices)
    changes = overrides.resolved(registry)
    if not changes:
        return predictor
    setting = replace(predictor.model.settings[0], **changes)
    # The stored predictions are those of the exported model, and do not describe this one.
    return replace(predictor, model=predictor.model.single(setting), held_out=None, expected=None)
