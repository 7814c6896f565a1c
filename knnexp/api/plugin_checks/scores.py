"""What a score must do."""

import numpy as np

from knnexp.api.plugin_checks.samples import agree, require
from knnexp.messages import KnnexpError
from knnexp.model.scoring.predicted import Predicted
from knnexp.model.scoring.scorer import Scorer
from knnexp.model.scoring.shares import ShareCells
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Score

ROWS = 60


def check_score(score: Choice[Score], kinds: tuple[int, ...]) -> None:
    """A score need not declare its task, so it passes if it does for one: see `kinds_of`."""
    failures = []
    for classes in kinds:
        try:
            return _check(score, classes)
        except KnnexpError as error:
            failures.append(error)
    raise failures[0]


def kinds_of(score: Score) -> tuple[int, ...]:
    """The numbers of classes to try it on, with 0 for a regression."""
    return (3, 2) * ("classification" in score.tasks) + (0,) * ("regression" in score.tasks)


def _check(score: Choice[Score], classes: int) -> None:
    random, scorer = np.random.default_rng(0), Scorer.of(score, classes, 1, None)
    truth = np.arange(ROWS) % classes if classes else random.uniform(1, 9, ROWS)
    right = np.eye(classes)[truth.astype(int)] if classes else truth
    wrong = random.dirichlet(np.ones(classes), ROWS) if classes else random.uniform(1, 9, ROWS)

    def of(noise: float, order: slice = slice(None)) -> float:
        answers = ((1 - noise) * right + noise * wrong)[order]
        return scorer.of_rows(
            Predicted(truth[order], ShareCells.of(answers) if classes else answers)
        )

    good, poor, backwards = of(0.1), of(1), of(1, slice(None, None, -1))
    require("not finite", np.isfinite([good, poor]).all(), lambda: f"it gives {good} and {poor}")
    require(
        "depends on the order of the rows",
        agree(np.array(poor), np.array(backwards)),
        lambda: f"{poor:.12g}, then {backwards:.12g}",
    )
    example = f"good answers get {good:.6g} and random ones {poor:.6g}"
    require(
        "`higher_is_better` is the wrong way round",
        scorer.sign * (good - poor) > 0,
        lambda: example,
    )
    low, high = score.component.limits
    require(
        "outside its `limits`", low <= min(good, poor) <= max(good, poor) <= high, lambda: example
    )
