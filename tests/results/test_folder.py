import errno
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from threading import Barrier

import pytest

from knnexp.messages import KnnexpError
from knnexp.results.store.folder import list_runs, new_run_folder, open_run, runs_in, save
from knnexp.results.store.storage import DATA_FILES


@pytest.fixture
def record(sweep, blobs):
    return sweep(blobs(), name="blobs")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize("name", ["..", "../up", "/etc/x", "a\\..\\b", ".", " ", "C:x", "ñ" * 300])
def test_no_name_escapes_the_results_folder(name, record, tmp_path):
    folder = new_run_folder(name, None, tmp_path)
    save(record, folder)
    assert folder.resolve().parent.parent == tmp_path.resolve()


def test_runs_of_one_name_get_folders_of_their_own(record, tmp_path):
    folders = [new_run_folder("blobs", None, tmp_path) for _ in range(3)]
    assert not list(tmp_path.iterdir())
    for folder in folders:
        save(record, folder)
    assert runs_in(tmp_path / "blobs") == folders


def test_an_experiments_folder_stands_for_the_run_that_ended_last(record, tmp_path):
    save(record, tmp_path / "z")
    record.manifest.created += timedelta(seconds=1)
    save(record, tmp_path / "a")
    (tmp_path / "unfinished").mkdir()
    assert open_run(tmp_path).folder == tmp_path / "a"
    assert open_run(tmp_path / "z" / "run.json").folder == tmp_path / "z"


def test_an_older_run_never_stands_in_for_a_damaged_one(record, tmp_path):
    record.manifest.created -= timedelta(hours=1)
    for name in ("old", "new"):
        save(record, tmp_path / name)
    (tmp_path / "new" / "run.json").write_text("{")
    with pytest.raises(KnnexpError, match="damaged"):
        open_run(tmp_path)
    (_, old), (_, new) = list_runs(tmp_path)
    assert old.name == "blobs"
    assert "damaged" in new


def test_a_finished_run_is_never_overwritten(record, tmp_path):
    save(record, tmp_path)
    before = contents(tmp_path)
    with pytest.raises(KnnexpError, match="already holds a finished run"):
        new_run_folder("blobs", tmp_path)
    record.manifest.name = "second"
    with pytest.raises(KnnexpError, match="instead"):
        save(record, tmp_path)
    assert contents(tmp_path) == before
    assert open_run(next(tmp_path.glob("run-*"))).name == "second"


def test_a_users_files_stay(record, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    save(record, new_run_folder("blobs", tmp_path))
    assert {path.name for path in tmp_path.iterdir()} == {"notes.txt", *DATA_FILES}
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["scores.csv", "config.yaml", "report.html"])
def test_a_users_file_in_the_way_is_refused(name, record, tmp_path):
    (tmp_path / name).write_text("mine")
    with pytest.raises(KnnexpError, match=name):
        new_run_folder("blobs", tmp_path)
    with pytest.raises(KnnexpError, match=name):
        save(record, tmp_path, lambda draft: (draft / name).touch())
    assert contents(tmp_path) == {name: b"mine"}


def test_a_file_is_no_place_for_a_run(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(KnnexpError, match="not a folder"):
        new_run_folder("blobs", tmp_path / "file" / "run")


@pytest.mark.parametrize(
    ("failure", "raised"),
    [
        (OSError(errno.ENOSPC, "No space left"), KnnexpError),
        (KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_a_failed_save_leaves_nothing_that_looks_finished(failure, raised, record, tmp_path):
    def draw(draft):
        assert list_runs(tmp_path) == []
        raise failure

    with pytest.raises(raised):
        save(record, tmp_path, draw)
    assert not list(tmp_path.iterdir())
    with pytest.raises(KnnexpError, match="no finished run"):
        open_run(tmp_path)


@pytest.mark.parametrize("renames", range(1, len(DATA_FILES) + 1))
def test_a_save_cut_off_while_moving_its_files_is_completed(renames, record, tmp_path, monkeypatch):
    rename, budget = Path.rename, iter(range(renames))

    def dying(path, target):
        if next(budget, None) is None:
            raise KeyboardInterrupt
        return rename(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "rename", dying)
        save(record, tmp_path)
    assert list_runs(tmp_path) == []
    with pytest.raises(KnnexpError, match="finished run"):
        new_run_folder("blobs", tmp_path)
    assert open_run(tmp_path).scores.equals(record.scores)


def test_two_runs_that_end_at_once_are_both_kept(sweep, blobs, tmp_path):
    records = [sweep(blobs(seed=seed), name=f"run{seed}") for seed in range(2)]
    together = Barrier(2)
    with ThreadPoolExecutor(2) as pool:
        saves = [pool.submit(save, r, tmp_path, lambda _: together.wait(10)) for r in records]
    assert sorted(isinstance(s.exception(), KnnexpError) for s in saves) == [False, True]
    stored = {manifest.name: open_run(folder) for folder, manifest in list_runs(tmp_path)}
    assert all(stored[record.name].scores.equals(record.scores) for record in records)
