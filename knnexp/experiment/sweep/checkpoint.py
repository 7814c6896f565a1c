"""Finished tasks on disk, so that an interrupted run goes on from where it stopped."""

import io
from contextlib import suppress
from pathlib import Path

import numpy as np

from knnexp.experiment.sweep.code_version import code_versions, plugin_constants
from knnexp.experiment.sweep.plan import Plan
from knnexp.experiment.sweep.task_result import TaskResult
from knnexp.messages import KnnexpError
from knnexp.utils.atomic_write import write_whole
from knnexp.utils.hashing import fingerprint


class Checkpoints:
    """Keeps a file for each finished task, in a folder named by all that the task depends on.

    With no folder, nothing is kept.
    """

    def __init__(self, folder: Path | None, plan: Plan) -> None:
        self._folder: Path | None = None
        if folder is not None:
            dependencies = [plan.fingerprint, code_versions(plan), plugin_constants(plan)]
            self._folder = folder / fingerprint(dependencies)

    def load(self, task: int) -> TaskResult | None:
        """Read a saved task, or return None if its file is absent or damaged."""
        if not self._folder:
            return None
        # The archive's checksums find damage, which then shows as errors of many kinds.
        with suppress(Exception), (self._folder / f"{task}.npz").open("rb") as file:
            arrays = dict(np.load(file, allow_pickle=False))
            # The archive's index has no checksum, so the arrays are counted.
            expected_count = arrays.pop("arrays")
            if expected_count == len(arrays):
                return TaskResult.from_arrays(arrays)
        return None

    def save(self, task: int, result: TaskResult) -> None:
        """Write a finished task, so that its file appears whole or not at all."""
        if not self._folder:
            return
        content = io.BytesIO()  # so that a failed write leaves no archive half open
        arrays = result.to_arrays()
        np.savez(content, **{"arrays": np.array(len(arrays)), **arrays})  # type: ignore[arg-type]
        try:
            write_whole(self._folder / f"{task}.npz", content.getvalue())
        except (FileNotFoundError, FileExistsError):
            pass  # an identical run has finished, and is clearing the folder away
        except OSError as error:
            raise KnnexpError(
                f"Could not save finished work in {self._folder.parent}: "
                f"{error.strerror or error}. Mend that, and the same command goes on from here."
            ) from error
