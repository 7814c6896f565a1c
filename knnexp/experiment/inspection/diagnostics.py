"""Makes each of a report's extras. One that cannot be made never costs the run its results."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from knnexp.experiment.inspection.confusion import confusion
from knnexp.experiment.inspection.decision_maps import decision_maps
from knnexp.experiment.inspection.errors import contradictions, residuals, tied_votes
from knnexp.experiment.inspection.importance import importance
from knnexp.experiment.inspection.inspected_model import InspectedModel
from knnexp.experiment.inspection.thresholds import threshold_curves
from knnexp.experiment.prepare import PreparedDataset
from knnexp.experiment.selection.select_model import Selection
from knnexp.experiment.sweep.result import SweepResult
from knnexp.messages import KnnexpError
from knnexp.results.format.diagnostics import Diagnostics
from knnexp.utils.threads import map_parallel


class Extra(NamedTuple):
    """One field of `Diagnostics`, with its name in a message and the function that makes it."""

    field: str
    title: str
    make: Callable[[], Any]


def diagnose_model(
    inspected: InspectedModel, prepared: PreparedDataset, selection: Selection, sweep: SweepResult
) -> Diagnostics:
    """Make all the extras that suit the task."""
    source = prepared.data.source
    held_out_source = source.test if inspected.plan.folds.method == "test" else source.path
    held_out_file = held_out_source if isinstance(held_out_source, Path) else None
    held_out = inspected.held_out
    classes = inspected.table.schema.classes
    extras = [
        Extra(
            "maps", "decision maps", partial(decision_maps, inspected, selection, prepared.queries)
        ),
        Extra("importance", "column importance", partial(importance, inspected)),
        Extra(
            "contradictions",
            "contradicted rows",
            partial(contradictions, inspected, sweep.out_of_fold, held_out_file),
        ),
    ]
    if classes:
        extras.append(Extra("confusion", "confusion matrix", partial(confusion, held_out, classes)))
        extras.append(Extra("tied_votes", "tied votes", partial(tied_votes, held_out)))
    else:
        extras.append(Extra("residuals", "residuals", partial(residuals, inspected)))
    if len(classes) == 2:
        make_curves = partial(threshold_curves, held_out, inspected.plan)
        extras.append(Extra("thresholds", "threshold curves", make_curves))
    made = {}
    skipped = []
    attempts = map_parallel(
        _attempt, extras, 1 if inspected.table.is_large else inspected.fitter.jobs
    )
    for extra, (content, failure) in zip(extras, attempts, strict=True):
        made[extra.field] = content
        if failure:
            skipped.append(f"No {extra.title}: {failure}")
    return Diagnostics(**made, skipped=skipped)


def _attempt(extra: Extra) -> tuple[Any, str | None]:
    """Return the extra, or else why it could not be made."""
    try:  # a plugin that served the sweep may still fail here, on shuffled rows for one
        return extra.make(), None
    except KnnexpError as error:
        return None, str(error).splitlines()[0]
    except ValidationError:
        return None, "some figures came out too large or undefined."
