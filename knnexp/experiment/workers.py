"""Where a sweep's tasks run."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from knnexp.experiment.sweep.execute import run_sweep
from knnexp.experiment.sweep.fold_fitter import FoldFitter
from knnexp.experiment.sweep.plan import Plan
from knnexp.experiment.sweep.result import SweepResult
from knnexp.experiment.sweep.worker import MAX_CACHED_FITS
from knnexp.utils.shared_cache import SharedCache

Progress = Callable[[str, int, int], None]  # a dataset's name, its finished tasks, all its tasks


@dataclass(frozen=True)
class Workers:
    """Where the tasks run. This changes no result."""

    jobs: int
    client: Any = None  # a Dask client, or a scheduler's address
    progress: Progress | None = None
    saved: Path | None = None  # a folder for finished tasks

    def sweep(self, name: str, plan: Plan) -> tuple[FoldFitter, SweepResult]:
        """Run a plan's sweep. The fitter that comes with the result remembers what was learnt."""
        fitter = FoldFitter(plan, self.jobs, SharedCache(MAX_CACHED_FITS))
        sweep = run_sweep(
            plan,
            jobs=self.jobs,
            client=self.client,
            saved=self.saved,
            fits=fitter.cache,
            progress=partial(self.progress, name) if self.progress else None,
        )
        return fitter, sweep
