"""`knnexp predict`."""

import io
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from knnexp.cli import options
from knnexp.cli.outputs import check_out, files_named_by
from knnexp.messages import KnnexpError

if TYPE_CHECKING:
    import pandas as pd

    from knnexp.data.table import Queries
    from knnexp.experiment.config.sources import Data
    from knnexp.model.serving.predictor import Predictor

MAX_EXPLAINED_ROWS = 100
COMMA_BEFORE_NAME = re.compile(r",(?=[^,=]+=)")  # so that a value may hold a comma
NON_CSV_SUFFIXES = (".xlsx", ".xls", ".ods", ".parquet", ".yaml", ".yml", ".json", ".py")

ComponentOverride = Annotated[
    str | None, typer.Option(metavar="NAME", help="In place of the recommended one.")
]


def predict(
    subject: Annotated[
        Path,
        typer.Argument(metavar="MODEL", help="A stored run, an exported model or a YAML config."),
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
    metric: ComponentOverride = None,
    scaler: ComponentOverride = None,
    vote: ComponentOverride = None,
    sampler: ComponentOverride = None,
    interval: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE", help="For a regression: bounds that hold this share of rows."
        ),
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Print each row's neighbours and tally, not CSV.")
    ] = False,
    neighbours: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write each row's neighbours to a .csv or .html file."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the CSV to this file.")
    ] = None,
    data: options.MovedTable = None,
    dataset: options.DatasetName = None,
    assignments: options.Assignments = None,
    plugins: options.Plugins = None,
    jobs: options.Jobs = None,
) -> None:
    """Predict new rows, and write them as CSV or explain them."""
    from knnexp.cli import terminal
    from knnexp.experiment import load
    from knnexp.experiment.config.experiment import check
    from knnexp.experiment.config.subject import open_document
    from knnexp.experiment.workers import Workers
    from knnexp.model.serving.model_file import is_model_file
    from knnexp.plugins.builtin import load_registry
    from knnexp.results.store.folder import open_run
    from knnexp.utils.threads import threads_for

    rows = _rows_to_predict(table, row or [])
    threads = threads_for(jobs)
    overrides = load.Overrides(k=k, scaler=scaler, metric=metric, vote=vote, sampler=sampler)
    inputs = [path for path in (table, data, subject) if path]
    if out and out.suffix.lower() in NON_CSV_SUFFIXES:
        raise KnnexpError(f"--out {out}: predictions are CSV. Name a file such as predictions.csv.")
    if neighbours and neighbours.suffix.lower() not in (".csv", ".html"):
        raise KnnexpError(f"--neighbours {neighbours}: name a .csv or an .html file.")
    if neighbours and out and neighbours.resolve() == out.resolve():
        raise KnnexpError("--out and --neighbours name the same file. Give each its own.")

    def check_outputs(all_inputs: list[Path]) -> None:
        check_out(out, all_inputs)
        check_out(neighbours, all_inputs)

    with terminal.working() as progress:
        if options.is_config(subject) and subject.name != "run.json":
            document = open_document(subject)
            options.apply_options(document, assignments)
            experiment = check(document, plugins=plugins or [], data=data)
            check_outputs(inputs + experiment.inputs)
            workers = Workers(threads, None, progress)
            predictor = load.predictor_from_config(experiment, dataset, overrides, rows, workers)
        elif assignments:
            raise KnnexpError("--set changes a config, not a stored run. Name a config.")
        elif is_model_file(subject):
            check_outputs(inputs)
            registry = load_registry(plugins or [])
            predictor = load.predictor_from_file(subject, overrides, registry, threads)
        else:
            run_result = open_run(subject)
            registry = load_registry(plugins or [])
            check_outputs(inputs + files_named_by(run_result))
            predictor = load.predictor_from_run(
                run_result, dataset, overrides, registry, threads, data=data
            )
        queries = predictor.read(rows)
        terminal.say(f"Predicting with {predictor.label}.")
        terminal.show([*predictor.notices, *predictor.fitted.notices])
        predictions = predictor.predict(queries, interval)
        if out or not explain:
            _write_predictions(predictions.frames(), out)
        terminal.show(predictions.notices)
        if neighbours:
            _write_neighbours(predictor, queries, neighbours)
            terminal.say(f"Wrote {neighbours}.")
        if explain:
            _print_explanations(predictor, queries, interval)


def _rows_to_predict(table: Path | None, typed_rows: list[str]) -> "Data":
    """Return the table's path, or the rows given with --row as a DataFrame."""
    import pandas as pd

    if table and not typed_rows:
        return table
    if typed_rows and not table:
        return pd.DataFrame([_parse_row(row) for row in typed_rows]).fillna("")
    raise KnnexpError("Give either a TABLE of rows to predict, or --row name=value,name=value.")


def _parse_row(row: str) -> dict[str, str]:
    """Read `name=value,name=value` as the text of each named cell."""
    pairs = COMMA_BEFORE_NAME.split(row.rstrip(", "))
    cells = {}
    for pair in pairs:
        name, equals_sign, cell = pair.partition("=")
        if equals_sign:
            cells[name.strip()] = cell.strip()
    if len(cells) < len(pairs):
        raise KnnexpError(f"--row {row}: write name=value,name=value, with each name once.")
    return cells


def _write_predictions(blocks: Iterable["pd.DataFrame"], out: Path | None) -> None:
    """Write the predictions as CSV, to the file `out` or else to standard output."""
    from knnexp.cli import terminal
    from knnexp.results.store.spreadsheet import save_csv, write_csv

    if out:
        save_csv(blocks, out)
        terminal.say(f"Wrote {out}.")
    elif sys.stdout.isatty():
        # Go through `write_lines`, as a control character in a cell would steer the terminal.
        buffer = io.BytesIO()
        write_csv(blocks, buffer)
        text = buffer.getvalue().decode()
        terminal.write_lines(text.removesuffix("\n").split("\n"))
    else:
        write_csv(blocks, sys.stdout.buffer)


def _write_neighbours(predictor: "Predictor", queries: "Queries", path: Path) -> None:
    if path.suffix.lower() == ".html":
        from knnexp.report.html.neighbours import neighbours_html
        from knnexp.utils.atomic_write import write_whole

        write_whole(path, neighbours_html(predictor, queries))
    else:
        from knnexp.model.serving.neighbour_table import neighbour_table
        from knnexp.results.store.spreadsheet import save_csv

        save_csv([neighbour_table(predictor, queries).frame], path)


def _print_explanations(predictor: "Predictor", queries: "Queries", interval: float | None) -> None:
    from knnexp.cli import terminal
    from knnexp.model.serving.explain import explain
    from knnexp.report.terminal.explanation import print_explanation

    for explanation in explain(predictor, queries, MAX_EXPLAINED_ROWS, interval):
        print_explanation(explanation, terminal.output())
    if len(queries) > MAX_EXPLAINED_ROWS:
        terminal.say(
            f"Explained the first {MAX_EXPLAINED_ROWS} of {len(queries):,} rows. "
            "Ask for others with --row."
        )
