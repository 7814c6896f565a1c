import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from knnexp.messages import KnnexpError
from knnexp.results.compare.compare import compare
from knnexp.results.store.folder import open_run, save
from knnexp.results.store.storage import DATA_FILES

# Written by the first release. Never make it again: every later one must read it as it is.
FORMAT_1 = Path(__file__).parent / "format-1"


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(FORMAT_1, tmp_path / "run")


def edit_json(path, change):
    content = json.loads(path.read_bytes())
    path.write_text(json.dumps(change(content)))


def test_the_first_format_stays_readable():
    record = open_run(FORMAT_1)
    foods = record.dataset("foods")
    assert (foods.recommended.k, foods.recommended.validation) == (4, 1)
    assert foods.info.predictions[0].value == "fruta"
    assert np.unique(foods.diagnostics.maps.grid(1)).tolist()[-3:] == [0, 1, 2]
    for number, leader in enumerate(foods.leaders):
        again = foods.out_of_fold.score(foods.info.builtin_scorer("accuracy"), np.ones((1, 15)))[
            0, number
        ]
        assert again == pytest.approx(foods.results()["validation"][leader])
    (pair,) = compare([record], by="metric").pairs
    assert pair.paired


def test_a_record_comes_back_as_it_was(sweep, blobs, tmp_path):
    record = sweep(blobs(), report=True, train_rows=0, scores=["brier", "roc_auc"])
    save(record, tmp_path)
    loaded = open_run(tmp_path)
    assert loaded.manifest == record.manifest
    pd.testing.assert_frame_equal(loaded.scores, record.scores, check_exact=True)
    (before,), (after,) = record.datasets, loaded.datasets
    assert after.diagnostics.model_dump() == before.diagnostics.model_dump()
    np.testing.assert_equal(after.fold_scores, before.fold_scores)
    np.testing.assert_equal(after.out_of_fold.to_arrays(), before.out_of_fold.to_arrays())
    for name in ("run.json", "diagnostics.json"):
        json.loads((tmp_path / name).read_bytes(), parse_constant=pytest.fail)


@pytest.mark.parametrize("name", ["none", "NA", "=1+1", "-1", "007", 'a,"b"\nc', "camarón"])
def test_a_name_survives_scores_csv(name, stored, tmp_path):
    record = open_run(stored)
    record.manifest.datasets[0].name = record.manifest.recommended[0].dataset = name
    record.datasets[0].scores["dataset"] = name
    save(record, tmp_path / "named")
    assert set(open_run(tmp_path / "named").scores["dataset"]) == {name}
    assert "\n=" not in (tmp_path / "named" / "scores.csv").read_text("utf-8")


def test_unknown_keys_columns_and_arrays_are_ignored(stored):
    def with_more(value):
        if isinstance(value, list):
            return [with_more(item) for item in value]
        if not isinstance(value, dict) or not {"name", "k", "method", "target", "folds"} & set(
            value
        ):
            return value
        return {key: with_more(inner) for key, inner in value.items()} | {"later": [1]}

    edit_json(stored / "run.json", with_more)
    edit_json(stored / "diagnostics.json", lambda content: content | {"later": 1})
    lines = (stored / "scores.csv").read_text().splitlines()
    (stored / "scores.csv").write_bytes("".join(f"{line},x\r\n" for line in lines).encode())
    with np.load(stored / "folds.npz") as file:
        arrays = dict(file) | {"0/later": np.ones(2), "0/out_of_fold/later": np.ones(2)}
    np.savez(stored / "folds.npz", **arrays)
    assert open_run(stored).scores.equals(open_run(FORMAT_1).scores)


def test_a_newer_format_is_refused(stored):
    edit_json(stored / "run.json", lambda _: {"format": 2})
    with pytest.raises(KnnexpError, match=r"format 2.*Upgrade"):
        open_run(stored)


@pytest.mark.parametrize("name", DATA_FILES)
@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b"[]", lambda b: b"\xff\x00" * 9],
    ids=["empty", "cut", "other", "binary"],
)
def test_a_damaged_file_is_named(name, damage, stored):
    (stored / name).write_bytes(damage((stored / name).read_bytes()))
    with pytest.raises(KnnexpError, match=f"damaged: cannot read {name}"):
        open_run(stored)


@pytest.mark.parametrize("name", DATA_FILES[1:])
def test_a_missing_file_is_named(name, stored):
    (stored / name).unlink()
    with pytest.raises(KnnexpError, match=name):
        open_run(stored)


def test_sorted_scores_are_refused(stored):
    header, *lines = (stored / "scores.csv").read_text().splitlines(keepends=True)
    (stored / "scores.csv").write_text("".join([header, *sorted(lines)]))
    with pytest.raises(KnnexpError, match="sorted"):
        open_run(stored)


def test_a_pickled_array_is_never_loaded(stored):
    np.savez(stored / "folds.npz", **{"0/leaders": np.array([{}], dtype=object)})
    with pytest.raises(KnnexpError, match="allow_pickle=False"):
        open_run(stored)
