"""The pages: each is one file that asks nothing of the network. `templates/` holds their text."""

from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from knnexp.analysis.compare import compare
from knnexp.analysis.compare_format import Comparison
from knnexp.analysis.effects import choice_effects
from knnexp.config.yaml_writer import to_yaml
from knnexp.messages import counted, listing
from knnexp.report import map_data, palette, square_axes, text, wording
from knnexp.report.figures.curves import curves_figure
from knnexp.report.figures.overlay import Overlay
from knnexp.report.figures.sheet import rendered
from knnexp.report.html import chart_data, sections
from knnexp.results.result import RunResult
from knnexp.scoring.scores import SCORES

FILTERS = (
    *(text.amount, text.capitalised, counted, text.number, text.percent),
    *(text.shortened, text.signed, text.span, listing, sections.outline, sections.pixels_uri),
)


def report_html(record: RunResult, curves_svg: bytes) -> str:
    """`curves_svg` stands in for the interactive curves where scripts do not run."""
    return _render(
        "report.html",
        record=record,
        by_metric=compare([record], by="metric"),
        config=to_yaml(record.manifest.config),
        picture=sections.data_uri(curves_svg, "svg+xml"),
    )


def comparison_html(comparison: Comparison, png: bytes) -> str:
    overlays = [Overlay(comparison, board) for board in comparison.boards]
    picture = sections.data_uri(png, "png")
    return _render("compare.html", comparison=comparison, overlays=overlays, picture=picture)


def notebook_html(record: RunResult) -> str:
    """A fragment with no script and no style sheet, as a notebook may strip either."""
    picture = sections.data_uri(rendered(curves_figure(record), "png"), "png")
    return _render("notebook.html", record=record, picture=picture)


def _render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("knnexp.report.html"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_printable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {function.__name__: function for function in FILTERS}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.globals |= {
        "SCORES": SCORES,
        "asset": _asset,
        "chart_data": chart_data,
        "choice_effects": choice_effects,
        "palette": palette,
        "plane": square_axes,
        "scene": map_data,
        "sections": sections,
        "words": wording,
    }
    return environment


def _printable(value: object) -> object:
    return text.printable(value) if type(value) is str else value


def _asset(name: str) -> Markup:
    return Markup((files("knnexp.report.html") / "templates" / name).read_text(encoding="utf-8"))
