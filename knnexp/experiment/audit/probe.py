"""A quick, plain kNN, by which the data itself says whether a split or a column matters."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from knnexp.data.folds import Fold
from knnexp.data.table import Table
from knnexp.model.cross_validation import Predict, cross_validate
from knnexp.model.fitting.searcher import fit_searcher
from knnexp.model.predictions import Predictions
from knnexp.model.scoring.totals import power_of_two_scale
from knnexp.model.setting import Space
from knnexp.plugins.builtin import builtin
from knnexp.plugins.components import Metric, Sampler, Scaler
from knnexp.utils.arrays import Floats, Ints, Rows, take_rows

ASKED_ROWS, ASKED_CELLS = 1500, 300_000
KS = (1, 3, 10)
METRICS = {"dense": "euclidean", "sparse": "cosine", "distances": "precomputed"}
CLEAR = 3.0  # standard errors
MATERIAL = 0.01  # of the error of knowing nothing


class Probe:
    """Errors are squared, and shares of the error of always answering the mean."""

    def __init__(self, table: Table, jobs: int) -> None:
        self.table, self._jobs = table, jobs
        parts = builtin(Scaler, "standard"), builtin(Metric, METRICS[table.kind])
        space = Space.of(table, *parts, builtin(Sampler, "none"))
        self._index = fit_searcher(table, None, space, 0, jobs=jobs).index
        size = min(ASKED_ROWS, max(ASKED_CELLS // len(table.schema.features), 200), len(table))
        self.asked = np.sort(np.random.default_rng(0).choice(len(table), size, replace=False))

    @cached_property
    def neighbours(self) -> Ints:
        """The nearest other rows of each asked row."""
        k = min(KS[-1], len(self.table) - 1)
        queries = take_rows(self._index.rows, self.asked)
        return self._index.search(queries, k, self.asked, self._jobs, False).rows

    def error_when_left_out(self) -> float:
        return float(self._errors(self.asked, self.neighbours).mean(axis=0).min())

    def errors(self, folds: Iterable[Fold]) -> Floats:
        """For each asked row, at the best k. NaN where it is never held out."""
        folds = list(folds)
        k = min(KS[-1], *(len(fold.train) for fold in folds))
        sampled = [
            replace(fold, held_out=np.intersect1d(fold.held_out, self.asked)) for fold in folds
        ]

        def neighbour_finder(fold: Fold) -> Predict:
            index = self._index.subset(fold.train)

            def predict(queries: Rows) -> Predictions:
                neighbours = index.search(queries, k, None, self._jobs, False)
                return Predictions(values=fold.train[neighbours.rows])

            return predict

        # The probe's "prediction" for a row is the list of its nearest training rows.
        scaled = replace(self.table, features=self._index.rows)
        nearest = cross_validate(neighbour_finder, scaled, [f for f in sampled if len(f.held_out)])
        errors = np.full((len(self.asked), len(KS)), np.nan)
        errors[np.searchsorted(self.asked, nearest.rows)] = self._errors(
            nearest.rows, nearest.values
        )
        return np.asarray(errors[:, np.nansum(errors, axis=0).argmin()])

    def residuals(self) -> Floats:
        """Asked rows × outputs: the truth less the neighbours' mean."""
        return np.asarray(self._outputs(self.asked) - self._outputs(self.neighbours).mean(axis=1))

    def _outputs(self, rows: Ints) -> Floats:
        target = self.table.target
        if not self.table.classes:
            return np.asarray(target[rows][..., None] / power_of_two_scale(target))
        return np.asarray(1.0 * (target[rows][..., None] == np.argsort(-np.bincount(target))[:32]))

    def _errors(self, rows: Ints, neighbours: Ints) -> Floats:
        target = self.table.target
        truth, known = target[rows], [target[neighbours[:, :k]] for k in KS]
        if not self.table.classes:
            errors = np.array([own.mean(axis=1) - truth for own in known]) / power_of_two_scale(
                target
            )
            return np.asarray(errors.T**2 / (target / power_of_two_scale(target)).var())
        squares = [(own[:, None] == own[:, :, None]).mean(axis=(1, 2)) for own in known]
        hits = [(own == truth[:, None]).mean(axis=1) for own in known]
        chance = 1 - np.square(np.bincount(target) / len(target)).sum()
        return np.asarray((np.array(squares) + 1 - 2 * np.array(hits)).T / chance)


def flatters(easy: Floats, honest: Floats, times: float) -> bool:
    """Whether the honest errors are so many times the easy ones, beyond doubt."""
    both = np.isfinite(easy + honest)
    easy, gaps = easy[both], (honest - easy)[both]
    if len(gaps) < 2:
        return False
    noise = CLEAR * gaps.std() / np.sqrt(len(gaps))
    return bool(gaps.mean() > max((times - 1) * easy.mean(), noise, MATERIAL))
