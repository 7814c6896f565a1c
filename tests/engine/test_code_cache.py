"""Whatever happens to the cache, and whenever, code is compiled and right."""

import errno
import gc
import shutil
import warnings
from pathlib import Path

import numba
import numpy as np
import pytest

import knnexp
from knnexp.engine.compiler import entries
from knnexp.engine.jit import code_cache
from knnexp.engine.jit.decorators import kernel


def doubled(value):
    return 2 * value


def use():
    """As a new process would. Returns how many of the two signatures had to be compiled."""
    compiled = kernel(doubled)
    assert (compiled(3), compiled(0.25)) == (6, 0.5)
    entries._compilations.clear()
    metric = knnexp.Metric("m", per_feature=lambda a, b: 3 * abs(a - b))
    with warnings.catch_warnings(action="error"):
        assert knnexp.nearest([[0.0]], [[1.0]], 1, metric)[0].item() == 3
    return sum(compiled.stats.cache_misses.values())


@pytest.fixture
def folder(tmp_path, monkeypatch):
    knnexp.nearest([[0.0]], [[1.0]], 1)  # the search itself belongs in the usual cache
    monkeypatch.setattr(code_cache, "cache_folder", lambda: tmp_path / "cache")
    monkeypatch.setattr(entries, "_compilations", {})
    return tmp_path / "cache"


def test_damaged_files_are_replaced(folder):
    damages = [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:2000] + bytes(500) + content[2500:],
    ]
    assert (use(), use()) == (2, 0)
    for damage in damages:
        for file in folder.iterdir():
            file.write_bytes(damage(file.read_bytes()))
        assert (use(), use()) == (2, 0)


def test_a_folder_that_is_deleted_comes_back_and_one_that_cannot_is_done_without(folder):
    use()
    shutil.rmtree(folder)
    assert (use(), use()) == (2, 0)
    shutil.rmtree(folder)
    folder.touch()
    assert use() == 2


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_full_or_read_only_disk_leaves_nothing_behind(folder, monkeypatch, code):
    def fail(draft, path):
        raise OSError(code, "cannot write")

    monkeypatch.setattr(Path, "replace", fail)
    assert use() == 2
    assert not list(folder.iterdir())


def test_a_kernel_is_named_after_the_source_around_it(tmp_path, monkeypatch):
    monkeypatch.setattr(code_cache, "_ENGINE", tmp_path / "engine")
    own, other = tmp_path / "builtin" / "votes.py", tmp_path / "builtin" / "steps.py"
    own.parent.mkdir()
    own.write_text("def vote(): pass")
    exec(compile(own.read_text(), own, "exec"), space := {})
    identities = set()
    for text in ("LIMIT = 1", "LIMIT = 2", "LIMIT = 1"):
        other.write_text(text)
        code_cache._source_digest.cache_clear()
        identities.add(code_cache.function_identity(space["vote"]))
    assert len(identities) == 2


def test_compiling_leaves_numba_and_the_collector_as_they_were(folder):
    use()
    assert gc.isenabled()
    assert numba.njit(lambda rows: max(rows[0], rows[1]))(np.array([1.0, 2.0])) == 2
