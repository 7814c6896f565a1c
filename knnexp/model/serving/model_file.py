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

MANIFEST = "model.json"
CHECKSUM = "checksum"
MAX_UNPACKED_RATIO = 20  # of the members' total size to the file's, against a zip bomb


def is_model_file(path: Path) -> bool:
    """Say whether a path is meant as a model file, and not as a run's folder or its run.json.

    The content is not looked at, so that a damaged model file is reported as one.
    """
    return path.is_file() and path.name != "run.json"


def has_model_checksum(path: Path) -> bool:
    """Say whether an existing file looks like one that `write_model` wrote."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return CHECKSUM in archive.namelist()


def write_model(plain: Plain, path: Path) -> None:
    """Write a model file. Nothing is compressed, so it is as large as what it unpacks to."""
    arrays: list[Any] = []
    manifest = {"format": FORMAT, "model": _encode(plain, arrays)}
    with atomic_write(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(MANIFEST, json.dumps(manifest))
        archive.writestr(CHECKSUM, fingerprint(manifest, *arrays))
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read_model(path: Path) -> Plain:
    """Read a model file and check it. Of a newer format, only the format's number is returned."""
    try:
        return _read_archive(path)
    except OSError:
        raise
    except Exception as error:  # damage shows as errors of many kinds
        raise KnnexpError(
            f"{path} is no model file of knnexp, or was cut or edited ({str(error).strip('.')}). "
            "Export it again with `knnexp export`."
        ) from None


def _read_archive(path: Path) -> Plain:
    with zipfile.ZipFile(path) as archive:
        unpacked_size = sum(member.file_size for member in archive.infolist())
        if unpacked_size > MAX_UNPACKED_RATIO * path.stat().st_size:
            raise ValueError("it unpacks to far more than its size")
        manifest = json.loads(archive.read(MANIFEST))
        if manifest["format"] > FORMAT:
            return {"format": manifest["format"]}
        n_arrays = len(archive.namelist()) - 2  # all but the manifest and the checksum
        arrays = [_read_array(archive, number) for number in range(n_arrays)]
        if fingerprint(manifest, *arrays).encode() != archive.read(CHECKSUM):
            raise ValueError("its content does not match its checksum")
    plain: Plain = _decode(manifest["model"], arrays)
    return plain


def _read_array(archive: zipfile.ZipFile, number: int) -> Any:
    return np.load(io.BytesIO(archive.read(f"{number}.npy")), allow_pickle=False)


def _encode(node: Any, arrays: list[Any]) -> Any:
    """Turn nested data into what JSON can hold, moving its numeric arrays to `arrays`.

    Every JSON object in the result has one key, which says what it stands for.
    """
    if isinstance(node, np.ndarray) and node.dtype == object:
        return {"texts": [node.ravel().tolist(), list(node.shape)]}
    if isinstance(node, np.ndarray):
        arrays.append(node)
        return {"array": len(arrays) - 1}
    if isinstance(node, dict):
        keys = _encode(list(node), arrays)
        values = _encode(list(node.values()), arrays)
        return {"dict": [keys, values]}
    if isinstance(node, list):
        return [_encode(child, arrays) for child in node]
    if isinstance(node, tuple):
        return {"tuple": _encode(list(node), arrays)}
    if isinstance(node, np.generic):
        node = node.item()
    if node is None or isinstance(node, str | int | float):
        return node
    return str(node)


def _decode(node: Any, arrays: list[Any]) -> Any:
    """Undo `_encode`."""
    match node:
        case {"texts": [texts, shape]}:
            return np.array(texts, dtype=object).reshape(shape)
        case {"array": number}:
            return arrays[number]
        case {"dict": keys_and_values}:
            return dict(zip(*_decode(keys_and_values, arrays), strict=True))
        case {"tuple": children}:
            return tuple(_decode(children, arrays))
        case list():
            return [_decode(child, arrays) for child in node]
    return node
