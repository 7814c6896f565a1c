import re
from dataclasses import replace
from io import StringIO
from pathlib import Path

import pytest
from rich.console import Console

from knnexp.messages import Notice
from knnexp.report.terminal.comparison import print_comparison, print_runs
from knnexp.report.terminal.summary import print_summary
from knnexp.results.compare.compare import compare
from knnexp.results.format.manifest import ConfigPrediction
from tests.report.records import AWKWARD, dataset, record


def printed(show, subject, terminal=False, width=160):
    console = Console(file=StringIO(), width=width, force_terminal=terminal, color_system=None)
    show(subject, console)
    return console.file.getvalue()


def lines(text):
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def test_the_summary_answers_in_order_and_leaves_the_chatter_out():
    notices = [Notice("Chatter."), Notice("'serial' gives it away.", "ignore: [serial]", True)]
    shown = lines(printed(print_summary, record(dataset(notices=notices))))
    assert shown[1] == "Expect accuracy 0.875 on new data (95% interval 0.810 to 0.930)"
    headings = ["From which columns", "Which k", "What to doubt"]
    assert [title for line in shown for title in headings if line.startswith(title)] == headings
    assert shown[-2:] == ["warning 'serial' gives it away.", "mend with ignore: [serial]"]
    assert "Chatter." not in shown


def test_without_a_corrected_score_the_reason_is_given():
    toy = dataset()
    toy.recommended.corrected, toy.recommended.correction = None, "Too few rows."
    assert (
        lines(printed(print_summary, record(toy)))[1] == "Validation accuracy 0.900. Too few rows."
    )


def test_the_foods_summary(foods, tmp_path):
    (tmp_path / "curves.png").touch()
    shown = lines(printed(print_summary, replace(foods, folder=tmp_path)))
    assert "Use k = 4, with euclidean, no scaling, majority vote." in shown
    assert "predictions tomate: fruta (votes: fruta 50%, proteina 37.5%, vegetal 12.5%)" in shown
    assert any("underfits from k" in line for line in shown)
    assert shown[-2] == f"open {tmp_path / 'curves.png'}"


def test_test_scores_and_unusual_predictions():
    predictions = [
        ConfigPrediction(name="blank", value=None),
        ConfigPrediction(name="x", value="a", tied=True),
    ]
    toy = dataset(predictions=predictions, asked=1002, test_rows=20)
    toy.recommended.test_scores = {"accuracy": 0.85}
    assert {
        "test table accuracy 0.850, on 20 rows",
        "predictions blank: no prediction: the row has no feature",
        "x: a (tied)",
        "and 1,000 more rows: `knnexp predict` gives them all",
    } <= set(lines(printed(print_summary, record(toy))))


def test_a_default_summary_fits_in_32_lines_and_its_errors_have_one_precision(cli, blobs):
    frame = blobs(rows=120).assign(y=lambda t: 300 * t["u"] + 40 * t["v"] * t["w"] + 99 * t["y"])
    frame.assign(No=range(1, 121)).to_csv("t.csv", index=False)
    frame.assign(v=frame["v"] + 0.01).to_csv("new.csv", index=False)
    said = cli("run", "t.csv", "--target", "y", "--test", "new.csv").out
    assert len(said.splitlines()) <= 32
    assert "a tuned model" in said
    assert len({len(own) for own in re.findall(r"(?:RMSE|MAE) \d+\.?(\d*)", said)}) == 1


def test_a_comparison_repeats_its_runs_warnings(sweep, blobs):
    leaky = sweep(blobs().assign(tell=lambda t: t["y"] + t["u"] / 99))
    assert "'tell' alone gives 'y' away" in printed(
        print_comparison, compare([leaky, sweep(blobs())])
    )


@pytest.mark.parametrize("terminal", [False, True])
def test_names_stay_text(terminal):
    predictions = [ConfigPrediction(name=name, value=name) for name in AWKWARD[-10:]]
    toy = dataset("[/]", metrics=AWKWARD, predictions=predictions, asked=10)
    shown = printed(print_summary, record(toy), terminal=terminal)
    assert all(name in shown for name in [*AWKWARD[:8], r"a\x1b[2Jb\nc\u202e", "日本語"])
    assert "\x1b" not in shown
    assert "W" * 100 not in shown


def test_a_narrow_terminal_keeps_whole_figures_and_paths(foods, tmp_path):
    (tmp_path / "report.html").touch()
    shown = printed(print_summary, replace(foods, folder=tmp_path), terminal=True, width=50)
    assert "…" not in shown
    assert str(tmp_path / "report.html") in shown


def test_a_comparison_gives_verdicts_and_differences(foods, swept):
    comparison = compare([foods, swept])
    shown = printed(print_comparison, comparison)
    assert comparison.pairs[0].verdict in shown
    assert f"p = {comparison.pairs[0].p_value:.3f}" in shown
    assert {"config: votes", "swept majority, distance"} <= set(lines(shown))


def test_an_unpaired_comparison_has_no_p_value(foods, awkward):
    shown = printed(print_comparison, compare([foods, awkward]))
    assert "p =" not in shown
    assert "</script><b>$a$ [red]" in shown


def test_the_list_has_a_path_for_each_run_and_names_a_damaged_one():
    runs = [(Path("[red]"), record(dataset()).manifest), (Path("old"), "It is damaged.")]
    shown = lines(printed(print_runs, runs))
    assert shown[0].startswith("[red] 2030-01-0")
    assert shown[1].startswith("toy: accuracy 0.900, corrected 0.875 k = 5")
    assert shown[2:] == ["old", "It is damaged."]
    assert "no stored runs" in printed(print_runs, [])
