"""The pictures, pages and tables of a run, or of a comparison, as files."""

import io
import json
import os
from pathlib import Path

from knnexp.messages import KnnexpError, listing
from knnexp.report.charts.options import option_plates
from knnexp.report.figures.drawing import rendered
from knnexp.report.figures.pictures import comparison_figure, curves_figure, first_plates
from knnexp.report.html.page import comparison_html, report_html
from knnexp.report.study_table import as_frame, as_latex
from knnexp.results.compare.compare_format import Comparison
from knnexp.results.result import RunResult
from knnexp.results.store.spreadsheet import write_csv
from knnexp.utils.atomic_write import write_whole

STUDY_FILES = ("ranks.png", "table.csv", "table.tex")


def write_report(result: RunResult, folder: Path, *, page: bool) -> None:
    """All are made before any is written, so that a failure leaves the earlier ones."""
    figure = curves_figure(result)
    files: dict[str, str | bytes] = {
        f"curves.{kind}": rendered(figure, kind) for kind in ("png", "svg")
    }
    if plates := option_plates(result):
        files["options.png"] = rendered(first_plates(plates, len(plates)), "png")
    if page:
        files["report.html"] = report_html(result)
    for name, content in files.items():
        write_whole(folder / name, content)


def write_comparison(comparison: Comparison, folder: Path) -> list[str]:
    """Over an earlier comparison's files alone. Returns their names."""
    picture = rendered(comparison_figure(comparison), "png")
    files: dict[str, str | bytes] = {
        "compare.html": comparison_html(comparison),
        "compare.png": picture,
        "compare.json": comparison.model_dump_json(indent=2) + "\n",
    }
    if across := comparison.across:
        write_csv([as_frame(across)], table := io.BytesIO())
        files |= zip(STUDY_FILES, (picture, table.getvalue(), as_latex(across)), strict=True)
    ours = _written_before(folder)
    if taken := [name for name in files if name not in ours and os.path.lexists(folder / name)]:
        raise KnnexpError(
            f"{folder} already has {listing(taken)}, which the comparison would overwrite. "
            "Name another folder with --out."
        )
    for name, content in files.items():
        write_whole(folder / name, content)
    for stale in set(ours) - set(files):
        (folder / stale).unlink(missing_ok=True)
    return list(files)


def _written_before(folder: Path) -> list[str]:
    try:
        earlier = json.loads((folder / "compare.json").read_bytes())
        is_ours = {"format", "runs", "boards", "pairs"} <= earlier.keys()
    except (OSError, ValueError, AttributeError):
        return []
    names = [
        "compare.html",
        "compare.png",
        "compare.json",
        *STUDY_FILES * bool(earlier.get("across")),
    ]
    return names if is_ours else []
