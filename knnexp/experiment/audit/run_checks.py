"""Reads a dataset and checks it: what is plainly wrong is mended, and the rest is reported."""

from dataclasses import dataclass, replace

import numpy as np

from knnexp.data.duplicates import duplicate_groups
from knnexp.data.folds import with_test_rows
from knnexp.data.options import TableOptions
from knnexp.data.schema import LeftOut
from knnexp.data.table import Table
from knnexp.experiment.audit.dependence import Dependence, find_dependence
from knnexp.experiment.audit.finding import Evidence, Finding
from knnexp.experiment.audit.giveaways import giveaways
from knnexp.experiment.audit.missing_codes import missing_codes
from knnexp.experiment.audit.not_features import counters, restatements
from knnexp.experiment.config.experiment import Experiment
from knnexp.experiment.config.sources import Source
from knnexp.experiment.config.yaml_writer import inline
from knnexp.experiment.datasets import read_table, read_test, with_target
from knnexp.messages import Notice, counted, joined
from knnexp.utils.arrays import Ints

SHUFFLED_METHODS = ("auto", "kfold", "loo", "holdout")


@dataclass
class CheckedData:
    """A dataset as it will be swept, with what the checks said about it."""

    source: Source  # its options read the table as mended
    table: Table
    notices: list[Notice]
    test: Table | None = None
    dependence: Dependence | None = None  # where `validation: auto` must not shuffle
    suspect: Finding | None = None  # columns that may give the target away

    @property
    def evidence(self) -> Evidence:
        """The sample of the table that the checks look at."""
        return Evidence(self.table, self.source.options)

    def leave_out(self, columns: list[str], reason: LeftOut) -> Ints:
        """Drop columns, and return the rows that remain: one with no other feature goes too."""
        table = self.table.without_columns(columns)
        table.schema = table.schema.leaving_out(columns, reason)
        rows = np.flatnonzero(~np.isnan(table.features).all(axis=1))
        self.table = table if len(rows) == len(table) else table.take(rows)
        return rows


def read_and_check(experiment: Experiment, source: Source, jobs: int) -> CheckedData:
    """Read a dataset's tables, and run every check on them."""
    config = experiment.config
    validation = config.validation
    data = _read(experiment, with_target(source))
    if data.table.kind == "dense" and data.table.schema.columns:  # arrays are taken as they are
        data = _mend_missing_codes(experiment, data)
        _leave_out_non_features(data)
        data.suspect = giveaways(data.evidence, jobs)
    if validation.method in SHUFFLED_METHODS and validation.splitter is None:
        _check_split(data, validation.method == "auto", config.seed, jobs)
    _report_suspect(data)
    if source.test is not None:  # only now, so that it need not have what was left out
        data.test = read_test(data.source, data.table)
        data.notices += data.test.notices
        if validation.method != "test" and not source.score_copies:
            _drop_duplicated_test_rows(data, data.test)
    return data


def _read(experiment: Experiment, source: Source) -> CheckedData:
    config = experiment.config
    row_kinds = {metric.component.row_kinds for metric in experiment.metrics}
    is_distances = row_kinds == {("distances",)}
    with experiment.document.at(*source.keys, keyed_only=True):
        table = read_table(
            source, config.seed, config.validation.column, given_distances=is_distances
        )
    return CheckedData(source, table, list(table.notices))


def _mend_missing_codes(experiment: Experiment, data: CheckedData) -> CheckedData:
    """Read the table again, with the `missing` key that its user might have written."""
    certain, doubtful = missing_codes(data.evidence)
    if certain:
        options = data.source.options
        codes = certain.elsewhere | certain.codes
        missing = _missing_with_codes(options, data.table.schema.columns, codes)
        mended_options = options.model_copy(update={"missing": missing})
        data = _read(experiment, replace(data.source, options=mended_options))
        undo = inline({name: [] for name in certain.codes})
        text = f"Took for a gap: {certain.text}. To keep it as a number: `missing: {undo}`."
        data.notices.append(Notice(text, mended=True))
    if doubtful:
        text = (
            f"A value far from all the others may stand for 'missing': {doubtful.text}. "
            "It is measured as a number."
        )
        numbers = {
            name: [float(code) if "." in code else int(code)]
            for name, code in doubtful.codes.items()
        }
        data.notices.append(Notice(text, f"missing: {inline(numbers)}", warning=True))
    return data


def _missing_with_codes(
    options: TableOptions, columns: list[str], codes: dict[str, str]
) -> dict[str, list[str]]:
    """Add a code for some columns to the config's `missing`."""
    given = options.missing
    by_column = given if isinstance(given, dict) else dict.fromkeys(columns if given else [], given)
    return by_column | {name: [*by_column.get(name, []), code] for name, code in codes.items()}


def _leave_out_non_features(data: CheckedData) -> None:
    """Leave out row counters and restatements of the target, unless nothing else is left."""
    checks = {LeftOut.ROW_COUNTER: counters, LeftOut.RESTATES_TARGET: restatements}
    for reason, check in checks.items():
        findings = list(check(data.evidence))
        names = [name for finding in findings for name in finding.columns]
        if not 0 < len(names) < len(data.evidence.columns):
            continue
        data.leave_out(names, reason)
        them = "it" if len(names) == 1 else "them"
        text = (
            f"Left out {joined(map(repr, names))}: {findings[0].text}. "
            f"List {them} under `features` to keep {them}."
        )
        data.notices.append(Notice(text, warning=reason is LeftOut.RESTATES_TARGET, mended=True))


def _check_split(data: CheckedData, is_auto: bool, seed: int, jobs: int) -> None:
    """Where the rows are not independent, choose other folds, or warn of the user's own."""
    dependence = find_dependence(data.evidence, seed, jobs, thorough=is_auto)
    if not dependence:
        return
    if not is_auto:
        text = f"The folds are shuffled, but {dependence.reason}, so the score is too good."
        data.notices.append(Notice(text, f"validation: {inline(dependence.key)}", warning=True))
        return
    data.dependence = dependence
    if dependence.columns:
        rows = data.leave_out(dependence.columns, LeftOut.SPLITS_FOLDS)
        dependence.folds.assignment = dependence.folds.assignment[:, rows]
        dependence.folds.units = dependence.folds.units[rows]


def _report_suspect(data: CheckedData) -> None:
    """Warn of columns that may give the target away, if they and others are still features."""
    if not data.suspect:
        return
    features = {column.name for column in data.table.schema.features}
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
