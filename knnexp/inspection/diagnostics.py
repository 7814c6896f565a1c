"""Makes each of the extras. One that cannot be made never costs the run its results."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from pydantic import ValidationError

from knnexp.analysis.overfitting import headline
from knnexp.data.table import Queries
from knnexp.inspection import errors
from knnexp.inspection.decision_maps import decision_maps
from knnexp.inspection.importance import importance
from knnexp.inspection.winner import Winner
from knnexp.messages import KnnexpError
from knnexp.results.diagnostics import Diagnostics
from knnexp.results.result import DatasetResult
from knnexp.scoring.out_of_fold import OutOfFold

T = TypeVar("T")


def gather(
    winner: Winner, dataset: DatasetResult, outcomes: OutOfFold, queries: Queries | None
) -> Diagnostics:
    """`outcomes` are those of every setting."""
    own, found = outcomes.take(np.array([dataset.chosen])), Diagnostics()

    def attempt(title: str, make: Callable[[], T]) -> T | None:
        # A plugin that served the sweep may still fail here, on shuffled rows for one.
        try:
            return make()
        except KnnexpError as error:
            found.skipped.append(f"No {title}: {str(error).splitlines()[0]}")
        except ValidationError:
            found.skipped.append(f"No {title}: some figures came out too large or undefined.")
        return None

    found.maps = attempt("decision maps", lambda: decision_maps(winner, headline(dataset), queries))
    found.importance = attempt("column importance", lambda: importance(winner))
    found.contradictions = attempt(
        "contradicted rows", lambda: errors.contradictions(winner, own, outcomes)
    )
    if own.classes:
        found.confusion = attempt("confusion matrix", lambda: errors.confusion_of(winner, own))
        found.tied_votes = errors.tied_votes(own)
    else:
        found.residuals = attempt("residuals", lambda: errors.residuals(winner, own))
    return found
