"""The built-in scores."""

from knnexp.plugins.builtin.scores import labels, ranking, values
from knnexp.utils.arrays import Task

SCORES = [*labels.SCORES, *ranking.SCORES, *values.SCORES]
DEFAULT_SCORES: dict[Task, tuple[str, ...]] = {
    "classification": ("accuracy", "balanced_accuracy"),
    "regression": ("rmse", "mae", "r2"),
}
POSITIVE_CLASS_SCORES = (
    "precision",
    "recall",
)  # beside the defaults, where the config names the class
PLAIN_ACCURACY = "accuracy"
BALANCED_ACCURACY = "balanced_accuracy"
COST = "cost"
