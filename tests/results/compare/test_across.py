import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from knnexp.results.compare.across import compare_across
from knnexp.results.compare.format import Board, Standing
from tests.making import scorer_of

# AUC × 1000 of four variants of C4.5, from table 6 of Demšar (2006), JMLR 7. The paper ranks the
# two 975s of the 13th dataset by their further digits.
DEMSAR = pd.DataFrame(
    {
        "plain": [763, 599, 954, 628, 882, 936, 661, 583, 775, 1000, 940, 619, 972, 957],
        "m": [768, 591, 971, 661, 888, 931, 668, 583, 838, 1000, 962, 666, 981, 978],
        "cf": [771, 590, 968, 654, 886, 916, 609, 563, 866, 1000, 965, 614, 975.1, 946],
        "m+cf": [798, 569, 967, 657, 898, 931, 685, 625, 875, 1000, 962, 669, 975, 970],
    },
    index=[f"set {number}" for number in range(14)],
)


def across(table):
    """The conclusion over a table of datasets × contenders of accuracies."""
    boards = [
        Board.model_construct(
            dataset=name,
            family=name,
            score_info=scorer_of("accuracy").info,
            has_unit=False,
            contenders=[
                Standing.model_construct(label=label, expected=score, expected_se=None)
                for label, score in scores.items()
            ],
        )
        for name, scores in table.iterrows()
    ]
    return compare_across(boards)[1]


@pytest.mark.parametrize("seed", range(12))
def test_the_statistics_are_scipys_and_the_sentence_and_the_bars_agree(seed):
    random = np.random.default_rng(seed)
    right = random.integers(80, 86, size=(6 + seed, 4)) + np.arange(4) * (seed % 3)
    found = across(pd.DataFrame(right / 90, columns=[*"abcd"]).rename(index=str))
    stored = pd.DataFrame(found.scores, columns=found.contenders)
    friedman = stats.friedmanchisquare(*stored.T.to_numpy())
    assert (found.friedman_statistic, found.friedman_p) == pytest.approx(tuple(friedman))
    for pair in found.pairs:
        assert pair.p_value == pytest.approx(stats.wilcoxon(stored[pair.a], stored[pair.b]).pvalue)
        assert (pair.better is not None) == (pair.p_holm < 0.05)
        share_a_bar = any(pair.a in group and pair.b in group for group in found.groups)
        assert share_a_bar == (pair.better is None)
    assert ("is better than" in found.verdict) == any(pair.better for pair in found.pairs)


def test_tied_leaders_share_the_best_rank():
    table = pd.DataFrame({"a": [1, 0, 1, 0], "b": [0, 1, 0, 1], "c": -1.0}, index=[*"pqrs"])
    assert "a and b share the best mean rank" in across(table).verdict


def test_the_papers_worked_example():
    found = across(DEMSAR)
    assert found.contenders == ["m+cf", "m", "cf", "plain"]
    assert np.mean(found.ranks, axis=0) == pytest.approx([1.964, 2.000, 2.893, 3.143], abs=5e-4)
    assert found.friedman_statistic == pytest.approx(stats.friedmanchisquare(*DEMSAR.T.values)[0])
    assert found.critical_difference == pytest.approx(1.25, abs=0.005)
    assert found.friedman_p == pytest.approx(stats.friedmanchisquare(*DEMSAR.T.values).pvalue)
    p_values = [stats.wilcoxon(DEMSAR[pair.a], DEMSAR[pair.b]).pvalue for pair in found.pairs]
    assert [pair.p_value for pair in found.pairs] == pytest.approx(p_values)
    assert min(pair.p_holm for pair in found.pairs) == pytest.approx(6 * min(p_values))


def test_the_verdict_says_when_the_datasets_are_too_few():
    assert "too few" in across(DEMSAR[:4]).verdict
    clear = DEMSAR.assign(plain=DEMSAR["plain"] - 200)
    assert "is better than plain" in across(clear).verdict


def study(write, datasets):
    keys = "k: 3\nmetrics: [euclidean, manhattan, hamming]\nscalers: none\nvotes: majority\n"
    return write("study.yaml", f"{keys}references: none\ndatasets: {datasets}")


def test_a_study_is_one_screen_one_picture_and_two_tables(cli, write, blobs):
    names = ["=1+1", "50% of_a & b", "c"]
    for seed in range(3):
        blobs(2, seed).to_csv(f"{seed}.csv", index=False)
    datasets = [{"name": name, "path": f"{n}.csv", "target": "y"} for n, name in enumerate(names)]
    assert "mean rank" in cli("run", study(write, json.dumps(datasets)), "--out", "run").out
    assert len(cli("compare", "run", "--by", "metric", "--out", "out").out.splitlines()) < 18
    stored = json.loads(Path("out/compare.json").read_bytes())
    assert {"friedman_p", "critical_difference", "pairs"} <= stored["across"].keys()
    assert Path("out/ranks.pdf").read_bytes().startswith(b"%PDF")
    assert "Wilcoxon" in Path("out/captions.txt").read_text(encoding="utf-8")
    assert "Wilcoxon" not in Path("out/ranks.svg").read_text(encoding="utf-8")
    assert r"accuracy $\uparrow$ & " in Path("out/table.tex").read_text(encoding="utf-8")
    assert Path("out/ranks.png").read_bytes().startswith(b"\x89PNG")
    assert pd.read_csv("out/table.csv")["dataset"].tolist() == ["'=1+1", *names[1:], "mean rank"]
    assert r"50\% of\_a \& b & " in Path("out/table.tex").read_text(encoding="utf-8")
    for pair in stored["pairs"]:  # adjusted within its dataset, which has three pairs
        assert pair["p_holm"] <= 3 * pair["p_value"] * (1 + 1e-12)


def test_the_levels_of_one_swept_dataset_count_once(cli, write):
    config = study(write, "[{name: moons, rows: 60, noise: {sweep: [0.1, 0.2, 0.3, 0.4]}}]")
    cli("run", config, "--out", "run", "--no-report")
    cli("compare", "run", "--by", "metric", "--out", "out")
    assert json.loads(Path("out/compare.json").read_bytes())["across"] is None
