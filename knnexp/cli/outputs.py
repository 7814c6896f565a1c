"""Guards against writing over something that the user still needs."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from knnexp.messages import KnnexpError

if TYPE_CHECKING:
    from knnexp.results.result import RunResult


def files_named_by(result: "RunResult") -> list[Path]:
    """List the input files that a stored run's config names."""
    config = result.manifest.config
    paths = [config.get("predict")]
    for dataset in config.get("datasets") or [config.get("dataset", {})]:
        paths.extend(dataset.get(key) for key in ("path", "test", "labels", "distances"))
    return [Path(path) for path in paths if isinstance(path, str)]


def check_out(out: Path | None, inputs: Iterable[Path]) -> None:
    """Refuse an output path that is a folder, a part of a stored run, or one of the inputs."""
    from knnexp.results.store.folder import RUN_FILES
    from knnexp.results.store.storage import MANIFEST

    if out is None:
        return
    if out.is_dir():
        raise KnnexpError(f"{out} is a folder. Name a file.")
    if not out.exists():
        return
    real_path = out.resolve()
    if real_path.name in RUN_FILES and (real_path.parent / MANIFEST).exists():
        raise KnnexpError(f"{out} is part of a stored run. Name another file.")
    if any(path.exists() and out.samefile(path) for path in inputs):
        raise KnnexpError(f"{out} is one of the inputs, which would be lost. Name another file.")
