"""Experiments from Python: `run`, `load` and the `Run` that both return."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import pandas as pd

from knnexp.api.run_and_store import run_and_store
from knnexp.experiment.config.document import Document
from knnexp.experiment.config.experiment import check
from knnexp.experiment.config.sources import Data
from knnexp.experiment.config.subject import open_document
from knnexp.experiment.config.yaml_reader import read_config
from knnexp.experiment.load import (
    Overrides,
    export_model,
    predict_held_out_rows,
    predictor_from_file,
    predictor_from_run,
)
from knnexp.experiment.prepare import PreparedDataset, prepare
from knnexp.experiment.runner import run_experiment
from knnexp.experiment.workers import Progress, Workers
from knnexp.messages import KnnexpError, Notice, warn
from knnexp.model.serving.model_file import is_model_file
from knnexp.model.serving.neighbour_table import neighbour_table
from knnexp.model.serving.predictor import Predictor, typed_labels
from knnexp.plugins.builtin import load_registry
from knnexp.plugins.registry import Registry
from knnexp.results.format.manifest import Recommendation
from knnexp.results.held_out_rows import HeldOutRows
from knnexp.results.result import RunResult
from knnexp.results.store.folder import new_run_folder, open_run
from knnexp.results.store.storage import prediction_frames, read_predictions
from knnexp.utils.threads import threads_for

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from knnexp.api.estimators import KNNClassifier, KNNRegressor

StrPath = str | PathLike[str]


class _ModelSource:
    """Give a run and an exported model their `predict`, `explain`, `estimator` and `export`."""

    _cached_request: tuple[str | None, Overrides] | None = None
    _cached_predictor: Predictor

    def predict(
        self,
        rows: Any,
        *,
        k: int | None = None,
        metric: Any = None,
        scaler: Any = None,
        vote: Any = None,
        sampler: Any = None,
        interval: float | None = None,
        dataset: str | None = None,
    ) -> pd.DataFrame:
        """Predict new rows with the chosen model, or with one setting that has the given parts.

        Returns the input's columns and index, then `prediction`; for classes `tied` and
        `share_<class>`; with `interval`, `low` and `high`; and `unfamiliar`. A row with no feature
        at all gets no prediction.
        """
        overrides = Overrides(k=k, scaler=scaler, metric=metric, vote=vote, sampler=sampler)
        predictor = self._predictor(dataset, overrides)
        queries = predictor.read(_resolve_data(rows))
        predictions = predictor.predict(queries, interval)
        warn([*predictor.notices, *predictions.notices])
        return pd.concat(list(predictions.frames()))

    def explain(
        self,
        rows: Any,
        *,
        k: int | None = None,
        metric: Any = None,
        scaler: Any = None,
        vote: Any = None,
        sampler: Any = None,
        dataset: str | None = None,
    ) -> pd.DataFrame:
        """List the training rows behind the predictions for new rows, with the nearest first.

        There is a line for each neighbour: `row`, `neighbour`, `distance` and `share`, and then the
        neighbour's own target and columns.
        """
        overrides = Overrides(k=k, scaler=scaler, metric=metric, vote=vote, sampler=sampler)
        predictor = self._predictor(dataset, overrides)
        queries = predictor.read(_resolve_data(rows))
        warn([*predictor.notices, *queries.notices])
        return neighbour_table(predictor, queries).frame

    def estimator(self, *, dataset: str | None = None) -> "KNNClassifier | KNNRegressor":
        """Return the chosen model as a scikit-learn estimator, fitted on the training table."""
        from knnexp.api.estimators import estimator_of

        return estimator_of(self._predictor(dataset, Overrides()))

    def export(self, path: StrPath, *, dataset: str | None = None) -> None:
        """Write one file with all that `predict` needs. It holds the training rows."""
        export_model(self._predictor(dataset, Overrides()), Path(path))

    def _predictor(self, dataset: str | None, overrides: Overrides) -> Predictor:
        """Return a predictor, reusing the last one, as callers often predict with one model."""
        request = (dataset, overrides)
        if self._cached_request != request:
            self._cached_predictor = self._make_predictor(dataset, overrides)
            self._cached_request = request
        return self._cached_predictor

    def _make_predictor(self, dataset: str | None, overrides: Overrides) -> Predictor:
        raise NotImplementedError


class ExportedModel(_ModelSource):
    """Predict from a file that `knnexp export` wrote. Get one from `knnexp.load`."""

    def __init__(self, path: Path, registry: Registry) -> None:
        self._path = path.resolve()
        self._registry = registry
        # Read the file now, so that `load` reports a damaged file or a missing plugin.
        self._predictor(None, Overrides())

    def _make_predictor(self, dataset: str | None, overrides: Overrides) -> Predictor:
        return predictor_from_file(self._path, overrides, self._registry, threads_for(None))


class Run(_ModelSource):
    """Hold a finished experiment. Get one from `knnexp.run` or `knnexp.load`."""

    def __init__(
        self,
        result: RunResult,
        registry: Registry,
        jobs: int,
        prepared: Sequence[PreparedDataset] = (),
        data: Data | None = None,
    ) -> None:
        self._result = result
        self._registry = registry
        self._jobs = jobs
        self._prepared = prepared
        self._data = data

    @property
    def scores(self) -> pd.DataFrame:
        """The table behind scores.csv: a row for each setting and score."""
        return self._result.scores

    @property
    def predictions(self) -> pd.DataFrame:
        """The table behind predictions.csv: the model's answer for each held-out row."""
        if not self._prepared:
            return read_predictions(self._result)
        labels: Sequence[Any] = ()
        if len(self._prepared) == 1:
            dataset = self._prepared[0]
            labels = typed_labels(dataset.plan.table.schema, dataset.data.source.table)
        frames = prediction_frames(self._held_out, labels)
        return pd.concat(list(frames), ignore_index=True)

    @cached_property
    def _held_out(self) -> dict[str, HeldOutRows]:
        """Each dataset's held-out predictions. A run without a report may not have made them."""
        held_out = {}
        for dataset, prepared in zip(self._result.datasets, self._prepared, strict=True):
            if dataset.held_out:
                held_out[dataset.name] = dataset.held_out
            else:
                held_out[dataset.name] = predict_held_out_rows(dataset, prepared, self._jobs)
        return held_out

    @property
    def recommended(self) -> list[Recommendation]:
        """The model to use, with its scores: one for each dataset, as in run.json."""
        return self._result.manifest.recommended

    @property
    def notices(self) -> list[Notice]:
        """What the command line would have said about the tables and the sweep."""
        manifest = self._result.manifest
        notices = list(manifest.notices)
        for dataset in manifest.datasets:
            notices.extend(dataset.notices)
        return notices

    @property
    def folder(self) -> Path | None:
        """The run folder, if the run is stored."""
        return self._result.folder

    def plot(self, score: str | None = None, *, dataset: str | None = None) -> "Figure":
        """Draw the training and validation curves. The figure is not registered with pyplot."""
        from knnexp.report.figures.pictures import curves_figure

        return curves_figure(self._result, dataset, score)

    def plot_maps(self, *, dataset: str | None = None) -> "Figure":
        """Draw decision maps at too small, the best and too large a k. Needs `report=True`."""
        from knnexp.report.figures.pictures import maps_figure

        return maps_figure(self._result, dataset)

    def __repr__(self) -> str:
        summaries = [
            f"{best.dataset}: {best.model.label}, {best.score} {best.model.validation:.4g}"
            for best in self.recommended
        ]
        summary = "; ".join(summaries)
        return f"<Run '{self._result.name}' ({summary})>"

    def _repr_html_(self) -> str:
        from knnexp.report.html.page import notebook_html

        return notebook_html(self._result)

    def _make_predictor(self, dataset: str | None, overrides: Overrides) -> Predictor:
        return predictor_from_run(
            self._result, dataset, overrides, self._registry, self._jobs, self._prepared, self._data
        )


def run(
    config: StrPath | Mapping[str, Any] | None = None,
    *,
    data: Any = None,
    test: Any = None,
    out: StrPath | None = None,
    report: bool | None = None,
    plugins: StrPath | Sequence[StrPath] = (),
    jobs: int | None = None,
    client: Any = None,
    progress: Progress | None = None,
) -> Run:
    """Run an experiment. Nothing is printed, and nothing is written unless `out` is given.

    Args:
        config: A config file, the name of a dataset such as "foods", or a config's keys as a
            dict, whose paths start at the current folder.
        data: A DataFrame, a path, or a pair of rows and targets, in place of `dataset.path`.
        test: Likewise, in place of `dataset.test`.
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
    if not isinstance(config, Mapping | str | PathLike | None):
        raise KnnexpError("The config is a file or a dict. Pass a table beside it, as data=.")
    workers = Workers(threads_for(jobs), client, progress)
    if isinstance(config, str | PathLike):
        document = _open_path(Path(config))
    else:
        document = Document(dict(config or {}))
    if data is not None and "datasets" not in document.values:
        document.values.setdefault("dataset", {})
    experiment = check(
        document, plugins=_path_list(plugins), data=_resolve_data(data), test=_resolve_data(test)
    )
    if out is not None:
        new_run_folder(experiment.name, Path(out))
    prepared = prepare(experiment, experiment.sources, workers.jobs)
    early_notices = [notice for dataset in prepared for notice in dataset.notices]
    warn(early_notices)
    if out is None:
        run_result = run_experiment(experiment, prepared, workers, report=bool(report))
    else:
        run_result = run_and_store(
            experiment, prepared, workers, Path(out), report=report is not False
        )
    finished = Run(run_result, experiment.registry, workers.jobs, prepared)
    warn(notice for notice in finished.notices if notice not in early_notices)
    return finished


def _open_path(path: Path) -> Document:
    """Read a config file of any name, or make the config for a dataset's name."""
    is_a_name = str(path) == path.stem and not path.is_file()
    return open_document(path) if is_a_name else read_config(path)


def load(path: StrPath, *, data: Any = None, plugins: StrPath | Sequence[StrPath] = ()) -> Any:
    """Open a stored run as a `Run`, or an exported model. No plugin file that it names is loaded.

    Args:
        path: A run folder, `results/<name>` for the latest run of that name, or a model file.
        data: For a run's `predict`: the training table, if it has moved or was given in Python.
        plugins: For `predict`: the plugin files that the model needs.
    """
    registry = load_registry(_path_list(plugins))
    if is_model_file(Path(path)):
        return ExportedModel(Path(path), registry)
    return Run(open_run(Path(path)), registry, threads_for(None), data=_resolve_data(data))


def _resolve_data(data: Any) -> Data:
    """Make a table's path absolute, also within a pair. Data in memory is left as it is."""
    if isinstance(data, tuple):
        return tuple(_resolve_data(part) for part in data)
    if isinstance(data, str | PathLike):
        return Path(data).expanduser().resolve()
    return cast(Data, data)


def _path_list(paths: StrPath | Sequence[StrPath]) -> list[Path]:
    if isinstance(paths, str | PathLike):
        return [Path(paths)]
    return [Path(path) for path in paths]
