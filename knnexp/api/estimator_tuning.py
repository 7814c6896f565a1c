"""From an estimator's parameters to a model: checked as a config is, and tuned as a run is."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from knnexp.data.column_names import for_column
from knnexp.data.derived.flags import FLAG, codes_among
from knnexp.data.folds import AUTO_FOLDS, group_folds, make_folds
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
from knnexp.plugins.registry import Registry
from knnexp.results.best_settings import recommend
from knnexp.utils.arrays import Array

# The keys of a config's `dataset` that an estimator takes too.
COLUMN_KEYS = (
    "id",
    "ignore",
    "features",
    "text",
    "categorical",
    "ordered",
    "weights",
    "missing",
    "decimal",
    "date_format",
)
CONFIG_PARAMETERS = ("k", "ties", "plugins", "validation", "seed")


class CheckedParameters:
    """Check an estimator's parameters, and build the model that they describe."""

    def __init__(self, parameters: Mapping[str, Any]) -> None:
        dataset_keys = parameters["dataset"] or {}
        _check_dataset_keys(dataset_keys)
        config_keys = {name: parameters[name] for name in CONFIG_PARAMETERS}
        self.config: Config = check_keys(Document({**config_keys, "dataset": dataset_keys}))
        self.options = TableOptions(**dataset_keys)
        self._costs = parameters["costs"]
        registry = load_registry([path.expanduser() for path in self.config.plugins])
        self._scores = []
        if parameters["scoring"]:
            self._scores.append(registry.choose(Score, parameters["scoring"]))
        # A single setting is a blend of one member that changes nothing.
        blend = parameters["blend"] or [{}]
        self._members: list[Any] = [{"weight": 1.0, **member} for member in blend]
        _check_members(self._members)
        self._settings = [_member_setting(member, parameters, registry) for member in self._members]
        self.row_kinds = self._settings[0].metric.component.row_kinds

    def choose_model(
        self, table: Table, groups: Array | None, jobs: int
    ) -> tuple[Model, pd.DataFrame | None, list[Notice]]:
        """Return the model, and the validation curve and notices if k had to be tuned."""
        config = self.config
        total_weight = sum(member["weight"] for member in self._members)
        k = 1 if config.k == "auto" else config.k[0]
        curve = None
        notices: list[Notice] = []
        if self._needs_tuning(table):
            k, curve, notices = self._tune_k(table, groups, jobs)
        settings = tuple(
            replace(setting, k=member.get("k", k))
            for setting, member in zip(self._settings, self._members, strict=True)
        )
        largest_k = max(setting.k for setting in settings)
        if largest_k > len(table):
            raise KnnexpError(
                f"k = {largest_k} needs as many training rows, but n_samples={len(table)}. Lower k."
            )
        weights = tuple(member["weight"] / total_weight for member in self._members)
        costs = cost_matrix(table, self._costs)
        return Model(settings, weights, config.ties, config.seed, costs), curve, notices

    def _needs_tuning(self, table: Table) -> bool:
        if self.config.k != "auto" and len(self.config.k) == 1:
            return False
        if all("k" in member for member in self._members):
            return False
        # With a constant target, every k gives the same answer.
        return bool(table.target.min() < table.target.max())

    def _tune_k(
        self, table: Table, groups: Array | None, jobs: int
    ) -> tuple[int, pd.DataFrame, list[Notice]]:
        """Cross-validate the first setting, and return the best k, the curve and the notices."""
        config = self.config
        positive = positive_class(table, None)
        score = scorers(table, self._scores, positive, None)[0]
        validation = config.validation
        if groups is None:
            _, folds = make_folds(table, validation, config.seed, pools_ranks=score.pools_ranks)
        else:
            codes, distinct = pd.factorize(groups, use_na_sentinel=False)
            if len(distinct) < 2:
                raise KnnexpError("`groups` has one value, so it cannot split the rows.")
            folds = group_folds(table, codes, "group", validation.folds or AUTO_FOLDS, config.seed)
        grid = {f"{part}s": [choice] for part, choice in self._settings[0].parts.items()}
        plan = make_plan(
            table,
            folds,
            config.k,
            scores=[score],
            ties=config.ties,
            seed=config.seed,
            train_rows=0,
            positive=positive,
            **grid,
        )
        plan = with_auto_k(plan, jobs)
        sweep = run_sweep(plan, jobs=jobs)
        scores = score_table(plan, sweep, score.name)
        best_row = recommend(scores, score)
        best_k = int(scores["k"].to_numpy()[best_row])
        return best_k, scores[["k", "score", "validation", "se"]], plan.notices


def _check_dataset_keys(dataset_keys: Any) -> None:
    if not isinstance(dataset_keys, Mapping):
        raise KnnexpError("`dataset` is a dict of keys, such as {'categorical': ['region']}.")
    unknown_keys = dataset_keys.keys() - COLUMN_KEYS
    if unknown_keys:
        key = unknown_keys.pop()
        raise KnnexpError(f"`dataset` takes no key '{key}' here. {suggestion(key, COLUMN_KEYS)}")


def _check_members(members: list[Any]) -> None:
    """Refuse a blend with an unknown key, or with weights that cannot be shares."""
    known_keys = [*PARTS, "k", "weight"]
    for member in members:
        for key in member:
            if key not in known_keys:
                hint = suggestion(key, known_keys)
                raise KnnexpError(f"A member of `blend` takes no key '{key}'. {hint}")
    weights = [member["weight"] for member in members]
    if not (min(weights) >= 0 and 0 < sum(weights) < float("inf")):
        raise KnnexpError("The weights of a `blend` must not be negative, nor all 0.")


def _member_setting(
    member: Mapping[str, Any], parameters: Mapping[str, Any], registry: Registry
) -> Setting:
    """Build a blend member's setting, with the estimator's parts where it names none."""
    choices = {}
    for part, kind in PARTS.items():
        spec = member.get(part, parameters[part])
        choices[part] = registry.choose(kind, spec)
    # The 1 is a placeholder, which `choose_model` replaces.
    return Setting.of(choices, member.get("k", 1))


def parameters_of(predictor: Predictor) -> dict[str, Any]:
    """Return the estimator parameters that would fit the same model again, on other rows."""
    model = predictor.model
    members = [_setting_parameters(setting) for setting in model.settings]
    if any(column.part not in (None, FLAG) for column in predictor.table.schema.features):
        # Only the tuned search derives columns from dates and texts, so a refit must repeat it.
        return {"k": "auto", "metric": "auto", "ties": model.ties, "seed": model.seed}
    blend = None
    if len(members) > 1:
        blend = [
            member | {"weight": weight}
            for member, weight in zip(members, model.weights, strict=True)
        ]
    return members[0] | {
        "blend": blend,
        "costs": _costs_by_class(model, predictor.table.schema.classes),
        "ties": model.ties,
        "dataset": _column_keys(predictor.table, predictor.options),
        "plugins": _plugin_files(model),
        "seed": model.seed,
    }


def _setting_parameters(setting: Setting) -> dict[str, Any]:
    """Give each part by its name, or as the object itself if it came from no plugin."""
    parameters: dict[str, Any] = {}
    for part, choice in setting.parts.items():
        parameters[part] = choice.label if choice.origin else choice.component
    parameters["k"] = setting.k
    return parameters


def _costs_by_class(model: Model, classes: Sequence[str]) -> dict[str, dict[str, float]] | None:
    """Turn the model's cost matrix into `{actual: {predicted: cost}}`."""
    if model.costs is None:
        return None
    costs = {}
    for actual, row in zip(classes, model.costs.tolist(), strict=True):
        costs[actual] = dict(zip(classes, row, strict=True))
    return costs


def _plugin_files(model: Model) -> tuple[str, ...]:
    """List the loose plugin files that the model uses, each once."""
    paths = []
    for setting in model.settings:
        for choice in setting.parts.values():
            origin = choice.origin
            if origin and origin.source is not None and origin.location not in paths:
                paths.append(origin.location)
    return tuple(paths)


def _column_keys(table: Table, options: TableOptions) -> dict[str, Any]:
    """Return dataset keys that read a run's features the same way, and name no other column."""
    columns = table.schema.inputs
    if table.kind == "text":
        return {"text": columns[0].name}
    if table.kind != "dense" or not table.schema.columns:
        return {}
    missing = {}
    for column in columns:
        configured = options.missing
        if isinstance(configured, dict):
            configured = for_column(configured, column.name) or []
        if gap_values := [*configured, *codes_among(column.odd_values)]:
            missing[column.name] = gap_values
    decimal_marks = (column.decimal or "." for column in columns if column.decimal or column.unit)
    first_decimal_mark = next(decimal_marks, None)
    keys = {
        "features": [column.name for column in columns],
        "categorical": [column.name for column in columns if column.kind == "category"],
        "ordered": {
            column.name: column.categories for column in columns if column.kind == "ordered"
        },
        "weights": {column.name: column.weight for column in columns if column.weight != 1},
        "date_format": {
            column.name: column.date_format for column in columns if column.date_format
        },
        "missing": missing,
        "decimal": options.decimal or first_decimal_mark,
    }
    return {key: option for key, option in keys.items() if option}
