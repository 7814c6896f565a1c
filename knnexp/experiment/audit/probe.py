"""A quick, plain kNN, by which the data itself says whether a split or a column matters."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from knnexp.data.folds import Fold, Folds
from knnexp.data.table import Table
from knnexp.model.cross_validation import Predict, cross_validate
from knnexp.model.fitting.searcher import fit_searcher
from knnexp.model.predictions import Predictions
from knnexp.model.scoring.totals import power_of_two_scale
from knnexp.model.setting import Space
from knnexp.plugins.builtin import builtin
from knnexp.plugins.components import Metric, Sampler, Scaler
from knnexp.utils.arrays import Floats, Ints, Rows, take_rows

MAX_QUERY_ROWS = 1500
MIN_QUERY_ROWS = 200
MAX_QUERY_CELLS = 300_000
MAX_RESIDUAL_CLASSES = 32  # the commonest ones
PROBE_KS = (1, 3, 10)
METRIC_BY_KIND = {"dense": "euclidean", "sparse": "cosine", "distances": "precomputed"}
SIGNIFICANT_STANDARD_ERRORS = 3.0  # the standard errors from which a difference is significant
MIN_ERROR_INCREASE = 0.01  # as a fraction of the error of always predicting the mean
MAX_LAG = 3  # rows at most this far apart in order count as following each other
DRIFT_STANDARD_ERRORS = SIGNIFICANT_STANDARD_ERRORS + 0.5
MIN_DRIFT_SHARE = 0.02  # of the squared error, that the rows just before explain


class Probe:
    """Measures a plain kNN's errors on a sample of the rows, which is held in `asked`.

    Errors are squared, and are fractions of the error of always predicting the mean.
    """

    def __init__(self, table: Table, jobs: int) -> None:
        table = table.as_seen
        self.table = table
        self._jobs = jobs
        scaler = builtin(Scaler, "standard")
        metric = builtin(Metric, METRIC_BY_KIND[table.kind])
        space = Space.of(table, scaler, metric, builtin(Sampler, "none"))
        self._index = fit_searcher(table, None, space, 0, jobs=jobs).index
        affordable_rows = max(MAX_QUERY_CELLS // len(table.schema.features), MIN_QUERY_ROWS)
        n_queries = min(MAX_QUERY_ROWS, affordable_rows, len(table))
        self.asked = np.sort(np.random.default_rng(0).choice(len(table), n_queries, replace=False))

    @cached_property
    def neighbours(self) -> Ints:
        """Find the nearest other rows of each sampled row."""
        k = min(PROBE_KS[-1], len(self.table) - 1)
        queries = take_rows(self._index.rows, self.asked)
        return self._index.search(queries, k, self.asked, self._jobs, False).rows

    def errors_when_left_out(self) -> Floats:
        """Compute each sampled row's leave-one-out error, at the best k."""
        errors = self._errors(self.asked, self.neighbours)
        return np.asarray(errors[:, errors.mean(axis=0).argmin()])

    def errors(self, folds: Iterable[Fold]) -> Floats:
        """Compute each sampled row's error at the best k, or NaN if it is never held out."""
        folds = list(folds)
        k = min(PROBE_KS[-1], *(len(fold.train) for fold in folds))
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
        nonempty_folds = [fold for fold in sampled if len(fold.held_out)]
        nearest = cross_validate(neighbour_finder, scaled, nonempty_folds)
        errors = np.full((len(self.asked), len(PROBE_KS)), np.nan)
        positions = np.searchsorted(self.asked, nearest.rows)
        errors[positions] = self._errors(nearest.rows, nearest.values)
        best_k_index = np.nansum(errors, axis=0).argmin()
        return np.asarray(errors[:, best_k_index])

    def is_flattered_by_shuffling(self, folds: Folds, error_ratio: float) -> bool:
        """Compare the error under the folds with that under random folds of the same sizes."""
        shuffled_assignment = np.random.default_rng(0).permutation(folds.assignment[0])
        shuffled = Folds(folds.method, "", shuffled_assignment[None], folds.units)
        return flatters(self.errors(shuffled), self.errors(folds.first_repeat()), error_ratio)

    def drifts(self, time_ranks: Ints) -> bool:
        """Say whether rows near in time have like residuals, which a model could use to cheat."""
        tie_breakers = np.random.default_rng(0).random(len(self.asked))
        time_order = np.lexsort((tie_breakers, time_ranks[self.asked]))
        residuals = self.residuals()[time_order]
        preceding = sum(residuals[MAX_LAG - lag : -lag] for lag in range(1, MAX_LAG + 1))
        products = (residuals[MAX_LAG:] * preceding).sum(axis=1)
        covariation = products.sum()
        if covariation <= DRIFT_STANDARD_ERRORS * np.linalg.norm(products):
            return False
        threshold = MIN_DRIFT_SHARE * np.square(residuals).sum() * np.square(preceding).sum()
        return bool(covariation**2 > threshold)

    def residuals(self) -> Floats:
        """Compute the target less the neighbours' mean, as sampled rows × outputs."""
        return np.asarray(
            self._encoded_targets(self.asked) - self._encoded_targets(self.neighbours).mean(axis=1)
        )

    def _encoded_targets(self, rows: Ints) -> Floats:
        """Return the rows' targets along a new last axis: scaled values, or one-hot classes."""
        target = self.table.target
        if not self.table.classes:
            return np.asarray(target[rows][..., None] / power_of_two_scale(target))
        commonest = np.argsort(-np.bincount(target))[:MAX_RESIDUAL_CLASSES]
        return np.asarray(target[rows][..., None] == commonest, dtype=np.float64)

    def _errors(self, rows: Ints, neighbours: Ints) -> Floats:
        """Compute the errors of predicting from these neighbours, as rows × `PROBE_KS`."""
        target = self.table.target
        truth = target[rows]
        votes_by_k = [target[neighbours[:, :k]] for k in PROBE_KS]
        if not self.table.classes:
            unit = power_of_two_scale(target)
            residuals = np.array([votes.mean(axis=1) - truth for votes in votes_by_k]) / unit
            return np.asarray(residuals.T**2 / (target / unit).var())
        brier_scores = np.array([_brier_scores(votes, truth) for votes in votes_by_k])
        baseline_error = 1 - np.square(np.bincount(target) / len(target)).sum()
        return np.asarray(brier_scores.T / baseline_error)


def _brier_scores(votes: Ints, truth: Ints) -> Floats:
    """Compute each row's Brier score from its neighbours' classes (rows × k)."""
    # The chance that two votes agree is the sum of the squared class probabilities.
    sum_of_squares = (votes[:, None] == votes[:, :, None]).mean(axis=(1, 2))
    true_class_probability = (votes == truth[:, None]).mean(axis=1)
    return np.asarray(sum_of_squares + 1 - 2 * true_class_probability)


def flatters(easy: Floats, honest: Floats, times: float) -> bool:
    """Tell whether the `honest` errors exceed `times` the `easy` ones, and by more than noise."""
    in_both = np.isfinite(easy + honest)
    increases = (honest - easy)[in_both]
    if len(increases) < 2:
        return False
    required_increase = (times - 1) * easy[in_both].mean()
    noise = SIGNIFICANT_STANDARD_ERRORS * increases.std() / np.sqrt(len(increases))
    return bool(increases.mean() > max(required_increase, noise, MIN_ERROR_INCREASE))
