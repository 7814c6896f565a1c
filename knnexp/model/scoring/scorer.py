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

BY_ROW = ("truth", "prediction", "shares", "share_cells")
FEW_CLASSES = 10  # then rows with the same label and answer are left out together


@dataclass(frozen=True)
class ScoreInfo:
    """What a stored run keeps of a score, so that it opens without the score's plugin."""

    name: str
    title: str
    higher_is_better: bool
    of_shares: bool  # it looks at the classes' shares, and not only at the winner

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1


@dataclass(frozen=True)
class Scorer(ScoreInfo):
    choice: Choice[Score]
    offered: Mapping[str, Any] = field(compare=False)  # `classes`, `positive` and `costs`

    @classmethod
    def of(
        cls, choice: Choice[Score], classes: int, positive: int | None, costs: Floats | None
    ) -> "Scorer":
        score = choice.component
        known = [*BY_ROW, "by_row", "classes", "positive", "costs", "unit", *sorted(TOTALS)]
        choice.arguments(score.function, 0, dict.fromkeys(known))  # refuses any other name
        title = score.title + choice.label.removeprefix(choice.spec["name"]).replace("(", " (", 1)
        of_shares = {"shares", "share_cells", "share_error"} & {*asked_names(score.function)}
        offered = {"classes": classes, "positive": positive, "costs": costs}
        title = title if score.title else choice.label
        return cls(choice.label, title, score.higher_is_better, bool(of_shares), choice, offered)

    @property
    def info(self) -> ScoreInfo:
        return ScoreInfo(self.name, self.title, self.higher_is_better, self.of_shares)

    @cached_property
    def needs(self) -> frozenset[str]:
        return frozenset(asked_names(self.choice.component.function))

    @property
    def streams(self) -> bool:
        """Whether totals are enough, so that a sweep need not keep every answer."""
        return self.choice.component.influence is not None and self.needs.isdisjoint(BY_ROW)

    @property
    def pools_ranks(self) -> bool:
        """Whether it may rank rows across folds, which leave-one-out would bias."""
        return self.of_shares and not self.streams

    def call(self, function: Callable[..., Any], known: Mapping[str, Any]) -> Any:
        """Only what the function asks for is looked up, as `known` may work it out then."""
        named = {name: known[name] for name in asked_names(function) if name in known}
        with np.errstate(all="ignore"):
            return self.choice.call(function, **self.offered, **named)

    def of_totals(self, totals: Mapping[str, Any]) -> Floats:
        """Weightings × settings. NaN where the score is undefined."""
        scores = self.call(self.choice.component.function, totals)
        return np.where(np.isfinite(scores), scores, np.nan)

    def of_rows(self, predictions: Predictions) -> float:
        if not len(predictions.truth):
            return np.nan
        if self.streams:
            return float(self.of_totals(predictions.totals).item())
        turns = self._inputs(predictions)
        score = sum(weight * float(self._values(inputs).mean()) for weight, inputs in turns)
        return score if np.isfinite(score) else np.nan

    def by_row(self, predictions: Predictions, units: Ints, groups: int) -> Floats:
        """Values whose mean is the score, and whose mean in a resample is its score to first order.

        A function that returns one number is called again without each of `groups` sets of rows.
        """
        total = np.zeros(len(units))
        for weight, inputs in self._inputs(predictions):
            values = self._values(inputs | {"by_row": True})
            total += weight * (values if values.ndim else self._jackknife(inputs, units, groups))
        return total

    def _inputs(self, predictions: Predictions) -> Iterator[tuple[float, dict[str, Any]]]:
        if asked := self.needs & TOTALS:
            raise KnnexpError(
                f"The {self.choice.title} asks for the total '{min(asked)}', so it needs an "
                "`influence`, and may not ask for rows too. Ask for `truth` and `prediction`."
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

    def _values(self, inputs: dict[str, Any]) -> Floats:
        result = self.call(self.choice.component.function, {"by_row": False} | inputs)
        values = np.asarray(result)
        if values.dtype.kind not in "biuf" or values.shape not in ((), inputs["truth"].shape):
            raise KnnexpError(
                f"The {self.choice.title} must return one number, not {type(result).__name__}"
                + (f" of shape {values.shape}." if values.ndim else ".")
            )
        return values.astype(np.float64)

    def _jackknife(self, inputs: dict[str, Any], units: Ints, groups: int) -> Floats:
        count, whole = len(units), float(self._values(inputs))

        def influence(left_out: Array) -> float:
            rest = self._values(
                {name: values[np.flatnonzero(~left_out)] for name, values in inputs.items()}
            )
            return float(np.nan_to_num(whole - rest)) * (count - np.count_nonzero(left_out))

        if count < 2:
            return np.full(count, whole)
        if not self.of_shares and 0 < self.offered["classes"] <= FEW_CLASSES:
            kinds = inputs["truth"] * FEW_CLASSES + inputs.get("prediction", 0)
            _, firsts, kinds = np.unique(kinds, return_index=True, return_inverse=True)
            values = np.array([influence(np.arange(count) == row) for row in firsts])[kinds]
        else:
            numbers = np.unique(units, return_inverse=True)[1]
            lots = np.random.default_rng(0).permutation(numbers.max() + 1) % groups
            sums = np.array([influence(lots[numbers] == lot) for lot in range(lots.max() + 1)])
            # Spread over a group's m units so that they vary together as much as the group does.
            by_unit = (sums / np.sqrt(np.bincount(lots)))[lots] / np.bincount(numbers)
            values = by_unit[numbers]
        return np.asarray(whole + values - values.mean())
