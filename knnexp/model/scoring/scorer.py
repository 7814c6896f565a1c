"""A score, ready to be worked out from totals or from a model's answers."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from knnexp.messages import KnnexpError
from knnexp.model.predictions import Predictions
from knnexp.model.scoring.totals import TOTALS
from knnexp.plugins.choice import Choice, asked_names
from knnexp.plugins.components import Score
from knnexp.utils.arrays import Array, Floats, Ints, read_only

ROW_INPUTS = ("truth", "prediction", "shares", "share_cells")
PROBABILITY_INPUTS = frozenset({"shares", "share_cells", "share_error"})
# Up to this many classes, the jackknife leaves out one row for each pair of label and prediction.
MAX_EXACT_JACKKNIFE_CLASSES = 10


@dataclass(frozen=True)
class ScoreInfo:
    """Describes a score in a stored run, so that the run opens without the score's plugin."""

    name: str
    title: str
    higher_is_better: bool
    of_shares: bool  # it looks at the classes' shares, and not only at the winner

    @property
    def sign(self) -> int:
        """Return 1 if higher is better, and otherwise -1."""
        return 1 if self.higher_is_better else -1


@dataclass(frozen=True)
class Scorer(ScoreInfo):
    """Computes one score, from totals or from predictions."""

    choice: Choice[Score]
    offered: Mapping[str, Any] = field(compare=False)  # `classes`, `positive` and `costs`

    @classmethod
    def of(
        cls, choice: Choice[Score], classes: int, positive: int | None, costs: Floats | None
    ) -> "Scorer":
        """Make a scorer, and check that its function asks only for known inputs."""
        score = choice.component
        allowed = [*ROW_INPUTS, "by_row", "classes", "positive", "costs", "unit", *sorted(TOTALS)]
        choice.arguments(score.function, 0, dict.fromkeys(allowed))  # refuses any other name
        options = choice.label.removeprefix(choice.spec["name"]).replace("(", " (", 1)
        return cls(
            name=choice.label,
            title=score.title + options if score.title else choice.label,
            higher_is_better=score.higher_is_better,
            of_shares=not PROBABILITY_INPUTS.isdisjoint(asked_names(score.function)),
            choice=choice,
            offered={"classes": classes, "positive": positive, "costs": costs},
        )

    @property
    def info(self) -> ScoreInfo:
        """Return the part of the scorer that a run stores."""
        return ScoreInfo(self.name, self.title, self.higher_is_better, self.of_shares)

    @cached_property
    def needs(self) -> frozenset[str]:
        """Return the names of the inputs that the score's function asks for."""
        return frozenset(asked_names(self.choice.component.function))

    @property
    def streams(self) -> bool:
        """Tell whether totals are enough, so that a sweep need not keep every prediction."""
        return self.choice.component.influence is not None and self.needs.isdisjoint(ROW_INPUTS)

    @property
    def pools_ranks(self) -> bool:
        """Tell whether the score may rank rows across folds, which leave-one-out would bias."""
        return self.of_shares and not self.streams

    def call(self, function: Callable[..., Any], known: Mapping[str, Any]) -> Any:
        """Call a function with the inputs that it asks for. `known` may compute them lazily."""
        arguments = {name: known[name] for name in asked_names(function) if name in known}
        with np.errstate(all="ignore"):
            return self.choice.call(function, **self.offered, **arguments)

    def of_totals(self, totals: Mapping[str, Any]) -> Floats:
        """Compute the score as weightings × settings, with NaN where it is undefined."""
        scores = self.call(self.choice.component.function, totals)
        return np.where(np.isfinite(scores), scores, np.nan)

    def of_rows(self, predictions: Predictions) -> float:
        """Compute the score of some predictions, or NaN if it is undefined."""
        if not len(predictions.truth):
            return np.nan
        if self.streams:
            return float(self.of_totals(predictions.totals).item())
        draws = self._inputs(predictions)
        score = sum(weight * float(self._evaluate(inputs).mean()) for weight, inputs in draws)
        return score if np.isfinite(score) else np.nan

    def by_row(self, predictions: Predictions, units: Ints, groups: int) -> Floats:
        """Compute a value for each row, such that their mean is the score.

        Their mean in a resample is that resample's score, to first order. A function that returns
        one number is called again without each of `groups` sets of rows.
        """
        total = np.zeros(len(units))
        for weight, inputs in self._inputs(predictions):
            row_values = self._evaluate(inputs | {"by_row": True})
            if row_values.ndim == 0:
                row_values = self._jackknife(inputs, units, groups)
            total += weight * row_values
        return total

    def _inputs(self, predictions: Predictions) -> Iterator[tuple[float, dict[str, Any]]]:
        """Yield a weight and the function's inputs for each way of breaking tied votes."""
        needed_totals = self.needs & TOTALS
        if needed_totals:
            raise KnnexpError(
                f"The {self.choice.title} asks for the total '{min(needed_totals)}', so it needs "
                "an `influence`, and may not ask for rows too. Ask for `truth` and `prediction`."
            )
        inputs: dict[str, Any] = {"truth": read_only(predictions.truth)}
        if self.of_shares and predictions.n_classes:
            inputs["share_cells"] = predictions.sparse_shares
            if "shares" in self.needs:
                inputs["shares"] = read_only(predictions.dense_shares())
        if "prediction" not in self.needs:
            yield 1.0, inputs
            return
        for weight, prediction in predictions.tie_draws:
            yield weight, inputs | {"prediction": read_only(prediction)}

    def _evaluate(self, inputs: dict[str, Any]) -> Floats:
        """Call the score's function, and check that it gives one number, or one for each row."""
        returned = self.call(self.choice.component.function, {"by_row": False} | inputs)
        scores = np.asarray(returned)
        if scores.dtype.kind not in "biuf" or scores.shape not in ((), inputs["truth"].shape):
            description = type(returned).__name__
            if scores.ndim:
                description += f" of shape {scores.shape}"
            raise KnnexpError(f"The {self.choice.title} must return one number, not {description}.")
        return scores.astype(np.float64)

    def _jackknife(self, inputs: dict[str, Any], units: Ints, groups: int) -> Floats:
        """Estimate each row's part in the score, by scoring again with rows left out."""
        n_rows = len(units)
        full_score = float(self._evaluate(inputs))
        if n_rows < 2:
            return np.full(n_rows, full_score)

        def influence_of(is_left_out: Array) -> float:
            remaining = np.flatnonzero(~is_left_out)
            reduced_score = self._evaluate({name: rows[remaining] for name, rows in inputs.items()})
            return float(np.nan_to_num(full_score - reduced_score)) * len(remaining)

        if not self.of_shares and 0 < self.offered["classes"] <= MAX_EXACT_JACKKNIFE_CLASSES:
            pairs = inputs["truth"] * MAX_EXACT_JACKKNIFE_CLASSES + inputs.get("prediction", 0)
            influences = _influence_by_pair(influence_of, pairs)
        else:
            influences = _influence_by_group(influence_of, units, groups)
        return np.asarray(full_score + influences - influences.mean())


def _influence_by_pair(influence_of: Callable[[Array], float], pairs: Ints) -> Floats:
    """Find each row's influence by leaving out one row with the same label and prediction."""
    _, first_rows, pair_of_row = np.unique(pairs, return_index=True, return_inverse=True)
    all_rows = np.arange(len(pairs))
    pair_influences = np.array([influence_of(all_rows == row) for row in first_rows])
    return np.asarray(pair_influences[pair_of_row])


def _influence_by_group(influence_of: Callable[[Array], float], units: Ints, groups: int) -> Floats:
    """Estimate each row's influence by leaving out random groups of whole units."""
    _, unit_of_row = np.unique(units, return_inverse=True)
    group_of_unit = np.random.default_rng(0).permutation(unit_of_row.max() + 1) % groups
    group_of_row = group_of_unit[unit_of_row]
    n_groups = group_of_unit.max() + 1
    group_influences = np.array([influence_of(group_of_row == group) for group in range(n_groups)])
    # Dividing by the square root makes a group's units vary together as much as the group does.
    unit_influences = (group_influences / np.sqrt(np.bincount(group_of_unit)))[group_of_unit]
    per_row = unit_influences / np.bincount(unit_of_row)
    return np.asarray(per_row[unit_of_row])
