"""The pages in a real browser. Every test also fails on a console error or a request."""

import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from sklearn.datasets import load_digits

import knnexp
from knnexp.report.html.page import report_html
from knnexp.report.write import write_comparison
from knnexp.results.compare.compare import compare
from tests.report.records import AWKWARD, PLAIN, dataset, record, untrained

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
PHONE, A4 = 375, 700  # pixels, within the margins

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
            path.write_text(report_html(subject), encoding="utf-8")
        page = browser.new_page(viewport={"width": width, "height": 900}, **options)
        pages.append(page)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda r: r.url.startswith(tmp_path.as_uri()) or faults.append(r.url))
        page.goto(path.as_uri())
        if options.get("java_script_enabled", True):
            page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def column(page, number):
    return page.locator(f".leaderboard tbody tr:visible td:nth-child({number})").all_inner_texts()


CURVES = ".choice:visible svg.chart"


def readout(page):
    return page.locator(".readout:visible").inner_text().split()


def test_the_foods_report(visit, foods):
    page = visit(foods)
    assert page.inner_text(".lead").startswith("Expect accuracy")
    assert page.locator("h2").all_inner_texts() == [
        *("What to expect", "From which columns", "Which k", "What to doubt", "What to do next")
    ]
    assert page.locator(".choice:visible b").all_inner_texts() == [
        "euclidean",
        "manhattan",
        "hamming",
    ]
    assert page.locator(".confusion td.right").all_inner_texts() == ["5", "5", "5"]
    assert page.locator(".by-metric .verdicts li").count() == 3
    said = ["tomate → fruta", "5 rows vote at k = 4", "tied vote", "seed"]
    assert all(words in page.inner_text("main") for words in said)

    page.locator(CURVES).first.hover(position={"x": 45, "y": 100})
    assert readout(page)[:5] == ["k", "=", "1", "validation", "0.967"]
    for _ in range(7):
        page.locator(CURVES).first.press("ArrowRight")
    assert readout(page)[:5] == ["k", "=", "8", "validation", "0.733"]

    assert page.inner_text(".slider output") == "k = 4"
    page.locator(".slider input").press("End")
    assert page.inner_text(".slider output") == "k = 14"
    assert page.locator(".slider [data-k]:visible").get_attribute("data-k") == "14"


def test_the_controls_match_the_charts_after_going_back_too(visit, swept, tmp_path):
    page, chosen = visit(swept), {"score": "brier", "scaler": "standard", "vote": "distance"}
    for name, value in chosen.items():
        page.select_option(f"[name={name}]", value)
    page.locator(CURVES).hover(position={"x": 300, "y": 100})
    _, _, k, _, figure, *_ = readout(page)
    rows = swept.dataset().results("brier").set_index(["scaler", "vote", "k"])
    assert figure == f"{rows.loc['standard', 'distance', int(k)]['validation']:.3f}"

    (tmp_path / "elsewhere.html").write_text("<p>elsewhere")
    page.goto((tmp_path / "elsewhere.html").as_uri())
    page.go_back()
    assert {name: page.input_value(f"[name={name}]") for name in chosen} == chosen
    page.wait_for_selector(".choice[data-score=brier][data-scaler=standard][data-vote=distance]")
    assert page.locator(".choice:visible").count() == 1


@pytest.fixture(scope="module")
def forty():
    """Forty classes with long names, of which two rare ones lie on top of each other."""
    random = np.random.default_rng(0)
    labels = np.append(np.arange(760) % 38, [38, 39] * 6)
    rows = 9 * random.normal(size=(39, 4))[labels.clip(max=38)] + random.normal(size=(772, 4))
    frame = pd.DataFrame(rows).assign(y=[f"Customer segment {n} due for renewal" for n in labels])
    config = {"dataset": {"target": "y"}, "k": "1..9", "references": "none", **PLAIN}
    return knnexp.run(
        config | {"scores": ["accuracy", "macro_f1", "mcc"]}, data=frame, report=True
    )._result


def test_no_table_is_wider_than_the_printed_page(visit, forty, foods, regression):
    for subject in (forty, foods, regression):
        page = visit(subject, A4)
        page.emulate_media(media="print")
        edges = "[...document.querySelectorAll('table')].map(t => t.getBoundingClientRect().right)"
        assert 0 < max(page.evaluate(edges)) <= A4


@pytest.mark.parametrize("scripts", [True, False])
def test_a_printed_page_is_whole(visit, foods, scripts):
    page = visit(foods, A4, java_script_enabled=scripts)
    page.reload()  # which folds the parts again
    assert not page.locator(".confusion").is_visible()
    page.emulate_media(media="print")
    assert page.locator(".confusion").bounding_box()["height"] > 50
    assert page.locator(".leaderboard tbody tr").last.bounding_box()["height"] > 5


@pytest.mark.parametrize("width", [PHONE, 1200])
def test_the_threshold_slider_counts_the_rows_called_and_caught(visit, width):
    result = knnexp.run({"dataset": "moons", "k": 9, "votes": "majority"}, report=True)._result
    curves = result.datasets[0].diagnostics.thresholds
    page = visit(result, width)
    assert fits(page)
    assert page.locator(".threshold output").first.inner_text() == "0.5"
    page.locator(".threshold input").press("Home")
    _, called, caught = page.locator(".threshold output").all_inner_texts()
    assert (int(called), int(caught)) == (curves.called[0], curves.caught[0])


@pytest.mark.parametrize("width", [PHONE, 1200])
@pytest.mark.parametrize("keys", [{}, {"image": [8, 8]}], ids=["table", "pictures"])
def test_the_page_of_neighbours_fits(visit, cli, tmp_path, width, keys):
    digits = load_digits(as_frame=True).frame
    config = {"dataset": {"target": "target", **keys}, "k": 5, "votes": "majority"}
    knnexp.run(config, data=digits[:200]).export("model.knnexp")
    digits[200:203].to_csv("new.csv", index=False)
    cli("predict", "model.knnexp", "new.csv", "--neighbours", "n.html")
    page = visit(tmp_path / "n.html", width)
    assert fits(page)
    assert page.locator(".card").count() == 3
    assert page.evaluate(
        "[...document.images].filter(i => i.naturalWidth == 8).length"
    ) == 18 * len(keys)


def test_on_a_phone_a_scrolled_matrix_keeps_its_headers_and_tells_its_classes_apart(visit, forty):
    page = visit(forty, PHONE)
    page.locator(".matrix").evaluate("box => box.scrollTo(9999, 9999)")
    frame = page.locator(".matrix").bounding_box()
    top, side = (
        page.locator(f".confusion {part} th").last.bounding_box() for part in ("thead", "tbody")
    )
    assert (top["y"], side["x"]) == pytest.approx((frame["y"], frame["x"]), abs=4)
    assert len(set(page.locator(".confusion tbody th").all_inner_texts())) == 31
    worst = page.locator("h3:text('most confused') + div tbody tr").first.inner_text()
    assert "segment 38" in worst and "segment 39" in worst
    assert fits(page)


def test_dark_mode_has_a_dark_page_and_print_a_white_one(visit, foods):
    page = visit(foods, color_scheme="dark")
    shade = "Math.max(...getComputedStyle(document.body).backgroundColor.match(/\\d+/g))"
    assert page.evaluate(shade) < 60
    page.emulate_media(media="print")
    assert page.evaluate(shade) == 255


def test_the_leaderboard_sorts_and_filters(visit, foods):
    page = visit(foods)
    assert (len(column(page, 4)), column(page, 2)[0]) == (42, "●")
    heading = page.locator(".leaderboard").get_by_role("button", name="k", exact=True)
    heading.click()
    assert [int(k) for k in column(page, 4)] == sorted(list(range(1, 15)) * 3)
    heading.click()
    assert column(page, 4)[0] == "14"
    page.check(".leaderboard input")
    assert sorted(column(page, 5)) == ["euclidean", "hamming", "manhattan"]


def test_a_regression_has_residuals(visit, regression):
    page = visit(regression, PHONE)
    assert page.locator("#mistakes-1 svg.chart").count() == 2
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
    assert page.locator(".dataset > summary").all_inner_texts() == ["<b>x</b>", "second"]
    assert page.locator(".choice:visible .bold").all_text_contents() == [
        "overfitting",
        "underfitting",
    ]
    assert fits(page)


def test_without_scripts_every_dataset_has_its_chart(visit):
    page = visit(record(dataset("first"), dataset("second")), java_script_enabled=False)
    assert page.locator(CURVES).count() == 2
    assert page.locator("select:visible, input:visible").count() == 0


def test_the_comparison(visit, foods, swept, tmp_path):
    comparison = compare([foods, swept])
    write_comparison(comparison, tmp_path)
    page = visit(tmp_path / "compare.html", PHONE)
    assert comparison.pairs[0].verdict in page.inner_text(".verdicts")
    page.locator(".panels svg").nth(1).hover()
    assert {"foods", "swept"} <= {word.rstrip(":") for word in readout(page)}
    assert "majority, distance" in page.inner_text("main")
    assert fits(page)
