"""Makes each of a report's extras. One that cannot be made never costs the run its results."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from knnexp.data.table import Queries
from knnexp.experiment.inspection import errors
from knnexp.experiment.inspection.confusion import confusion
from knnexp.experiment.inspection.decision_maps import decision_maps
from knnexp.experiment.inspection.importance import importance
from knnexp.experiment.inspection.subject import Subject
from knnexp.experiment.inspection.thresholds import threshold_curves
from knnexp.messages import KnnexpError
from knnexp.model.scoring.out_of_fold import OutOfFold
from knnexp.results.format.diagnostics import Diagnostics
from knnexp.results.result import DatasetResult
from knnexp.utils.threads import map_parallel


def diagnostics(
    subject: Subject,
    dataset: DatasetResult,
    outcomes: OutOfFold,
    queries: Queries | None,
    file: Path | None,
) -> Diagnostics:
    """`outcomes` are those of every setting, and `file` is the one that has the held-out rows."""
    found, classes, answers = Diagnostics(), subject.table.classes, subject.answers
    parts: dict[str, tuple[str, Callable[[], Any]]] = {
        "maps": ("decision maps", partial(decision_maps, subject, dataset, queries)),
        "importance": ("column importance", partial(importance, subject)),
        "contradictions": (
            "contradicted rows",
            partial(errors.contradictions, subject, outcomes, file),
        ),
    }
    if classes:
        parts["confusion"] = (
            "confusion matrix",
            partial(confusion, answers.predicted, subject.table.schema.classes),
        )
        parts["tied_votes"] = "tied votes", partial(errors.tied_votes, subject)
    else:
        parts["residuals"] = "residuals", partial(errors.residuals, subject)
    if classes == 2:
        parts["thresholds"] = (
            "threshold curves",
            partial(threshold_curves, answers.predicted, subject.plan),
        )

    def attempt(name: str) -> str | None:
        title, make = parts[name]
        try:  # a plugin that served the sweep may still fail here, on shuffled rows for one
            setattr(found, name, make())
        except KnnexpError as error:
            return f"No {title}: {str(error).splitlines()[0]}"
        except ValidationError:
            return f"No {title}: some figures came out too large or undefined."
        return None

    found.skipped = list(filter(None, map_parallel(attempt, list(parts), subject.models.jobs)))
    return found
