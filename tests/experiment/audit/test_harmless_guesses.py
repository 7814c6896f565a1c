"""A guess about a column loses nothing if it is wrong, or else it is shown or asked about."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import knnexp
from knnexp import KnnexpError
from knnexp.report.summary import Summary

RANDOM = np.random.default_rng(0)
ROWS = 300
BASE = pd.DataFrame(RANDOM.normal(size=(ROWS, 2)), columns=["u", "v"])
BASE["y"] = BASE["u"] + RANDOM.normal(0, 0.2, ROWS)
FIFTH = np.arange(ROWS) % 5 == 0
ONE_SETTING = {"k": 3, "metrics": "euclidean", "votes": "majority"}


@pytest.mark.parametrize("odd_value", [-999, "rotary"])
def test_a_flag_remembers_an_odd_value(odd_value):
    frame = BASE.assign(v=BASE["v"].astype(object).mask(FIFTH, odd_value), y=BASE["y"] + 10 * FIFTH)
    frame.loc[1::5, "v"] = None
    run = knnexp.run({"dataset": {"target": "y"}, **ONE_SETTING}, data=frame)
    odd, missing = (run.predict({"u": 0, "v": cell})["prediction"][0] for cell in (odd_value, None))
    assert (round(odd), round(missing)) == (10, 0)


@pytest.mark.parametrize(
    ("target", "code"),
    [
        (np.where(FIFTH, 100 + 300 * RANDOM.random(ROWS), -100), -100),
        (np.where(FIFTH, 999, RANDOM.uniform(100, 300, ROWS)), 999),
    ],
)
def test_a_likely_code_in_the_target_is_a_question(audited, target, code):
    frame = BASE.assign(y=target.round(1))
    with pytest.raises(KnnexpError, match=f"{code} lies apart"):
        audited(frame)
    assert audited(frame, dataset={"missing": {"y": []}}).info.rows == ROWS


def test_a_code_that_the_features_share_is_dropped_from_the_target(audited):
    frame = BASE.assign(v=BASE["v"].mask(np.roll(FIFTH, 1), -200), y=BASE["y"].mask(FIFTH, -200))
    assert audited(frame).info.rows == ROWS - FIFTH.sum()


def test_a_rank_stays_and_both_figures_show(audited):
    ranks = RANDOM.permutation(ROWS) + 1
    passed = ranks + RANDOM.normal(0, 25, ROWS) < 150
    found = audited(BASE.assign(rank=ranks, y=np.where(passed, "in", "out")))
    assert found.info.cautious.value < 0.6 < 0.8 < found.recommended.corrected


def test_a_wild_cell_is_named_and_spoils_nothing(audited):
    wild = BASE.copy()
    wild.loc[3, "u"] = 1e37
    found = audited(wild)
    assert found.recommended.validation < 1.3 * audited(BASE).recommended.validation
    assert any("1e+37 on line 4" in notice.text for notice in found.info.notices)


def test_a_wild_cell_in_an_array_stops_no_run():
    rows = BASE[["u", "v"]].to_numpy().copy()
    rows[3, 0] = 1e200
    run = knnexp.run({"train_rows": 0}, data=(rows, BASE["y"].to_numpy()))
    assert run.recommended[0].model.validation < 0.4


def test_a_bare_zero_among_units_is_an_odd_value(audited):
    power = [f"{value} bhp" for value in RANDOM.integers(60, 300, ROWS)]
    power[5] = "0"
    column = audited(BASE.assign(power=power)).info.table.features[2]
    assert (column.kind, column.unit, column.odd_values) == ("number", "bhp", ["0"])


def test_bands_keep_their_order(audited):
    bands = ["0", "1", "2-10", "11-100", "Over 100"]
    column = audited(BASE.assign(size=RANDOM.choice(bands, ROWS))).info.table.features[2]
    assert (column.kind, column.categories) == ("ordered", bands)


@pytest.mark.parametrize(
    "cells", [["1-0", "2-1", "0-3"], ["1-2 days", "3-4 weeks"], ["1-5", "2-3"]]
)
def test_what_only_looks_like_bands_is_categories(audited, cells):
    assert (
        audited(BASE.assign(x=RANDOM.choice(cells, ROWS))).info.table.features[2].kind == "category"
    )


def test_vectors_saved_as_text_are_numbers(audited):
    vectors = [str(row) for row in BASE[["u", "v"]].to_numpy().tolist()]
    found = audited(pd.DataFrame({"e": vectors, "y": BASE["y"]}))
    assert found.columns == ["e[0]", "e[1]"]
    assert found.recommended.validation == audited(BASE).recommended.validation


def test_arrays_and_tables_infer_the_task_alike():
    prices = np.arange(ROWS) % 12 * 50 + 100
    for data in (BASE.assign(y=prices), (BASE[["u", "v"]].to_numpy(), prices)):
        with pytest.raises(KnnexpError, match="classes or amounts"):
            knnexp.run({"dataset": {"target": "y"}, **ONE_SETTING}, data=data)


def test_there_is_one_target(audited, cli):
    with pytest.raises(KnnexpError, match="one target"):
        audited(BASE.assign(y=RANDOM.choice(["art|news", "news|art", "art"], ROWS)))
    assert "one target" in cli("run", "iris", "--target", "a", "--target", "b", status=2).err


def test_distances_may_have_rounding_below_zero_but_no_holes():
    points = BASE[["u", "v"]].to_numpy()
    distances = np.abs(points[:, None] - points).sum(axis=2)
    config = {"k": 3, "metrics": "precomputed"}

    def score(matrix):
        return knnexp.run(config, data=(matrix, BASE["y"].to_numpy())).recommended[0].validation

    assert score(distances - 4e-16 * np.eye(ROWS)) == score(distances)
    with pytest.raises(KnnexpError, match="triangle"):
        score(np.triu(distances))
    with pytest.raises(KnnexpError, match="neighbours"):
        score(distances * (distances < 0.5))


def test_a_model_no_better_than_guessing_is_the_first_doubt(audited):
    found = audited(BASE.assign(No=range(ROWS), y=RANDOM.normal(size=ROWS)))
    assert "not clearly better than guessing" in Summary(found.run, found).doubts[0].text


def test_a_far_test_score_is_the_first_doubt(audited):
    found = audited(BASE[:200], BASE[200:].assign(y=BASE["y"] + 3))
    assert "of another kind" in Summary(found.run, found).doubts[0].text


def test_no_stored_file_names_a_person_or_a_folder(cli):
    names = [f"Zelda{number} Quux{number}" for number in range(ROWS)]
    phones = [f"0171{number:06}" for number in RANDOM.permutation(ROWS) * 7]
    frame = BASE.assign(name=names, phone=phones, y=np.where(BASE["y"] > 0, "ill", "well"))
    frame.to_csv("clinic.csv", index=False)
    cli("run", "clinic.csv", "--target", "y", "--plain", "--out", "run")
    for file in Path("run").iterdir():
        assert b"Zelda" not in file.read_bytes()
        if file.suffix in (".json", ".yaml"):
            assert not any(phone in file.read_text(encoding="utf-8") for phone in phones)
    for name in ("report.html", "config.yaml"):
        assert str(Path.cwd()) not in Path("run", name).read_text(encoding="utf-8")
    assert "scikit-learn" in json.loads(Path("run/run.json").read_bytes())["libraries"]


@pytest.mark.parametrize("edit", [list.clear, lambda members: members[0].update(weight=7)])
def test_an_edited_blend_is_refused(cli, edit):
    knnexp.run(
        {"dataset": "moons", "select": "blend", "votes": "majority"}, out="run", report=False
    )
    manifest = json.loads(Path("run/run.json").read_bytes())
    edit(manifest["recommended"][0]["blend"]["members"])
    Path("run/run.json").write_text(json.dumps(manifest))
    assert "weights" in cli("predict", "run", "--row", "x=0,y=0", status=2).err


def test_big_endian_labels_are_read():
    rows = BASE[["u", "v"]].to_numpy()
    labels = (BASE["y"] > 0).to_numpy().astype(">i8")
    assert knnexp.run(ONE_SETTING, data=(rows, labels)).recommended[0].validation > 0.85


def test_tiny_sparse_rows_have_the_neighbours_of_dense_ones():
    from scipy.sparse import csr_array

    rows = RANDOM.random((40, 5)) * 1e-170
    sparse = knnexp.nearest(csr_array(rows), csr_array(rows[:9]), 4)
    np.testing.assert_array_equal(sparse[1], knnexp.nearest(rows, rows[:9], 4)[1])
