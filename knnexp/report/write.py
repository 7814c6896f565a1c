"""The pictures and pages of a run, or of a comparison, as files."""

import os
from pathlib import Path

from knnexp.analysis.compare_format import Comparison
from knnexp.messages import KnnexpError, listing
from knnexp.report.figures.curves import curves_figure
from knnexp.report.figures.overlay import comparison_figure
from knnexp.report.figures.sheet import rendered
from knnexp.report.html.page import comparison_html, report_html
from knnexp.results.result import RunResult


def write_report(record: RunResult, folder: Path, *, page: bool) -> None:
    """Write curves.png and curves.svg, and with `page` report.html."""
    figure = curves_figure(record)
    svg = rendered(figure, "svg")
    (folder / "curves.png").write_bytes(rendered(figure, "png"))
    (folder / "curves.svg").write_bytes(svg)
    if page:
        (folder / "report.html").write_text(report_html(record, svg), encoding="utf-8")


def write_comparison(comparison: Comparison, folder: Path) -> None:
    """Write compare.json, compare.png and compare.html, over an earlier comparison's alone."""
    stored, picture, page = (folder / f"compare.{kind}" for kind in ("json", "png", "html"))
    taken = [path.name for path in (stored, picture, page) if os.path.lexists(path)]
    if taken and not _is_comparison(stored):
        raise KnnexpError(
            f"{folder} already has {listing(taken)}, which the comparison would overwrite. "
            "Name another folder with --out."
        )
    png = rendered(comparison_figure(comparison), "png")
    html = comparison_html(comparison, png)
    stored.write_text(comparison.model_dump_json(indent=2) + "\n", encoding="utf-8")
    picture.write_bytes(png)
    page.write_text(html, encoding="utf-8")


def _is_comparison(path: Path) -> bool:
    try:
        Comparison.model_validate_json(path.read_bytes())
    except (OSError, ValueError):
        return False
    return True
