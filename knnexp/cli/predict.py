"""`knnexp predict`."""

import io
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from knnexp.cli import options
from knnexp.messages import KnnexpError, Notice, listing

if TYPE_CHECKING:
    from knnexp.config.sources import Data
    from knnexp.data.table import Queries
    from knnexp.model.predictor import Predictor
    from knnexp.results.result import RunResult

EXPLAINED_AT_MOST = 100
COMMA_BEFORE_NAME = re.compile(r",(?=[^,=]+=)")  # so that a value may hold a comma
NOT_CSV = (".xlsx", ".xls", ".ods", ".parquet", ".yaml", ".yml", ".json", ".py")

Name = Annotated[str | None, typer.Option(metavar="NAME", help="In place of the recommended one.")]


def predict(
    subject: Annotated[
        Path, typer.Argument(metavar="RUN_OR_CONFIG", help="A stored run, or a YAML config.")
    ],
    table: Annotated[Path | None, typer.Argument(help="The rows to predict.")] = None,
    row: Annotated[
        list[str] | None,
        typer.Option(metavar="CELLS", help="A typed row: dulzura=8,crujiente=4. May be repeated."),
    ] = None,
    k: Annotated[
        int | None,
        typer.Option("--k", "-k", min=1, metavar="N", help="In place of the recommended k."),
    ] = None,
    metric: Name = None,
    scaler: Name = None,
    vote: Name = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Print each row's neighbours and tally, not CSV.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the CSV to this file.")
    ] = None,
    data: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The training table, if it has moved.")
    ] = None,
    dataset: Annotated[
        str | None, typer.Option(metavar="NAME", help="The dataset, where there are several.")
    ] = None,
    assignments: options.Assignments = None,
    plugins: options.Plugins = None,
    jobs: options.Jobs = None,
) -> None:
    """Predict new rows, and write them as CSV or explain them."""
    from knnexp.builtin import load_registry
    from knnexp.cli import terminal
    from knnexp.config.experiment import check
    from knnexp.experiment.predictor import Wanted, predictor_from_config, predictor_from_run
    from knnexp.experiment.runner import Workers
    from knnexp.results.folder import open_run

    rows = _rows(table, row or [])
    wanted = Wanted(dataset, k, scaler, metric, vote)
    inputs = [path for path in (table, data) if path]
    with terminal.working() as progress:
        if options.is_config(subject) and subject.name != "run.json":
            document = options.open_document(subject)
            options.apply_options(document, assignments)
            experiment = check(document, plugins=plugins or [], data=data)
            _check_out(out, inputs + experiment.inputs)
            predictor = predictor_from_config(
                experiment, wanted, rows, Workers(jobs, None, progress)
            )
        else:
            if assignments:
                raise KnnexpError("--set changes a config, not a stored run. Name a config.")
            record = open_run(subject)
            _check_out(out, inputs + _files_named_by(record))
            registry = load_registry(plugins or [])
            predictor = predictor_from_run(record, wanted, registry, data=data, jobs=jobs)
        queries = predictor.read(rows)
        terminal.say(f"Predicting with {predictor.setting.label}.")
        terminal.show([*predictor.notices, *predictor.model.notices, *queries.notices])
        if out or not explain:
            _write(predictor, queries, out)
        if explain:
            _explain(predictor, queries)


def _rows(table: Path | None, typed: list[str]) -> "Data":
    import pandas as pd

    if (table is None) == (not typed):
        raise KnnexpError("Give either a TABLE of rows to predict, or --row name=value,name=value.")
    return table or pd.DataFrame([_cells(row) for row in typed]).fillna("")


def _cells(row: str) -> dict[str, str]:
    pairs = [pair.partition("=") for pair in COMMA_BEFORE_NAME.split(row.rstrip(", "))]
    cells = {name.strip(): value.strip() for name, equals, value in pairs if equals}
    if len(cells) < len(pairs):
        raise KnnexpError(f"--row {row}: write name=value,name=value, with each name once.")
    return cells


def _files_named_by(record: "RunResult") -> list[Path]:
    """The tables of a stored run."""
    config = record.manifest.config
    datasets = config.get("datasets") or [config.get("dataset", {})]
    named = [
        config.get("predict"),
        *(keys.get(key) for keys in datasets for key in ("path", "test")),
    ]
    return [Path(path) for path in named if isinstance(path, str)]


def _check_out(out: Path | None, inputs: Iterable[Path]) -> None:
    from knnexp.results.folder import RUN_FILES
    from knnexp.results.storage import MANIFEST

    if out is None:
        return
    if out.is_dir() or out.suffix.lower() in NOT_CSV:
        raise KnnexpError(f"--out {out}: predictions are CSV. Name a file such as predictions.csv.")
    if not out.exists():
        return
    real = out.resolve()
    if real.name in RUN_FILES and (real.parent / MANIFEST).exists():
        raise KnnexpError(f"--out {out} is part of a stored run. Name another file.")
    if any(path.exists() and out.samefile(path) for path in inputs):
        raise KnnexpError(
            f"--out {out} is one of the inputs, which would be lost. Name another file."
        )


def _write(predictor: "Predictor", queries: "Queries", out: Path | None) -> None:
    from knnexp.cli import terminal
    from knnexp.inspection.row_names import row_name
    from knnexp.results.spreadsheet import save_csv, write_csv

    answers = predictor.predict(queries)
    if (unanswered := answers["prediction"].isna().to_numpy()).any():
        names = listing(map(row_name, queries.names[unanswered]))
        terminal.show([Notice(f"No prediction for {names}: no feature to compare.")])
    if out:
        save_csv(answers, out)
        terminal.say(f"Wrote {out}.")
    elif sys.stdout.isatty():  # where a control character in a cell would steer the terminal
        text = io.BytesIO()
        write_csv(answers, text)
        terminal.write_lines(text.getvalue().decode().removesuffix("\n").split("\n"))
    else:
        write_csv(answers, sys.stdout.buffer)


def _explain(predictor: "Predictor", queries: "Queries") -> None:
    from knnexp.cli import terminal
    from knnexp.inspection.explain import explain
    from knnexp.report.terminal.explanation import print_explanation

    count = len(queries.features)
    for number in range(min(count, EXPLAINED_AT_MOST)):
        print_explanation(explain(predictor, queries, number), terminal.output())
    if count > EXPLAINED_AT_MOST:
        terminal.say(
            f"Explained the first {EXPLAINED_AT_MOST} of {count:,} rows. Ask for others with --row."
        )
