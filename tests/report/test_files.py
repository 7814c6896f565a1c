import json
import re

import pytest

from knnexp.messages import KnnexpError
from knnexp.report.figures.pictures import comparison_figure
from knnexp.report.html.page import notebook_html, report_html
from knnexp.report.write import write_comparison, write_report
from knnexp.results.compare.compare import compare
from tests.report.records import dataset, record


def test_without_the_page_only_the_curves_are_written(tmp_path):
    write_report(record(dataset()), tmp_path, page=False)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["curves.png", "curves.svg"]
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_a_comparison_is_written_three_ways(foods, tmp_path):
    write_comparison(compare([foods], by="metric"), tmp_path)
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".html", ".json", ".png"]
    assert len(json.loads((tmp_path / "compare.json").read_bytes())["pairs"]) == 3


def test_a_comparison_replaces_an_earlier_one_and_no_file_of_the_users(foods, tmp_path):
    own = tmp_path / "compare.html"
    own.write_text("precious")
    with pytest.raises(KnnexpError, match=r"already has compare\.html"):
        write_comparison(compare([foods], by="metric"), tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["precious"]
    own.unlink()
    for part in ("vote", "scaler"):
        write_comparison(compare([foods], by=part), tmp_path)
        assert json.loads((tmp_path / "compare.json").read_bytes())["by"] == part


def test_the_overlay_draws_each_contenders_curve(foods, legible):
    comparison = compare([foods], by="metric")
    figure = comparison_figure(comparison)
    leader = comparison.boards[0].contenders[0]
    assert f"{leader.label}: {leader.expected:.3f}" in legible(figure)
    drawn = [list(line.get_ydata()) for line in figure.axes[1].lines]
    assert all(c.validation_curve in drawn for c in comparison.boards[0].contenders)


def test_3000_settings_make_a_small_page_that_says_what_it_lists():
    toy = dataset(ks=range(1, 501), votes=["majority", *"abcde"])
    page = report_html(record(toy))
    assert len(page) < 700_000
    assert re.search(r"Listed are \d+ of 3,000 settings", page)
    assert "without --no-report" in page


def test_the_notebook_view_has_the_answer_and_the_picture_and_no_script(foods, awkward):
    view = notebook_html(foods)
    assert "k = 4, with euclidean" in view
    assert "data:image/png;base64," in view
    view = notebook_html(awkward)
    assert "&lt;/script&gt;&lt;b&gt;$a$ [red]" in view
    assert not re.search("</?(script|style|b|i)>", view)
