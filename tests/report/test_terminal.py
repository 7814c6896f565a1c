from io import StringIO
from pathlib import Path

import pytest
from rich.console import Console

from knnexp.analysis.compare import compare
from knnexp.messages import Notice
from knnexp.report.terminal.comparison import print_comparison, print_runs
from knnexp.report.terminal.summary import print_summary
from knnexp.results.manifest import Prediction
from tests.report.records import AWKWARD, dataset, record


def printed(show, subject, *rest, terminal=False, width=160):
    console = Console(file=StringIO(), width=width, force_terminal=terminal, color_system=None)
    show(subject, console, *rest)
    return console.file.getvalue()


def lines(text):
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def test_the_corrected_score_leads_and_a_warning_stands_beside_it():
    notices = [Notice("Chatter."), Notice("'serial' gives it away.", "ignore: [serial]", True)]
    shown = lines(printed(print_summary, record(dataset(notices=notices)), None))
    assert shown[1].startswith("Expect accuracy 0.875 on new data")
    assert "0.810 to 0.930" in shown[1]
    assert shown[2:4] == ["warning 'serial' gives it away.", "mend with ignore: [serial]"]
    assert "Chatter." not in shown


def test_without_a_corrected_score_the_reason_is_given():
    toy = dataset()
    toy.recommended.corrected, toy.recommended.correction = None, "Too few rows."
    shown = lines(printed(print_summary, record(toy), None))
    assert shown[1] == "Validation accuracy 0.900 (Too few rows.)"


def test_the_foods_summary(foods, tmp_path):
    (tmp_path / "curves.png").touch()
    shown = lines(printed(print_summary, foods, tmp_path))
    assert "recommended k = 4, euclidean, no scaling, majority vote" in shown
    assert "tomate: fruta votes: fruta 50%, proteina 37.5%, vegetal 12.5%" in shown
    assert "numbers dulzura, crujiente" in shown
    assert any("underfits from k" in line for line in shown)
    assert shown[-2:] == ["Files", str(tmp_path / "curves.png")]


def test_columns_test_scores_and_unusual_predictions():
    predictions = [Prediction(name="blank", value=None), Prediction(name="x", value="a", tied=True)]
    toy = dataset(predictions=predictions, asked=1002, test_rows=20)
    toy.recommended.test_scores = {"accuracy": 0.85}
    assert {
        "test accuracy 0.850, on 20 rows",
        "blank: no prediction: the row has no feature",
        "x: a (tied)",
        "and 1,000 more rows: `knnexp predict` gives them all",
        "categories tint",
        "gaps width (3)",
        "left out serial (an identifier)",
    } <= set(lines(printed(print_summary, record(toy), None)))


def test_it_stays_short_and_ranks_an_error_lowest_first():
    toy = dataset(ks=range(1, 31), metrics=[f"m{n}" for n in range(100)], score="rmse")
    shown = lines(printed(print_summary, record(toy), None))
    assert len(shown) < 25
    assert [line.split()[2] for line in shown if " none " in line] == ["m0", "m1", "m2", "m3", "m4"]


@pytest.mark.parametrize("terminal", [False, True])
def test_names_stay_text(terminal):
    predictions = [Prediction(name=name, value=name) for name in AWKWARD[-10:]]
    toy = dataset("[/]", metrics=AWKWARD, predictions=predictions, asked=10)
    shown = printed(print_summary, record(toy), None, terminal=terminal)
    assert all(name in shown for name in [*AWKWARD[:8], r"a\x1b[2Jb\nc\u202e", "日本語"])
    assert "\x1b" not in shown
    assert "W" * 100 not in shown


def test_a_narrow_terminal_keeps_whole_figures_and_paths(foods, tmp_path):
    (tmp_path / "scores.csv").touch()
    shown = printed(print_summary, foods, tmp_path, terminal=True, width=50)
    assert "…" not in shown
    assert str(tmp_path / "scores.csv") in shown


def test_a_comparison_gives_verdicts_and_differences(foods, swept):
    comparison = compare([foods, swept])
    shown = printed(print_comparison, comparison)
    assert comparison.pairs[0].verdict in shown
    assert "p = 1.000" in shown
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
