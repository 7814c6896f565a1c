"""The pictures, pages and tables of a run, or of a comparison, as files."""

import io
import json
import os
from pathlib import Path

from knnexp.messages import KnnexpError, listing
from knnexp.report.charts import ranks
from knnexp.report.charts.options import option_plates
from knnexp.report.figures.drawing import rendered
from knnexp.report.figures.pictures import comparison_figure, curves_figure, draw_first_plates
from knnexp.report.html.page import comparison_html, report_html
from knnexp.report.study_table import as_frame, as_latex, captions
from knnexp.results.compare.format import Comparison
from knnexp.results.result import RunResult
from knnexp.results.store.spreadsheet import write_csv
from knnexp.utils.atomic_write import write_whole

COMPARISON_FILES = ("compare.html", "compare.png", "compare.json")
# Those of a comparison over several datasets, and those that 0.2.0 wrote for one.
STUDY_FILES = ("ranks.png", "ranks.svg", "ranks.pdf", "table.csv", "table.tex", "captions.txt")
FIRST_STUDY_FILES = ("ranks.png", "table.csv", "table.tex")
COMPARISON_KEYS = {"format", "runs", "boards", "pairs"}  # mark a compare.json as knnexp's


def write_report(result: RunResult, folder: Path, *, page: bool) -> None:
    """Write a run's pictures, and its page if asked.

    All are made before any is written, so that a failure leaves the earlier files as they were.
    """
    figure = curves_figure(result)
    files: dict[str, str | bytes] = {
        "curves.png": rendered(figure, "png"),
        "curves.svg": rendered(figure, "svg"),
    }
    if plates := option_plates(result):
        files["options.png"] = rendered(draw_first_plates(plates, len(plates), "chart"), "png")
    if page:
        files["report.html"] = report_html(result)
    for name, content in files.items():
        write_whole(folder / name, content)


def write_comparison(comparison: Comparison, folder: Path) -> list[str]:
    """Write a comparison's files, and return their names.

    They replace the files of an earlier comparison, but never any other file.
    """
    files = _comparison_files(comparison)
    earlier_names = _earlier_comparison_files(folder)
    clashes = [
        name for name in files if name not in earlier_names and os.path.lexists(folder / name)
    ]
    if clashes:
        raise KnnexpError(
            f"{folder} already has {listing(clashes)}, which the comparison would overwrite. "
            "Name another folder with --out."
        )
    for name, content in files.items():
        write_whole(folder / name, content)
    for stale_name in set(earlier_names) - set(files):
        (folder / stale_name).unlink(missing_ok=True)
    return list(files)


def _comparison_files(comparison: Comparison) -> dict[str, str | bytes]:
    figure = comparison_figure(comparison)
    picture = rendered(figure, "png")
    files: dict[str, str | bytes] = {
        "compare.html": comparison_html(comparison),
        "compare.png": picture,
        "compare.json": comparison.model_dump_json(indent=2) + "\n",
    }
    if comparison.across:
        csv_file = io.BytesIO()
        write_csv([as_frame(comparison.across)], csv_file)
        files["ranks.png"] = picture
        files["ranks.svg"] = rendered(figure, "svg")
        files["ranks.pdf"] = rendered(figure, "pdf")
        files["captions.txt"] = captions(comparison.across, ranks.NOTE, comparison.notes)
        files["table.csv"] = csv_file.getvalue()
        files["table.tex"] = as_latex(comparison.across)
    return files


def _earlier_comparison_files(folder: Path) -> tuple[str, ...]:
    """Name the files that an earlier comparison wrote in the folder, if one did."""
    try:
        earlier = json.loads((folder / "compare.json").read_bytes())
    except (OSError, ValueError):
        return ()
    if not isinstance(earlier, dict) or not COMPARISON_KEYS.issubset(earlier):
        return ()
    if across := earlier.get("across"):
        return COMPARISON_FILES + (STUDY_FILES if "groups" in across else FIRST_STUDY_FILES)
    return COMPARISON_FILES
