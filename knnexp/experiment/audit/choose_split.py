"""Lists the kinds of new row that are plausible for a table, and picks one for the headline.

A column's name or values only make it a candidate. A quick kNN is then scored with shuffled folds
and with folds that respect the column. Of the candidates for which shuffling makes the score too
good, the most cautious leads.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from knnexp.data.folds import TINY_ROWS
from knnexp.experiment.audit.date_parts import (
    dates_with_parts,
    with_calendar_parts,
    without_elapsed_time,
)
from knnexp.experiment.audit.finding import Evidence
from knnexp.experiment.audit.probe import Probe
from knnexp.experiment.audit.similar_runs import find_similar_runs
from knnexp.experiment.audit.split import Split
from knnexp.experiment.audit.subjects import Subjects, find_subjects
from knnexp.experiment.audit.time_columns import find_clocks

MIN_REPEATED_SUBJECTS = 10  # so many are kept together even if that makes no difference
MAX_OTHER_SPLITS = 2  # beside the leading one and shuffling

# A split matters if the error under it is this many times the error with shuffled folds.
NAMED_SUBJECT_ERROR_RATIO = 1.05
UNNAMED_SUBJECT_ERROR_RATIO = 1.5
TIME_ERROR_RATIO = 1.15


class Splits(NamedTuple):
    """The split behind the headline, and the others that the summary shows."""

    leading: Split
    others: list[Split]


@dataclass
class SplitChooser:
    """Tries each candidate split on one table."""

    evidence: Evidence
    seed: int
    jobs: int

    def choose(self, thorough: bool) -> Splits:
        """Choose the splits. Unless `thorough`, only named subjects and clocks are tried."""
        subjects = [one for one in self._subjects if one.is_named or thorough]
        groupings = [(self._grouping(one), one) for one in subjects]
        clocks = find_clocks(self.evidence)
        mattering = [split for split, one in groupings if self._grouping_matters(split, one)]
        mattering += [clock for clock in clocks if self._time_matters(clock)]
        mattering.sort(key=self._error_under, reverse=True)
        precautions = [split for split, one in groupings if self._is_kept_together_anyway(one)]

        shuffled = Split("shuffle")
        leading = next((split for split in mattering if split.may_lead), None)
        if leading is None and precautions:
            leading = precautions[0]
        if leading is None and thorough and self._can_probe:
            leading = find_similar_runs(self.evidence.table, self.jobs)
        plausible = [*mattering, *precautions[:1], *(clock for clock in clocks if clock.may_lead)]
        others = self._first_of_each_column(plausible, leading)[:MAX_OTHER_SPLITS]
        return Splits(leading, [*others, shuffled]) if leading else Splits(shuffled, others)

    @cached_property
    def identifiers(self) -> list[str]:
        """The features that name subjects, unless the config asks for them."""
        return [one.column for one in self._subjects if one.is_named and self._may_drop(one.column)]

    @cached_property
    def _subjects(self) -> list[Subjects]:
        return find_subjects(self.evidence.table)

    @cached_property
    def _can_probe(self) -> bool:
        table = self.evidence.table
        return len(table) > TINY_ROWS and not table.has_texts

    @cached_property
    def _probe(self) -> Probe:
        return Probe(self.evidence.table, self.jobs)

    def _probe_without(self, names: list[str]) -> Probe:
        table = self.evidence.table
        if not table.has_columns:
            return self._probe
        remaining = table.without_columns(names)
        is_unchanged = len(remaining.schema.features) == len(table.schema.features)
        if is_unchanged or not remaining.schema.weights.any():
            return self._probe
        return Probe(remaining, self.jobs)

    def _may_drop(self, name: str) -> bool:
        columns = [column for column in self.evidence.table.schema.features if column.name == name]
        return any(not self.evidence.is_declared_feature(column) for column in columns)

    def _grouping(self, subjects: Subjects) -> Split:
        name = subjects.column
        n_rows = len(subjects.groups)
        return Split(
            "group",
            [name],
            subjects.groups,
            may_lead=subjects.is_named or subjects.are_even,
            unusable=[name] if self._may_drop(name) else [],
            reason=f"'{name}' repeats ({len(subjects.sizes):,} values in {n_rows:,} rows)",
        )

    def _grouping_matters(self, split: Split, subjects: Subjects) -> bool:
        if not self._can_probe:
            return False
        folds = split.folds(self.evidence.table, self.seed)
        if subjects.is_named:
            return self._probe.is_flattered_by_shuffling(folds, NAMED_SUBJECT_ERROR_RATIO)
        # Under any other name, the other columns must tell which subject a row is of.
        probe = self._probe_without(split.columns)
        groups = subjects.groups
        if np.mean(groups[probe.neighbours[:, 0]] == groups[probe.asked]) <= 0.5:
            return False
        return probe.is_flattered_by_shuffling(folds, UNNAMED_SUBJECT_ERROR_RATIO)

    def _is_kept_together_anyway(self, subjects: Subjects) -> bool:
        are_many = np.count_nonzero(subjects.sizes > 1) >= MIN_REPEATED_SUBJECTS
        return subjects.is_named and (bool(are_many) or not self._can_probe)

    def _time_matters(self, clock: Split) -> bool:
        """Tell whether the past predicts the future worse than shuffled rows do."""
        if not self._can_probe:
            return False
        assert clock.keys is not None
        folds = clock.folds(self.evidence.table, self.seed)
        return any(
            probe.is_flattered_by_shuffling(folds, TIME_ERROR_RATIO) or probe.drifts(clock.keys)
            for probe in self._probes_without_time(clock)
        )

    def _probes_without_time(self, clock: Split) -> Iterator[Probe]:
        """Yield a probe without the clock, and then one with only its calendar parts.

        A weekly pattern can hide a drift from the first.
        """
        yield self._probe_without(clock.columns)
        table = self.evidence.table
        if table.has_columns:
            with_parts = with_calendar_parts(table, clock.columns)
            if dates := dates_with_parts(with_parts):
                yield Probe(without_elapsed_time(with_parts, dates), self.jobs)

    def _error_under(self, split: Split) -> float:
        folds = split.folds(self.evidence.table, self.seed).first_repeat()
        return float(np.nanmean(self._probe.errors(folds)))

    @staticmethod
    def _first_of_each_column(splits: list[Split], leading: Split | None) -> list[Split]:
        by_column = {split.column: split for split in splits}
        if leading:
            by_column.pop(leading.column, None)
        return list(by_column.values())
