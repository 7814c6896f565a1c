"""A dataset as it will be swept: what is plainly wrong is mended, and the rest is reported."""

from dataclasses import dataclass, replace

import numpy as np

from knnexp.data.duplicates import duplicate_groups
from knnexp.data.folds import with_test_rows
from knnexp.data.options import TableOptions
from knnexp.data.table import Table
from knnexp.experiment.audit.dependence import Dependence, find_dependence
from knnexp.experiment.audit.finding import Evidence, Finding
from knnexp.experiment.audit.giveaways import giveaways
from knnexp.experiment.audit.missing_codes import missing_codes
from knnexp.experiment.audit.not_features import COUNTS, RESTATES, counters, restatements
from knnexp.experiment.config.experiment import Experiment
from knnexp.experiment.config.sources import Source
from knnexp.experiment.config.yaml_writer import inline
from knnexp.experiment.datasets import read_table, read_test, with_target
from knnexp.messages import Notice, counted, joined
from knnexp.utils.arrays import Ints

SHUFFLED = ("kfold", "loo", "holdout")


@dataclass
class Audited:
    source: Source  # its options read the table as mended
    table: Table
    notices: list[Notice]
    test: Table | None = None
    dependence: Dependence | None = None  # where `validation: auto` must not shuffle
    suspect: Finding | None = None

    @property
    def evidence(self) -> Evidence:
        return Evidence(self.table, self.source.options)

    def leave_out(self, columns: list[str], reason: str) -> Ints:
        """Returns the rows that are left: a row with no other feature goes, as in reading."""
        table = self.table.without_columns(columns)
        table.schema.left_out = table.schema.left_out | dict.fromkeys(columns, reason)
        rows = np.flatnonzero(~np.isnan(table.features).all(axis=1))
        self.table = table if len(rows) == len(table) else table.take(rows)
        return rows


def audit(experiment: Experiment, source: Source, jobs: int) -> Audited:
    config, source = experiment.config, with_target(source)
    found = _read(experiment, source)
    if found.table.kind == "dense" and found.table.schema.columns:  # arrays are taken as they are
        found = _mend_codes(experiment, found)
        _mend_columns(found)
        found.suspect = giveaways(found.evidence, jobs)
    if config.validation.method in ("auto", *SHUFFLED) and config.validation.splitter is None:
        _find_split(found, config.validation.method == "auto", config.seed, jobs)
    if found.suspect:
        kept = {column.name for column in found.table.schema.features}
        if kept > set(found.suspect.columns):
            ignored = inline([*source.options.ignore, *found.suspect.columns])
            found.notices.append(Notice(found.suspect.text, f"ignore: {ignored}", warning=True))
        else:
            found.suspect = None
    if source.test is not None:  # only now, so that it need not have what was left out
        found.test = read_test(found.source, found.table)
        found.notices += found.test.notices
        if config.validation.method != "test" and not source.score_copies:
            _drop_copied_test_rows(found, found.test)
    return found


def _read(experiment: Experiment, source: Source) -> Audited:
    config, metrics = experiment.config, experiment.metrics
    given = bool(metrics) and all(m.component.row_kinds == ("distances",) for m in metrics)
    with experiment.document.at(*source.keys, keyed_only=True):
        table = read_table(source, config.seed, config.validation.column, given_distances=given)
    return Audited(source, table, list(table.notices))


def _mend_codes(experiment: Experiment, found: Audited) -> Audited:
    """The table is read again with the `missing` key that its user might have written."""
    plain, suspect = missing_codes(found.evidence)
    if plain:
        options = found.source.options
        missing = _with_codes(options, found.table.schema.columns, plain.elsewhere | plain.codes)
        mended = options.model_copy(update={"missing": missing})
        found = _read(experiment, replace(found.source, options=mended))
        undo = inline({name: [] for name in plain.codes})
        text = f"Took for a gap: {plain.text}. To keep it as a number: `missing: {undo}`."
        found.notices.append(Notice(text, mended=True))
    if suspect:
        text = f"A value far from all the others may stand for 'missing': {suspect.text}."
        codes = inline(
            {
                name: [float(code) if "." in code else int(code)]
                for name, code in suspect.codes.items()
            }
        )
        found.notices.append(
            Notice(f"{text} It is measured as a number.", f"missing: {codes}", True)
        )
    return found


def _with_codes(
    options: TableOptions, columns: list[str], codes: dict[str, str]
) -> dict[str, list[str]]:
    given = options.missing
    by_column = given if isinstance(given, dict) else dict.fromkeys(columns if given else [], given)
    return by_column | {name: [*by_column.get(name, []), code] for name, code in codes.items()}


def _mend_columns(found: Audited) -> None:
    checks = {counters: COUNTS, restatements: RESTATES}
    for check, reason in checks.items():
        findings = list(check(found.evidence))
        names = [name for finding in findings for name in finding.columns]
        if not 0 < len(names) < len(found.evidence.columns):  # the only features stay
            continue
        found.leave_out(names, reason)
        them = "it" if len(names) == 1 else "them"
        text = f"Left out {joined(map(repr, names))}: {findings[0].text}. "
        text += f"List {them} under `features` to keep {them}."
        found.notices.append(Notice(text, warning=check is restatements, mended=True))


def _find_split(found: Audited, is_auto: bool, seed: int, jobs: int) -> None:
    dependence = find_dependence(found.evidence, seed, jobs, thorough=is_auto)
    if dependence and not is_auto:
        text = f"The folds are shuffled, but {dependence.reason}, so the score is too good."
        found.notices.append(Notice(text, f"validation: {inline(dependence.key)}", warning=True))
    elif dependence:
        found.dependence, folds = dependence, dependence.folds
        if dependence.columns:
            rows = found.leave_out(dependence.columns, "splits the folds")
            folds.assignment, folds.units = folds.assignment[:, rows], folds.units[rows]


def _drop_copied_test_rows(found: Audited, test: Table) -> None:
    sets = duplicate_groups(with_test_rows(found.table, test))
    fresh = np.flatnonzero(~np.isin(sets[len(found.table) :], sets[: len(found.table)]))
    if copied := len(test) - len(fresh):
        found.test = test.take(fresh) if len(fresh) else None
        text = (
            f"Of the test table's {counted(len(test), 'row')}, {copied:,} are copies of training "
            f"rows, and are not scored{'' if len(fresh) else ', so there is no test score'}. "
            "`score_copies: true` scores them."
        )
        found.notices.append(Notice(text, warning=2 * copied > len(test), mended=True))
