"""A record as the files of a run folder, and back. Reading never runs code: there is no pickle."""

import json
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError

from knnexp.messages import KnnexpError
from knnexp.model.scoring.out_of_fold import OutOfFold
from knnexp.model.serving.row_names import PLAIN_INTEGER
from knnexp.results.format.diagnostics import Diagnostics
from knnexp.results.format.manifest import FORMAT, DatasetInfo, Manifest, Recommendation, Stored
from knnexp.results.held_out_rows import HeldOutRows
from knnexp.results.result import FIGURES, ROWS_COLUMN, SCORE_COLUMNS, DatasetResult, RunResult
from knnexp.results.store.spreadsheet import as_text, save_csv
from knnexp.utils.arrays import Array
from knnexp.utils.hashing import fingerprint

MANIFEST = "run.json"
SCORES_FILE = "scores.csv"
ARRAYS_FILE = "folds.npz"
DIAGNOSTICS_FILE = "diagnostics.json"
DATA_FILES = (MANIFEST, SCORES_FILE, ARRAYS_FILE, DIAGNOSTICS_FILE)

PREDICTIONS_FILE = "predictions.csv"

DAMAGED_FILE_ERRORS = (
    OSError,
    EOFError,
    ValueError,
    LookupError,
    TypeError,
    RecursionError,
    zipfile.BadZipFile,
    zlib.error,
)


class DiagnosticsFile(Stored):
    """Holds the whole of `diagnostics.json`."""

    datasets: list[Diagnostics | None]


def write_record(record: RunResult, folder: Path) -> None:
    """Write a run's data files into a folder, with the manifest last."""
    scores = record.scores
    escaped_names = {dataset.name: as_text(dataset.name) for dataset in record.datasets}
    scores["dataset"] = scores["dataset"].map(escaped_names)
    save_csv([scores], folder / SCORES_FILE)
    arrays: dict[str, Array] = {}
    for number, dataset in enumerate(record.datasets):
        arrays |= _with_prefix(f"{number}/", _arrays_of(dataset))
    np.savez_compressed(folder / ARRAYS_FILE, **arrays)  # type: ignore[arg-type]
    diagnostics = DiagnosticsFile(datasets=[dataset.diagnostics for dataset in record.datasets])
    (folder / DIAGNOSTICS_FILE).write_text(diagnostics.model_dump_json(), encoding="utf-8")
    record.manifest.scores_fingerprint = _fingerprint(scores)
    (folder / MANIFEST).write_text(record.manifest.model_dump_json(indent=2) + "\n", "utf-8")


def _arrays_of(dataset: DatasetResult) -> dict[str, Array]:
    """Collect a dataset's arrays, under the keys that `folds.npz` gives them."""
    arrays: dict[str, Array] = {}
    if dataset.fold_of_row is not None:
        arrays["fold_of_row"] = dataset.fold_of_row
    arrays |= _with_prefix("blend/fold_scores/", dataset.blend_folds)
    if dataset.blend_outcomes:
        arrays |= _with_prefix("blend/out_of_fold/", dataset.blend_outcomes.to_arrays())
    arrays |= _with_prefix("lot_scores/", dataset.lot_scores)
    arrays |= _with_prefix("test_lots/", dataset.test_lots)
    arrays |= _with_prefix("blend/test_lots/", dataset.blend_test_lots)
    arrays["like_winner"] = dataset.like_winner
    arrays["leaders"] = dataset.leaders
    arrays |= _with_prefix("fold_scores/", dataset.fold_scores)
    arrays |= _with_prefix("out_of_fold/", dataset.out_of_fold.to_arrays())
    return arrays


def _fingerprint(scores: pd.DataFrame) -> str:
    """Hash the values and their order, so that line ends and added columns do not matter."""
    return fingerprint([scores[column].tolist() for column in SCORE_COLUMNS if column in scores])


def read_manifest(folder: Path) -> Manifest:
    """Read and check a run's `run.json`."""
    with _reading(folder, MANIFEST) as path:
        content = json.loads(path.read_bytes())
        version = content["format"]
        if version > FORMAT:
            raise KnnexpError(
                f"The run in {folder} has format {version}, and this knnexp reads up to format "
                f"{FORMAT}. Upgrade knnexp to open it."
            )
        manifest = Manifest.model_validate(content)
        names = [dataset.name for dataset in manifest.datasets]
        if not names or names != [chosen.dataset for chosen in manifest.recommended]:
            raise ValueError("it must recommend one setting for each dataset")
        return manifest


def read_record(folder: Path) -> RunResult:
    """Read a stored run, and check that its files belong together."""
    manifest = read_manifest(folder)
    scores = _read_scores(folder, manifest)
    with _reading(folder, ARRAYS_FILE) as path, path.open("rb") as file:
        arrays = dict(np.load(file, allow_pickle=False))
        datasets = [
            _dataset_result(
                info, manifest.recommended[number], scores, _under(f"{number}/", arrays)
            )
            for number, info in enumerate(manifest.datasets)
        ]
    with _reading(folder, MANIFEST):
        if any(dataset.chosen not in dataset.leaders for dataset in datasets):
            raise ValueError("the recommended setting is not the one that was stored")
    with _reading(folder, DIAGNOSTICS_FILE) as path:
        stored = DiagnosticsFile.model_validate_json(path.read_bytes())
        for dataset, diagnostics in zip(datasets, stored.datasets, strict=True):
            if diagnostics and diagnostics.maps:
                diagnostics.maps.grid(diagnostics.maps.ks[0])  # fails here if it cannot be unpacked
            dataset.diagnostics = diagnostics
    return RunResult(manifest, datasets, folder)


def _read_scores(folder: Path, manifest: Manifest) -> pd.DataFrame:
    """Read `scores.csv`, and check that it is unchanged since the run."""
    with _reading(folder, SCORES_FILE) as path:
        # As text first: `NA` may be a name, and pandas may lose a number's last digit.
        scores = pd.read_csv(path, dtype=str, na_filter=False).astype({"k": "int64"})
        for column in FIGURES:
            scores[column] = [float(cell or "nan") for cell in scores[column]]
        # The arrays go by the order of these rows, so a sorted copy would give wrong answers.
        if _fingerprint(scores) != manifest.scores_fingerprint:
            raise ValueError("its rows were changed, sorted or cut after the run")
        known = scores.assign(sampler=scores.get("sampler", "none"))[SCORE_COLUMNS]
        if ROWS_COLUMN in scores:
            known[ROWS_COLUMN] = scores[ROWS_COLUMN].astype("int64")
        return known


def _dataset_result(
    info: DatasetInfo, recommended: Recommendation, scores: pd.DataFrame, arrays: dict[str, Array]
) -> DatasetResult:
    """Build one dataset's results from the run's scores and that dataset's arrays."""
    is_this_dataset = scores["dataset"] == as_text(info.name)
    dataset_scores = scores[is_this_dataset].assign(dataset=info.name)
    if len(dataset_scores) != len(arrays["like_winner"]) * len(info.scores):
        raise ValueError(f"it does not belong with {SCORES_FILE}")
    blend = _under("blend/out_of_fold/", arrays)
    return DatasetResult(
        info=info,
        recommended=recommended,
        scores=dataset_scores.reset_index(drop=True),
        fold_scores=_under("fold_scores/", arrays),
        like_winner=arrays["like_winner"],
        leaders=arrays["leaders"],
        out_of_fold=OutOfFold.from_arrays(_under("out_of_fold/", arrays)),
        blend_folds=_under("blend/fold_scores/", arrays),
        blend_outcomes=OutOfFold.from_arrays(blend) if recommended.blend else None,
        lot_scores=_under("lot_scores/", arrays),
        test_lots=_under("test_lots/", arrays),
        blend_test_lots=_under("blend/test_lots/", arrays),
        fold_of_row=arrays.get("fold_of_row"),
    )


def _with_prefix(prefix: str, arrays: dict[str, Array]) -> dict[str, Array]:
    return {prefix + key: array for key, array in arrays.items()}


def _under(prefix: str, arrays: dict[str, Array]) -> dict[str, Array]:
    """Select the arrays whose keys have this prefix, and remove it."""
    return {
        key.removeprefix(prefix): array for key, array in arrays.items() if key.startswith(prefix)
    }


@contextmanager
def _reading(folder: Path, name: str) -> Iterator[Path]:
    """Yield the path of a run's file, and turn any failure to read it into a message naming it."""
    try:
        yield folder / name
    except KnnexpError:
        raise
    except DAMAGED_FILE_ERRORS as error:
        raise KnnexpError(
            f"The run in {folder} is damaged: cannot read {name} ({_reason(error)}). "
            "Restore the file from a copy, or run the experiment again."
        ) from error


def _reason(error: Exception) -> str:
    """Say in a few words why a file could not be read."""
    if isinstance(error, ValidationError):
        problem = error.errors()[0]
        location = ".".join(map(str, problem["loc"]))
        return f"{location}: {problem['msg']}".removeprefix(": ")
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    if isinstance(error, KeyError):
        return f"it lacks {error}"
    return str(error).split(". ")[0].rstrip(".\n")


def prediction_frames(
    held_out: dict[str, HeldOutRows], labels: Sequence[Any] = ()
) -> Iterator[pd.DataFrame]:
    """Yield the held-out rows of all the named datasets in blocks, with the same columns."""
    streams = [(name, rows.frames(labels)) for name, rows in held_out.items()]
    first_frames = [next(frames) for _, frames in streams]
    columns = list(dict.fromkeys(name for first in first_frames for name in first.columns))
    columns.sort(key=lambda name: name == "line")  # `line` goes last
    for (name, frames), first in zip(streams, first_frames, strict=True):
        for frame in chain([first], frames):
            yield frame.reindex(columns=["dataset", *columns]).assign(dataset=name)


def read_predictions(result: RunResult) -> pd.DataFrame:
    """Read a run's held-out predictions from its `predictions.csv`."""
    if not (result.folder and (result.folder / PREDICTIONS_FILE).exists()):
        raise KnnexpError(f"The run has no {PREDICTIONS_FILE}. Run it again, with its report.")
    with _reading(result.folder, PREDICTIONS_FILE) as path:
        classes = [label for dataset in result.datasets for label in dataset.info.table.classes]
        text_columns = ["dataset"]
        if not all(PLAIN_INTEGER.fullmatch(label) for label in classes):
            text_columns += ["actual", "prediction"]
        # Only an empty cell is a missing value, because `NA` may be a class.
        return pd.read_csv(
            path, dtype=dict.fromkeys(text_columns, str), keep_default_na=False, na_values=[""]
        )
