"""Where runs are kept, and how one is written without harming anything that is there."""

import os
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from knnexp.messages import KnnexpError, listing
from knnexp.results.format.manifest import Manifest
from knnexp.results.result import RunResult
from knnexp.results.store.storage import (
    DATA_FILES,
    MANIFEST,
    PREDICTIONS_FILE,
    read_manifest,
    read_record,
    write_record,
)
from knnexp.utils.atomic_write import draft_name

RESULTS = Path("results")
CONFIG_FILE = "config.yaml"
DRAWN_FILES = ("curves.png", "curves.svg", "options.png", "report.html")
RUN_FILES = (*DATA_FILES, CONFIG_FILE, PREDICTIONS_FILE, *DRAWN_FILES)
STAMP = "%Y-%m-%d_%H-%M-%S_%f"  # the name of a run folder that the user did not name
PUBLISHING = ".publishing"
NAME_BYTES = 100


def experiment_folder(name: str, root: Path = RESULTS) -> Path:
    """The folder for an experiment's runs: always directly under `root`, whatever the name."""
    plain = re.sub(r'[<>:"/\\|?*\x00-\x1f]+', "_", name)
    short = plain.encode(errors="ignore")[:NAME_BYTES].decode(errors="ignore")
    return root / (short.strip(". ") or "run")


def new_run_folder(name: str, out: Path | None, root: Path = RESULTS) -> Path:
    """Where a run will be saved. This creates nothing: call it first, to fail before the work."""
    stamp = datetime.now(UTC).strftime(STAMP)
    folder = out or experiment_folder(name, root) / stamp
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise KnnexpError(
            f"Cannot save the run in {folder}: {nearest} is not a folder that you may write in. "
            "Name another with --out."
        )
    _finish_publishing(folder)
    if obstacle := _obstacle(folder, list(RUN_FILES)):
        raise KnnexpError(f"{obstacle} Name another folder with --out.")
    return folder


def save(record: RunResult, folder: Path, draw: Callable[[Path], None] | None = None) -> None:
    """Write a run, and whatever `draw` adds. Its run.json appears last, and nothing is replaced."""
    draft = folder / draft_name()
    try:
        draft.mkdir(parents=True)
        write_record(record, draft)
        if draw:
            draw(draft)
        _publish(draft, folder)
    except OSError as error:
        raise KnnexpError(
            f"Could not save the run in {folder}: {error.strerror or error}. "
            "Mend that, or name another folder with --out, and run the command again."
        ) from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    record.folder = folder


def _obstacle(folder: Path, names: list[str]) -> str | None:
    if (folder / MANIFEST).exists():
        return f"{folder} already holds a finished run, which is never overwritten."
    if taken := [name for name in names if os.path.lexists(folder / name)]:
        return f"{folder} already has {listing(taken)}, which the run would overwrite."
    return None


def _publish(draft: Path, folder: Path) -> None:
    """Move a complete draft up into its folder, or set it aside if the folder is taken by now."""
    claim = folder / PUBLISHING
    aside = folder / draft.name.replace(".draft", "run")
    names = [path.name for path in draft.iterdir()]
    obstacle = _obstacle(folder, names)
    if obstacle is None:
        try:
            draft.rename(claim)  # of two runs at once, this succeeds for one alone
        except OSError:
            if not claim.exists() and not (folder / MANIFEST).exists():
                raise
            obstacle = f"Another run was being saved in {folder}."
        else:
            if not (folder / MANIFEST).exists():
                return _finish_publishing(folder)
            draft, obstacle = claim, _obstacle(folder, names)
    draft.rename(aside)
    raise KnnexpError(f"{obstacle} This run was saved in {aside} instead.")


def _finish_publishing(folder: Path) -> None:
    """A claimed draft is complete, so one left by a killed process is simply moved the rest of
    the way."""
    claim = folder / PUBLISHING
    if claim.is_dir() and not (folder / MANIFEST).exists():
        for path in sorted(claim.iterdir(), key=lambda path: path.name == MANIFEST):
            path.rename(folder / path.name)
        with suppress(OSError):
            claim.rmdir()


def runs_in(path: Path) -> list[Path]:
    """The finished runs that a path stands for, oldest first: itself, or an experiment's runs."""
    if path.name == MANIFEST and path.is_file():
        return [path.parent]
    if (path / MANIFEST).is_file():
        return [path]
    if not path.is_dir():
        raise KnnexpError(f"There is no run folder {path}. `knnexp list` shows the stored runs.")
    if runs := _finished(path, f"*/{MANIFEST}"):
        return runs
    raise KnnexpError(
        f"{path} holds no finished run: it has no {MANIFEST}. If the run was interrupted, "
        "give its command again. `knnexp list` shows the stored runs."
    )


def open_run(path: Path) -> RunResult:
    """A stored run. An experiment's folder stands for its latest run."""
    return read_record(runs_in(path)[-1])


def list_runs(root: Path = RESULTS) -> list[tuple[Path, Manifest | str]]:
    """Each finished run under `root`, oldest first, with its manifest or why it cannot be read."""
    folders = _finished(root, MANIFEST, f"*/{MANIFEST}", f"*/*/{MANIFEST}")
    return [(folder, _manifest_or_reason(folder)) for folder in folders]


def _manifest_or_reason(folder: Path) -> Manifest | str:
    try:
        return read_manifest(folder)
    except KnnexpError as error:
        return str(error)


def _finished(root: Path, *patterns: str) -> list[Path]:
    folders = [file.parent for pattern in patterns for file in root.glob(pattern)]
    shown = [f for f in folders if not f.name.startswith((".draft-", PUBLISHING))]
    return sorted(shown, key=lambda folder: (_finished_at(folder), folder))


def _finished_at(folder: Path) -> float:
    """A damaged run keeps its place in the order, so that an older one never stands in for it."""
    manifest = _manifest_or_reason(folder)
    if isinstance(manifest, str):
        return (folder / MANIFEST).stat().st_mtime
    return manifest.created.timestamp()
