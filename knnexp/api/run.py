"""Experiments from Python: `run`, `load` and the `Run` that both return."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from knnexp.builtin import load_registry
from knnexp.config.document import Document
from knnexp.config.experiment import check
from knnexp.config.sources import Data
from knnexp.config.yaml_reader import read_config
from knnexp.experiment.predictor import Wanted, predictor_from_run
from knnexp.experiment.prepare import Study, prepare
from knnexp.experiment.runner import Progress, Workers, run_and_store, run_experiment
from knnexp.messages import KnnexpError, Notice
from knnexp.model.predictor import Predictor, typed_labels
from knnexp.plugin.components import Metric, Scaler, Vote
from knnexp.plugin.registry import Registry, Spec
from knnexp.results.folder import open_run
from knnexp.results.manifest import Recommendation
from knnexp.results.result import RunResult
from knnexp.sweep.limits import check_jobs

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from knnexp.api.estimators import KNNClassifier, KNNRegressor

StrPath = str | PathLike[str]
TableLike = pd.DataFrame | StrPath


class Run:
    """A finished experiment. Get one from `knnexp.run` or `knnexp.load`."""

    def __init__(
        self,
        record: RunResult,
        registry: Registry,
        *,
        studies: Sequence[Study] = (),
        data: Data | None = None,
        jobs: int | None = None,
    ) -> None:
        self.record = record
        self._registry = registry
        self._studies = studies
        self._data = data
        self._jobs = jobs
        self._fitted: tuple[Wanted, Predictor] | None = None

    @property
    def scores(self) -> pd.DataFrame:
        """The table behind scores.csv: a row for each setting and score."""
        return self.record.scores

    @property
    def recommended(self) -> list[Recommendation]:
        """The setting to use, with its scores: one for each dataset, as in run.json."""
        return self.record.manifest.recommended

    @property
    def notices(self) -> list[Notice]:
        """What the command line would have said about the tables and the sweep."""
        manifest = self.record.manifest
        return manifest.notices + [notice for info in manifest.datasets for notice in info.notices]

    @property
    def folder(self) -> Path | None:
        """The run folder, if the run is stored."""
        return self.record.folder

    def predict(
        self,
        rows: TableLike,
        *,
        k: int | None = None,
        metric: Spec | Metric | None = None,
        scaler: Spec | Scaler | None = None,
        vote: Spec | Vote | None = None,
        dataset: str | None = None,
    ) -> pd.DataFrame:
        """Predict new rows with the recommended setting, or with the given parts in its place.

        Returns the input's columns and index, then `prediction` and, for classification, `tied`
        and `share_<class>` for each class. A row with no feature at all gets no prediction.
        """
        predictor = self._predictor(Wanted(dataset, k, scaler, metric, vote))
        return predictor.predict(predictor.read(_table(rows)), self._labels(predictor))

    def estimator(self, *, dataset: str | None = None) -> "KNNClassifier | KNNRegressor":
        """The recommended setting as a scikit-learn estimator, fitted on the training table."""
        from knnexp.api.estimators import estimator_of

        predictor = self._predictor(Wanted(dataset))
        return estimator_of(predictor, self._labels(predictor))

    def plot(self, score: str | None = None, *, dataset: str | None = None) -> "Figure":
        """The training and validation curves. The figure is not registered with pyplot."""
        from knnexp.report.figures.curves import curves_figure

        return curves_figure(self.record, dataset, score)

    def plot_maps(self, *, dataset: str | None = None) -> "Figure":
        """Decision maps at too small, the best and too large a k. They need `report=True`."""
        from knnexp.report.figures.maps import maps_figure

        return maps_figure(self.record, dataset)

    def __repr__(self) -> str:
        best = "; ".join(
            f"{one.dataset}: {one.label}, {one.score} {one.validation:.4g}"
            for one in self.recommended
        )
        return f"<Run '{self.record.name}' ({best})>"

    def _repr_html_(self) -> str:
        from knnexp.report.html.page import notebook_html

        return notebook_html(self.record)

    def _labels(self, predictor: Predictor) -> list[Any]:
        training = self._studies[0].source.table if self._studies else self._data
        return typed_labels(predictor.table.schema, training)

    def _predictor(self, wanted: Wanted) -> Predictor:
        """The last fitted model is kept, as most callers predict many times with one setting."""
        if self._fitted is None or self._fitted[0] != wanted:
            self._fitted = (
                wanted,
                predictor_from_run(
                    self.record,
                    wanted,
                    self._registry,
                    studies=self._studies,
                    data=self._data,
                    jobs=self._jobs,
                ),
            )
        return self._fitted[1]


def run(
    config: StrPath | Mapping[str, Any],
    *,
    data: TableLike | None = None,
    test: TableLike | None = None,
    out: StrPath | None = None,
    report: bool | None = None,
    plugins: StrPath | Sequence[StrPath] = (),
    jobs: int | None = None,
    client: Any = None,
    progress: Progress | None = None,
) -> Run:
    """Run an experiment. Nothing is printed, and nothing is written unless `out` is given.

    Args:
        config: A config file, or its keys as a dict, whose paths start at the current folder.
        data: The table, in place of `dataset.path`.
        test: The test table, in place of `dataset.test`.
        out: The run folder to write. An interrupted run goes on from there.
        report: Also compute the report's extras: decision maps, column importance and so on.
            By default they are computed when `out` is given.
        plugins: Plugin files or folders, beside those that the config names.
        jobs: The number of threads; by default, the cores that the process may use.
        client: A Dask client, or a scheduler's address, to run the tasks on.
        progress: Called with a dataset's name, its finished tasks and all its tasks.

    Raises:
        KnnexpError: The config, a table or a plugin is at fault. The message gives the fix.
    """
    if not isinstance(config, Mapping | str | PathLike):
        raise KnnexpError("The config is a file or a dict. Pass a table beside it, as data=.")
    check_jobs(jobs)
    document = Document(dict(config)) if isinstance(config, Mapping) else read_config(Path(config))
    experiment = check(
        document,
        plugins=_paths(plugins),
        data=None if data is None else _table(data),
        test=None if test is None else _table(test),
    )
    studies = prepare(experiment, experiment.sources)
    workers = Workers(jobs, client, progress)
    if out is None:
        record = run_experiment(experiment, studies, workers, extras=bool(report))
    else:
        record = run_and_store(experiment, studies, workers, Path(out), report=report is not False)
    return Run(record, experiment.registry, studies=studies, jobs=jobs)


def load(
    path: StrPath, *, data: TableLike | None = None, plugins: StrPath | Sequence[StrPath] = ()
) -> Run:
    """Open a stored run. No plugin file that the run names is loaded.

    Args:
        path: A run folder, or `results/<name>` for the latest run of that name.
        data: For `predict`: the training table, if it has moved or was a DataFrame.
        plugins: For `predict`: the plugin files that the setting needs.
    """
    table = None if data is None else _table(data)
    return Run(open_run(Path(path)), load_registry(_paths(plugins)), data=table)


def _table(table: TableLike) -> Data:
    if isinstance(table, pd.DataFrame):
        return table
    if isinstance(table, str | PathLike):
        return Path(table).expanduser().resolve()
    raise KnnexpError(
        f"A table is a DataFrame or the path of a file, not {type(table).__name__}. "
        "Wrap it in pandas.DataFrame, with the columns' names."
    )


def _paths(paths: StrPath | Sequence[StrPath]) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | PathLike) else [Path(path) for path in paths]
