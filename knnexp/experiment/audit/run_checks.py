"""Reads a dataset and checks it: what is plainly wrong is mended, and the rest is reported."""

from dataclasses import dataclass, field, replace

import numpy as np

from knnexp.data.column_names import Names
from knnexp.data.duplicates import duplicate_groups
from knnexp.data.folds import TINY_ROWS, default_folds, make_folds, with_test_rows
from knnexp.data.options import TableOptions
from knnexp.data.read.features import empty_rows
from knnexp.data.schema import LeftOut, Schema
from knnexp.data.table import Table
from knnexp.data.validation import Validation
from knnexp.experiment.audit.choose_split import SplitChooser, Splits
from knnexp.experiment.audit.date_parts import (
    with_calendar_parts,
    with_helpful_parts,
)
from knnexp.experiment.audit.finding import Evidence, Finding
from knnexp.experiment.audit.giveaways import giveaways
from knnexp.experiment.audit.missing_codes import as_number, find_missing_codes
from knnexp.experiment.audit.not_features import counters, restatements
from knnexp.experiment.audit.split import Split
from knnexp.experiment.audit.wild_cells import find_wild_cells
from knnexp.experiment.config.experiment import Experiment
from knnexp.experiment.config.sources import Source
from knnexp.experiment.config.yaml_writer import inline
from knnexp.experiment.datasets import read_table, read_test, with_target
from knnexp.messages import Notice, counted, joined, listing
from knnexp.utils.arrays import Ints

SHUFFLED_METHODS = ("kfold", "loo", "holdout")


@dataclass
class CheckedData:
    """A dataset as it will be swept, with what the checks said about it."""

    source: Source  # its options read the table as mended
    table: Table
    notices: list[Notice]
    test: Table | None = None
    split: Split | None = None  # where `validation: auto` must not shuffle
    other_splits: list[Split] = field(default_factory=list)
    # The table with the column that `split` leaves out, which the other splits may use.
    table_for_other_splits: Table | None = None
    suspect: Finding | None = None  # columns that may give the target away

    @property
    def evidence(self) -> Evidence:
        """The sample of the table that the checks look at."""
        return Evidence(self.table, self.source.options)

    def leave_out(self, columns: list[str], reason: LeftOut) -> Ints:
        """Drop columns, and return the rows that remain: one with no other feature goes too."""
        if not columns:
            return np.arange(len(self.table))
        table = self.table.without_columns(columns)
        table.schema = table.schema.leaving_out(columns, reason)
        rows = np.flatnonzero(~empty_rows(table.features, table.schema.features))
        self.table = table if len(rows) == len(table) else table.take(rows)
        self.notices = [notice for notice in self.notices if notice.column not in columns]
        return rows


def read_and_check(experiment: Experiment, source: Source, jobs: int) -> CheckedData:
    """Read a dataset's tables, and run every check on them."""
    config = experiment.config
    validation = config.validation
    data = _read(experiment, with_target(source))
    schema = data.table.schema
    # Arrays and pictures are taken as they are.
    if data.table.has_columns and schema.columns and not schema.image:
        data = _mend_missing_codes(experiment, data)
        _leave_out_non_features(data)
        data.suspect = giveaways(data.evidence, jobs)
    _settle_split(data, validation, config.seed, jobs)
    if experiment.is_tuned and data.table.has_columns and len(data.table) > TINY_ROWS:
        _add_calendar_parts(data, validation, config.seed, jobs)
    _report_suspect(data)
    if source.test is not None:  # only now, so that it need not have what was left out
        data.test = read_test(data.source, data.table)
        data.notices += data.test.notices
        if validation.method != "test" and not source.score_copies:
            _drop_duplicated_test_rows(data, data.test)
    return data


def _read(
    experiment: Experiment, source: Source, missing_codes: dict[str, list[str]] | None = None
) -> CheckedData:
    config = experiment.config
    row_kinds = {metric.component.row_kinds for metric in experiment.metrics}
    with experiment.document.at(*source.keys, keyed_only=True):
        table = read_table(
            source,
            config.seed,
            config.validation,
            missing_codes=missing_codes,
            given_distances=row_kinds == {("distances",)},
        )
    return CheckedData(source, table, list(table.notices))


def _mend_missing_codes(experiment: Experiment, data: CheckedData) -> CheckedData:
    """Read the table again with its codes as missing values, and warn of the doubtful ones."""
    codes = find_missing_codes(data.evidence)
    source = data.source
    schema = data.table.schema
    if codes.in_target:
        missing = _missing_with_code(source.options, schema, codes.in_target)
        source = replace(source, options=source.options.model_copy(update={"missing": missing}))
    wild_cells = find_wild_cells(data.evidence, codes.to_flag)
    to_flag = {name: [code] for name, code in codes.to_flag.items()}
    for name, cells in wild_cells.by_column.items():
        to_flag.setdefault(name, []).extend(cells)
    if codes.in_target or to_flag:
        data = _read(experiment, source, to_flag)
    data.notices += wild_cells.notices
    if codes.in_target:
        text = (
            f"Left out the rows whose '{schema.target}' is {codes.in_target}, which was taken for "
            f"'missing'. To keep them: `missing: {inline({schema.target: []})}`."
        )
        data.notices.append(Notice(text, mended=True))
    if codes.doubtful:
        places = listing(f"{code} in '{name}'" for name, code in codes.doubtful.items())
        text = (
            f"A value far from all the others may stand for 'missing': {places}. "
            "It is measured as a number."
        )
        numbers = {name: [as_number(code)] for name, code in codes.doubtful.items()}
        data.notices.append(Notice(text, f"missing: {inline(numbers)}", warning=True))
    return data


def _missing_with_code(options: TableOptions, schema: Schema, code: str) -> dict[str, list[str]]:
    """Add a code for the target to the config's `missing`."""
    by_column = options.missing
    if isinstance(by_column, list):
        by_column = dict.fromkeys(schema.columns if by_column else [], by_column)
    return by_column | {schema.target: [*by_column.get(schema.target, []), code]}


def _leave_out_non_features(data: CheckedData) -> None:
    """Leave out row counters and restatements of the target, unless nothing else is left."""
    checks = {LeftOut.ROW_COUNTER: counters, LeftOut.RESTATES_TARGET: restatements}
    for reason, check in checks.items():
        findings = list(check(data.evidence))
        names = [name for finding in findings for name in finding.columns]
        if not names or not data.table.without_columns(names).schema.weights.any():
            continue
        data.leave_out(names, reason)
        them = "it" if len(names) == 1 else "them"
        text = (
            f"Left out {joined(map(repr, names))}: {findings[0].text}. "
            f"List {them} under `features` to keep {them}."
        )
        data.notices.append(Notice(text, warning=reason is LeftOut.RESTATES_TARGET, mended=True))


def _settle_split(data: CheckedData, validation: Validation, seed: int, jobs: int) -> None:
    """Choose the folds under `auto`, or else warn if the config's own are too easy."""
    if validation.method in ("time", "shuffle"):  # new rows are then of known subjects
        return
    chooser = SplitChooser(data.evidence, seed, jobs)
    if validation.method == "auto" and validation.splitter is None:
        _use_splits(data, chooser.choose(thorough=True))
        return
    if validation.method in SHUFFLED_METHODS:
        leading = chooser.choose(thorough=False).leading
        if leading.reason:
            text = f"The folds are shuffled, but {leading.reason}, so the score may be too good."
            fix = f"validation: {inline(leading.validation)}"
            data.notices.append(Notice(text, fix, warning=True))
    if len(chooser.identifiers) < len(data.table.schema.features):
        data.leave_out(chooser.identifiers, LeftOut.IDENTIFIER)


def _use_splits(data: CheckedData, splits: Splits) -> None:
    whole_table = data.table
    rows = data.leave_out(splits.leading.unusable, LeftOut.SPLITS_FOLDS)
    if splits.leading.method != "shuffle":
        data.split = splits.leading.take(rows)
    data.other_splits = [split.take(rows) for split in splits.others]
    if splits.leading.unusable:
        data.table_for_other_splits = whole_table.take(rows)


def _add_calendar_parts(data: CheckedData, validation: Validation, seed: int, jobs: int) -> None:
    clock_columns = [name for split in data.other_splits for name in split.columns]
    if data.split:
        clock_columns += data.split.columns
    elif validation.method == "time":
        clock_columns += [Names(data.table.schema.columns, "").get(str(validation.column)) or ""]
    table = with_calendar_parts(data.table, clock_columns)
    if table is data.table:
        return
    if data.split:
        folds = data.split.folds(table, seed)
    elif validation.column:
        _, folds = make_folds(table, validation, seed)
    else:
        folds = default_folds(table, seed)
    data.table = with_helpful_parts(table, folds, jobs)
    if data.table_for_other_splits:
        data.table_for_other_splits = with_calendar_parts(
            data.table_for_other_splits, clock_columns
        )


def _report_suspect(data: CheckedData) -> None:
    """Warn of columns that may give the target away, if they and others are still features."""
    if not data.suspect:
        return
    features = {column.name for column in data.table.schema.inputs}
    if features > set(data.suspect.columns):
        ignored = inline([*data.source.options.ignore, *data.suspect.columns])
        data.notices.append(Notice(data.suspect.text, f"ignore: {ignored}", warning=True))
    else:
        data.suspect = None


def _drop_duplicated_test_rows(data: CheckedData, test: Table) -> None:
    groups = duplicate_groups(with_test_rows(data.table, test))
    training_groups, test_groups = np.split(groups, [len(data.table)])
    new_rows = np.flatnonzero(~np.isin(test_groups, training_groups))
    n_duplicates = len(test) - len(new_rows)
    if not n_duplicates:
        return
    data.test = test.take(new_rows) if len(new_rows) else None
    consequence = "" if len(new_rows) else ", so there is no test score"
    text = (
        f"Of the test table's {counted(len(test), 'row')}, {n_duplicates:,} are copies of training "
        f"rows, and are not scored{consequence}. `score_copies: true` scores them."
    )
    data.notices.append(Notice(text, warning=2 * n_duplicates > len(test), mended=True))
