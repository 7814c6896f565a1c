"""The pages: each is one file that asks nothing of the network. `templates/` holds their text."""

from functools import cache
from importlib.resources import files
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from knnexp.experiment.config.paths import with_paths_changed
from knnexp.experiment.config.yaml_writer import to_yaml
from knnexp.messages import counted, listing
from knnexp.report import palette, text, wording
from knnexp.report.charts.held_out import residual_plate, threshold_plate
from knnexp.report.charts.maps import DecisionMaps
from knnexp.report.charts.marks import Chart
from knnexp.report.charts.options import option_plate
from knnexp.report.charts.overlay import overlay
from knnexp.report.charts.ranks import NOTE, rank_plate
from knnexp.report.figures.drawing import rendered
from knnexp.report.figures.pictures import comparison_figure, curves_figure
from knnexp.report.html import sections, svg
from knnexp.report.study_table import TABLE_NOTE, study_rows
from knnexp.report.summary import Summary
from knnexp.results.compare.compare import compare_metrics
from knnexp.results.compare.format import Comparison
from knnexp.results.effects import choice_effects
from knnexp.results.result import RunResult

# The templates know these by their Python names.
FILTERS = (
    text.amount,
    text.capitalised,
    counted,
    listing,
    text.number,
    text.percent,
    text.probability,
    text.shortened,
    text.span,
    text.told_apart,
    text.without_folders,
    svg.chart_svg,
    svg.css_colour,
    svg.legend_sample_svg,
)
GLOBALS = (
    Chart,
    DecisionMaps,
    Summary,
    choice_effects,
    option_plate,
    overlay,
    rank_plate,
    residual_plate,
    study_rows,
    threshold_plate,
)


def report_html(result: RunResult) -> str:
    """Render the page of a run."""
    config = to_yaml(with_paths_changed(result.manifest.config, lambda path: path.name))
    is_one_tuned_dataset = len(result.datasets) == 1 and result.datasets[0].recommended.plain
    by_metric = None if is_one_tuned_dataset else compare_metrics(result)
    return render("report.html", result=result, by_metric=by_metric, config=config)


def comparison_html(comparison: Comparison) -> str:
    """Render the page of a comparison."""
    return render("compare.html", comparison=comparison)


def notebook_html(result: RunResult) -> str:
    """Render a run for a notebook, with no script and no style sheet, as it may strip either."""
    picture = svg.data_uri(rendered(curves_figure(result), "png"))
    return render("notebook.html", result=result, picture=picture)


def comparison_notebook_html(comparison: Comparison, table: pd.DataFrame, verdict: str) -> str:
    """Render a comparison for a notebook."""
    picture = svg.data_uri(rendered(comparison_figure(comparison), "png"))
    return render(
        "compare_notebook.html",
        comparison=comparison,
        table=table,
        verdict=verdict,
        picture=picture,
    )


def render(template: str, **variables: Any) -> str:
    """Fill in one of the templates."""
    return _environment().get_template(template).render(variables)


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
    environment.filters["with_code"] = _with_code
    environment.globals |= {function.__name__: function for function in GLOBALS}
    environment.globals |= {
        "asset": _asset,
        "diagram_note": NOTE,
        "table_note": TABLE_NOTE,
        "palette": palette,
        "sections": sections,
        "wording": wording,
    }
    return environment


def _printable(output: object) -> object:
    """Spell out control characters in a template's output. `Markup`, a subclass of str, is kept."""
    return text.printable(output) if type(output) is str else output


def _with_code(sentence: str) -> Markup:
    """Escape a sentence, and set what it has between backticks as code."""
    pieces = sentence.split("`")
    return Markup("").join(
        Markup("<code>{}</code>").format(piece) if place % 2 else piece
        for place, piece in enumerate(map(text.printable, pieces))
    )


def _asset(name: str) -> Markup:
    """Read a style sheet or a script, to be put in the page as it is."""
    path = files("knnexp.report.html") / "templates" / name
    return Markup(path.read_text(encoding="utf-8"))
