"""The pages in a real browser. Every test also fails on a console error or a request."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from knnexp.analysis.compare import compare
from knnexp.report.html.page import report_html
from knnexp.report.write import write_comparison, write_report
from tests.report.records import AWKWARD, dataset, record, untrained

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
PHONE = 375

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[*QUIET, "--disable-quic"])


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a record's report, or a file."""
    faults, pages = [], []

    def open_page(subject, width=1200, **options):
        path = subject if hasattr(subject, "as_uri") else tmp_path / "report.html"
        if path is not subject:
            path.write_text(report_html(subject, b""), encoding="utf-8")
        page = browser.new_page(viewport={"width": width, "height": 900}, **options)
        pages.append(page)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda r: r.url == path.as_uri() or faults.append(r.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def column(page, number):
    return page.locator(f".leaderboard tbody tr:visible td:nth-child({number})").all_inner_texts()


def test_the_foods_report(visit, foods):
    page = visit(foods)
    assert page.inner_text(".lead").startswith("Expect accuracy")
    assert page.locator(".panels b").all_inner_texts() == ["euclidean", "manhattan", "hamming"]
    assert page.locator(".maps figure").count() == 3
    assert page.locator(".confusion td.right").all_inner_texts() == ["5", "5", "5"]
    assert page.locator(".by-metric .verdicts li").count() == 3
    assert all(
        words in page.inner_text("main") for words in ["tomate → fruta", "tied vote", "seed"]
    )

    page.locator(".panels svg").first.hover(position={"x": 45, "y": 100})
    readout = page.locator(".readout:visible")
    assert readout.inner_text().split()[:5] == ["k", "=", "1", "validation", "0.967"]
    for _ in range(7):
        page.locator(".panels svg").first.press("ArrowRight")
    assert readout.inner_text().split()[:5] == ["k", "=", "8", "validation", "0.733"]

    assert page.inner_text(".slider output") == "k = 4"
    page.locator(".slider input").press("End")
    assert page.inner_text(".slider output") == "k = 14"
    assert page.locator(".slider [data-k]:visible").get_attribute("data-k") == "14"

    page.set_viewport_size({"width": PHONE, "height": 800})
    page.wait_for_function(
        "() => document.querySelector('.panels svg').viewBox.baseVal.width < 350"
    )
    assert fits(page)


def test_the_pickers_show_the_chosen_curve(visit, swept):
    page = visit(swept)
    page.select_option("[name=score]", "brier")
    page.select_option("[name=scaler]", "standard")
    page.select_option("[name=vote]", "distance")
    page.locator(".panels svg").hover(position={"x": 1000, "y": 100})
    k = int(page.inner_text(".readout b").removeprefix("k = "))
    rows = swept.dataset().results("brier").set_index(["scaler", "vote", "k"])
    assert f"{rows.loc['standard', 'distance', k]['validation']:.3f}" in page.inner_text(".readout")
    assert "lower is better" in page.inner_text(".axis-title")


def test_the_button_goes_to_the_recommended_curve(visit):
    page = visit(record(dataset(votes=["distance", "majority"])))
    assert (page.input_value("[name=vote]"), page.locator(".panels .star").count()) == (
        "majority",
        0,
    )
    page.click("text=Show the recommended")
    assert (page.input_value("[name=vote]"), page.locator(".panels .star").count()) == (
        "distance",
        1,
    )


def test_the_leaderboard_sorts_and_filters(visit, foods):
    page = visit(foods)
    assert (len(column(page, 4)), column(page, 2)[0]) == (42, "★")
    heading = page.locator(".leaderboard").get_by_role("button", name="k", exact=True)
    heading.click()
    assert [int(k) for k in column(page, 4)] == sorted(list(range(1, 15)) * 3)
    heading.click()
    assert column(page, 4)[0] == "14"
    page.check(".leaderboard input")
    assert sorted(column(page, 5)) == ["euclidean", "hamming", "manhattan"]


def test_a_regression_has_residuals(visit, regression):
    page = visit(regression, PHONE)
    plotted = len(regression.dataset().diagnostics.residuals.actual)
    assert page.locator(".residuals circle").count() == 2 * plotted
    assert page.locator(".confusion").count() == 0
    assert fits(page)


def test_names_stay_text(visit, awkward):
    page = visit(awkward, PHONE)
    assert page.inner_text("h1") == "</script><b>$a$ [red]"
    labels = page.locator(".confusion tbody th").all_inner_texts()
    assert {*AWKWARD[:8], "日本語", "+", "-1"} <= set(labels)
    assert any(label.startswith(r"a\x1b[2Jb") for label in labels)
    assert fits(page)


def test_several_datasets_with_one_k_no_training_curve_and_awkward_components(visit):
    single = dataset("<b>x</b>", ks=[3], scalers=AWKWARD)
    page = visit(record(single, dataset("second", shape=untrained)), PHONE)
    for index in range(len(AWKWARD)):
        page.locator("[name=scaler]").first.select_option(index=index)
    assert page.locator("h2.dataset").all_inner_texts() == ["<b>x</b>", "second"]
    assert page.locator(".zone-name").all_text_contents() == ["overfitting", "underfitting"]
    assert fits(page)


def test_without_scripts_the_picture_stands_in(visit, foods, tmp_path):
    write_report(foods, tmp_path, page=True)
    page = visit(tmp_path / "report.html", java_script_enabled=False)
    assert page.locator("noscript img").bounding_box()["height"] > 300
    assert page.locator("select:visible, input:visible").count() == 0


def test_the_comparison(visit, foods, swept, tmp_path):
    comparison = compare([foods, swept])
    write_comparison(comparison, tmp_path)
    page = visit(tmp_path / "compare.html", PHONE)
    assert comparison.pairs[0].verdict in page.inner_text(".verdicts")
    page.locator(".panels svg").first.hover()
    assert set(page.locator(".readout:visible div :first-child").all_inner_texts()) == {
        "foods",
        "swept",
    }
    assert "majority, distance" in page.inner_text("main")
    assert fits(page)
