"""Settles the table and the model to predict with: from a run, from a config or from a file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from knnexp.experiment.audit.run_checks import audit
from knnexp.experiment.config.experiment import Experiment
from knnexp.experiment.config.sources import Data
from knnexp.experiment.config.yaml_reader import SUFFIXES
from knnexp.experiment.origin import choose_again, read_again, stored_origin
from knnexp.experiment.prepare import Prepared, prepare
from knnexp.experiment.runner import Workers, run_experiment
from knnexp.messages import KnnexpError, Notice, listing, suggestion
from knnexp.model.scoring.costs import costs_at
from knnexp.model.serving.model_file import is_earlier_model, read_model, write_model
from knnexp.model.serving.plain_data import from_plain, to_plain
from knnexp.model.serving.predictor import Predictor, read_queries, typed_labels
from knnexp.model.setting import PARTS, Model, Setting
from knnexp.plugins.builtin import builtin
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Sampler
from knnexp.plugins.registry import BUILTIN, Registry
from knnexp.results.format.manifest import StoredSetting
from knnexp.results.result import RunResult
from knnexp.utils.version import VERSION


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
    prepared: Sequence[Prepared] = (),
    data: Data | None = None,
) -> Predictor:
    """Without the run's `prepared`, its table is read again and its parts are found by name."""
    number = dataset_number(name, [dataset.name for dataset in result.datasets])
    dataset, changes, notices = result.datasets[number], overrides.resolved(registry), []
    live, best, info = prepared[number] if prepared else None, dataset.recommended, dataset.info

    def choice(stored: StoredSetting, part: Any) -> Choice[Any]:
        if live:
            own: list[Choice[Any]] = getattr(live.plan, f"{part}s")
            return next(c for c in own if c.label == getattr(stored, part))
        if part not in stored.specs:  # the first release had no samplers
            return builtin(Sampler, "none")
        found = choose_again(registry, PARTS[part], stored.specs[part], stored.providers[part])
        notices.extend(_change_of_code(found, result.manifest.plugins.get(stored.providers[part])))
        return found

    def setting(stored: StoredSetting) -> Setting:
        kept: dict[str, Any] = {part: choice(stored, part) for part in PARTS if part not in changes}
        return Setting.of(kept | changes, changes.get("k", stored.k))

    origin, members = stored_origin(info), best.members
    costs = None if info.costs is None else np.array(info.costs)
    model = Model((setting(best),), (1.0,), origin.ties, origin.seed, costs) if changes else None
    errors = None
    if model is None:
        if best.threshold is not None and info.positive is not None:
            costs = costs_at(best.threshold, info.positive)
        weights = tuple(member.weight for member in members)
        model = Model(tuple(map(setting, members)), weights, origin.ties, origin.seed, costs)
        if not info.table.classes and info.splits.method != "test":
            own = dataset.outcomes()
            first = own.repeats == own.repeats.min()
            errors = own.rows[first], np.abs(own.value[0] - own.truth)[first]
    table = live.data.table if live else read_again(info, registry, data)
    if model.costs is not None:  # the test rows may have brought labels of their own
        model = replace(model, costs=model.costs[: table.classes, : table.classes])
    importance = dataset.diagnostics and dataset.diagnostics.importance
    return Predictor(
        table,
        origin.options,
        model,
        jobs,
        typed_labels(table.schema, live.data.source.table if live else data),
        dataset.fold_of_row,
        errors,
        [column.name for column in importance.columns] if importance else [],
        list(dict.fromkeys(notices)),
    )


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
        data = audit(experiment, source, workers.jobs)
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
    if path.exists() and not is_earlier_model(path):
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
        found = choose_again(registry, kind, stored["spec"], stored["provider"])
        notices.extend(_change_of_code(found, stored["version"]))
        return found

    predictor = from_plain(read_model(path), choose, jobs)
    predictor.notices += dict.fromkeys(notices)
    if changes := overrides.resolved(registry):
        model = predictor.model.single(replace(predictor.model.settings[0], **changes))
        return replace(predictor, model=model, held_out_errors=None)
    return predictor
