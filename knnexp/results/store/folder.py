"""Where runs are kept, and how one is written without harming anything that is there."""

import os
import re
import shutil
from collections.abc import Callable, Sequence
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
PUBLISHING = ".publishing"  # the name of a complete draft while its files are moved into place
MAX_NAME_BYTES = 100


def experiment_folder(name: str, root: Path = RESULTS) -> Path:
    """Name the folder for an experiment's runs. It is directly under `root`, whatever the name."""
    safe_name = re.sub(r'[<>:"/\\|?*\x00-\x1f]+', "_", name)
    short_bytes = safe_name.encode(errors="ignore")[:MAX_NAME_BYTES]
    short_name = short_bytes.decode(errors="ignore").strip(". ")
    return root / (short_name or "run")


def new_run_folder(name: str, out: Path | None, root: Path = RESULTS) -> Path:
    """Choose the folder for a new run, and check that the run can be saved there.

    This creates no folder. Call it before the work, so that a bad folder fails early.
    """
    stamp = datetime.now(UTC).strftime(STAMP)
    folder = out or experiment_folder(name, root) / stamp
    folder_and_parents = (folder, *folder.absolute().parents)
    nearest = next(path for path in folder_and_parents if os.path.lexists(path))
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
    """Say why files with these names cannot be saved in the folder, or return None if they can."""
    if (folder / MANIFEST).exists():
        return f"{folder} already holds a finished run, which is never overwritten."
    if taken := [name for name in names if os.path.lexists(folder / name)]:
        return f"{folder} already has {listing(taken)}, which the run would overwrite."
    return None


def _publish(draft: Path, folder: Path) -> None:
    """Move a complete draft up into its folder, or set it aside if the folder is taken by now."""
    fallback_folder = folder / draft.name.replace(".draft", "run")
    names = [path.name for path in draft.iterdir()]
    obstacle = _obstacle(folder, names)
    if obstacle is None:
        if not _claim_folder(draft, folder):
            obstacle = f"Another run was being saved in {folder}."
        elif (folder / MANIFEST).exists():  # another run finished just before the claim
            draft = folder / PUBLISHING
            obstacle = _obstacle(folder, names)
        else:
            _finish_publishing(folder)
            return
    draft.rename(fallback_folder)
    raise KnnexpError(f"{obstacle} This run was saved in {fallback_folder} instead.")


def _claim_folder(draft: Path, folder: Path) -> bool:
    """Rename the draft to `PUBLISHING`, and return False if another run got there first."""
    claim = folder / PUBLISHING
    try:
        draft.rename(claim)  # of two runs at once, this succeeds for only one
    except OSError:
        if claim.exists() or (folder / MANIFEST).exists():
            return False
        raise
    return True


def _finish_publishing(folder: Path) -> None:
    """Move the files of a claimed draft into the folder, with the manifest last.

    A claimed draft is complete, so this also rescues one that a killed process left behind.
    """
    claim = folder / PUBLISHING
    if claim.is_dir() and not (folder / MANIFEST).exists():
        for path in sorted(claim.iterdir(), key=lambda path: path.name == MANIFEST):
            path.rename(folder / path.name)
        with suppress(OSError):
            claim.rmdir()


def runs_in(path: Path) -> list[Path]:
    """List the finished runs at a path, oldest first: one run, or all those of an experiment."""
    if path.name == MANIFEST and path.is_file():
        return [path.parent]
    if (path / MANIFEST).is_file():
        return [path]
    if not path.is_dir():
        raise KnnexpError(f"There is no run folder {path}. `knnexp list` shows the stored runs.")
    if runs := _finished_runs(path, f"*/{MANIFEST}"):
        return runs
    raise KnnexpError(
        f"{path} holds no finished run: it has no {MANIFEST}. If the run was interrupted, "
        "give its command again. `knnexp list` shows the stored runs."
    )


def open_run(path: Path) -> RunResult:
    """Read a stored run. An experiment's folder stands for its latest run."""
    return read_record(runs_in(path)[-1])


def list_runs(root: Path = RESULTS) -> list[tuple[Path, Manifest | str]]:
    """List the finished runs under `root`, oldest first.

    Each folder comes with its manifest, or with the reason why that cannot be read.
    """
    folders = _finished_runs(root, MANIFEST, f"*/{MANIFEST}", f"*/*/{MANIFEST}")
    return [(folder, _manifest_or_reason(folder)) for folder in folders]


def _manifest_or_reason(folder: Path) -> Manifest | str:
    try:
        return read_manifest(folder)
    except KnnexpError as error:
        return str(error)


def _finished_runs(root: Path, *patterns: str) -> list[Path]:
    """List the folders whose manifests match the patterns, oldest first and without drafts."""
    folders = []
    for pattern in patterns:
        for manifest_path in root.glob(pattern):
            folder = manifest_path.parent
            if not folder.name.startswith((".draft-", PUBLISHING)):
                folders.append(folder)
    return sorted(folders, key=lambda folder: (_finished_at(folder), folder))


def _finished_at(folder: Path) -> float:
    """Return the timestamp of a run, or of its manifest's file if that cannot be read.

    So a damaged run keeps its place in the order, and an older one is never taken for the latest.
    """
    manifest = _manifest_or_reason(folder)
    if isinstance(manifest, str):
        return (folder / MANIFEST).stat().st_mtime
    return manifest.created.timestamp()


def open_runs_to_compare(paths: Sequence[Path], within_runs: bool) -> list[RunResult]:
    """Open the runs. A lone experiment stands for its two latest, unless compared within runs."""
    if len(paths) == 1 and not within_runs:
        paths = runs_in(paths[0])[-2:]
    return [open_run(path) for path in paths]
