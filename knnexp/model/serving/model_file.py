"""A model as one file: a zip of JSON and NumPy arrays, with no pickle. Opening it runs no code."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from knnexp.messages import KnnexpError
from knnexp.model.serving.plain_data import FORMAT, Plain
from knnexp.utils.atomic_write import atomic_write
from knnexp.utils.hashing import fingerprint

MANIFEST, CHECKSUM = "model.json", "checksum"


def is_model_file(path: Path) -> bool:
    """By elimination, so that a damaged one is told so: a run is a folder, or its run.json."""
    return path.is_file() and path.name != "run.json"


def is_earlier_model(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return CHECKSUM in archive.namelist()


def write_model(plain: Plain, path: Path) -> None:
    """Nothing is packed, so the file is as large as what it unpacks to."""
    arrays: list[Any] = []
    tree = {"format": FORMAT, "model": _encoded(plain, arrays)}
    with atomic_write(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(MANIFEST, json.dumps(tree))
        archive.writestr(CHECKSUM, fingerprint(tree, *arrays))
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read_model(path: Path) -> Plain:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > 20 * path.stat().st_size:
                raise ValueError("it unpacks to far more than its size")
            tree = json.loads(archive.read(MANIFEST))
            if tree["format"] > FORMAT:
                return {"format": tree["format"]}
            members = (
                archive.read(f"{number}.npy") for number in range(len(archive.namelist()) - 2)
            )
            arrays = [np.load(io.BytesIO(member), allow_pickle=False) for member in members]
            if fingerprint(tree, *arrays).encode() != archive.read(CHECKSUM):
                raise ValueError("its content does not match its checksum")
        plain: Plain = _decoded(tree["model"], arrays)
    except OSError:
        raise
    except Exception as error:  # damage shows as errors of many kinds
        raise KnnexpError(
            f"{path} is no model file of knnexp, or was cut or edited ({str(error).strip('.')}). "
            "Export it again with `knnexp export`."
        ) from None
    return plain


def _encoded(value: Any, arrays: list[Any]) -> Any:
    """A JSON object always has one key, which tells what it stands for."""
    if isinstance(value, np.ndarray) and value.dtype == object:
        return {"texts": [value.ravel().tolist(), list(value.shape)]}
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, dict):
        return {"dict": [_encoded(list(part), arrays) for part in (value, value.values())]}
    if isinstance(value, list | tuple):
        items = [_encoded(item, arrays) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    value = value.item() if isinstance(value, np.generic) else value
    return value if value is None or isinstance(value, str | int | float) else str(value)


def _decoded(value: Any, arrays: list[Any]) -> Any:
    match value:
        case {"texts": [texts, shape]}:
            return np.array(texts, dtype=object).reshape(shape)
        case {"array": number}:
            return arrays[number]
        case {"dict": parts}:
            return dict(zip(*_decoded(parts, arrays), strict=True))
        case {"tuple": items}:
            return tuple(_decoded(items, arrays))
        case list():
            return [_decoded(item, arrays) for item in value]
    return value
