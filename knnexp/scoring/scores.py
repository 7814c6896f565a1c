"""The scores, as functions of totals that add up over rows, blocks and folds.

A total's first axis is the weighting of the rows (a fold, or a bootstrap draw) and its second the
setting. `rows`, `correct` and `predicted` have a third, the class.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from knnexp.engine.arrays import Floats, Task

Totals = Mapping[str, Floats]


@dataclass(frozen=True)
class Score:
    name: str
    title: str
    task: Task
    formula: Callable[[Totals], Any]
    lower_is_better: bool = False

    @property
    def sign(self) -> int:
        return -1 if self.lower_is_better else 1

    def of(self, totals: Totals) -> Floats:
        """Weightings × settings. NaN where the score is undefined."""
        with np.errstate(all="ignore"):
            scores = self.formula(totals)
        return np.where(np.isfinite(scores), scores, np.nan)


def class_mean(parts: Floats, wholes: Floats) -> Floats:
    """The mean of parts / wholes over the classes that occur."""
    occurs = wholes > 0
    return np.asarray((parts / np.where(occurs, wholes, 1)).sum(axis=-1) / occurs.sum(axis=-1))


def class_shares(totals: Totals) -> tuple[Floats, Floats]:
    """Each class's share of the true labels, and of the predictions."""
    count = totals["count"][..., None]
    return totals["rows"] / count, totals["predicted"] / count


def disagreement(first: Floats, second: Floats) -> Floats:
    """How often independent draws by these class shares differ. Rounding noise becomes 0."""
    chance = 1 - (first * second).sum(axis=-1)
    return np.where(chance > 1e-12, chance, 0.0)


def _accuracy(totals: Totals) -> Any:
    return totals["correct"].sum(axis=-1) / totals["count"]


def _kappa(totals: Totals) -> Any:
    return 1 - (1 - _accuracy(totals)) / disagreement(*class_shares(totals))


def _mcc(totals: Totals) -> Any:
    true, predicted = class_shares(totals)
    spread = np.sqrt(disagreement(true, true) * disagreement(predicted, predicted))
    gain = disagreement(true, predicted) - (1 - _accuracy(totals))
    return np.where(spread > 0, gain / spread, 0 * gain)


def _mean(total: str) -> Callable[[Totals], Any]:
    return lambda totals: totals[total] / totals["count"]


def _r2(totals: Totals) -> Any:
    spread = totals["target_squares"] - totals["target"] ** 2 / totals["count"]
    return 1 - totals["squared"] / np.where(spread > 1e-12 * totals["target_squares"], spread, 0)


SCORES = {
    score.name: score
    for score in [
        Score("accuracy", "accuracy", "classification", _accuracy),
        Score(
            "balanced_accuracy",
            "balanced accuracy",
            "classification",
            lambda t: class_mean(t["correct"], t["rows"]),
        ),
        Score(
            "macro_f1",
            "macro F1",
            "classification",
            lambda t: class_mean(2 * t["correct"], t["rows"] + t["predicted"]),
        ),
        Score("mcc", "Matthews correlation", "classification", _mcc),
        Score("kappa", "Cohen's kappa", "classification", _kappa),
        Score("roc_auc", "ROC AUC", "classification", _mean("roc_auc")),
        Score("brier", "Brier score", "classification", _mean("brier"), lower_is_better=True),
        Score(
            "rmse", "RMSE", "regression", lambda t: _mean("squared")(t) ** 0.5, lower_is_better=True
        ),
        Score("mae", "MAE", "regression", _mean("absolute"), lower_is_better=True),
        Score("r2", "R²", "regression", _r2),
    ]
}
DEFAULT_SCORES: dict[Task, tuple[str, ...]] = {
    "classification": ("accuracy", "balanced_accuracy"),
    "regression": ("rmse", "mae", "r2"),
}
