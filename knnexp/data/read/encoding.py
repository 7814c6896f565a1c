"""A file's bytes as UTF-8 text."""

import re

import charset_normalizer
import numpy as np
import pyarrow as pa

from knnexp.data.read.cells import Arrow
from knnexp.messages import KnnexpError

UTF_8, WINDOWS = "utf_8", "cp1252"
ENCODINGS = [UTF_8, "utf_16", WINDOWS]  # in order of trust: almost any bytes are valid cp1252
BLOCK_BYTES = 1 << 16
WHOLE_CHARACTERS = re.compile(rb"(?:..)*[\0-\x7f]{2}", re.S)  # in each of the encodings


def find_encoding(data: Arrow) -> str:
    readings = charset_normalizer.from_bytes(
        _sample(data), cp_isolation=ENCODINGS, threshold=np.inf
    )
    return min((reading.encoding for reading in readings), key=ENCODINGS.index, default=UTF_8)


def as_utf8(source: str, data: Arrow, encoding: str) -> Arrow:
    """From one Arrow buffer to another. A large file in UTF-8 is checked where it lies."""
    try:
        if encoding != UTF_8:
            return pa.py_buffer(str(data, encoding).encode())
        ends = pa.py_buffer(np.array([0, len(data)], dtype=np.int64))
        if len(data):  # an empty file's buffer has no address
            pa.Array.from_buffers(pa.large_string(), 1, [None, ends, data]).validate(full=True)
    except (UnicodeError, pa.ArrowInvalid):
        raise KnnexpError(
            f"{source} is not all {encoding} text. Save it as UTF-8, or set a table's `encoding`."
        ) from None
    return data


def _sample(data: Arrow) -> bytes:
    """The bytes around the first that is not ASCII, such as a BOM. Earlier ones tell nothing."""
    octets = np.frombuffer(data, np.uint8)
    blocks = range(0, len(octets), BLOCK_BYTES)
    start = next((at for at in blocks if octets[at : at + BLOCK_BYTES].max() > 0x7F), 0)
    part = octets[start : start + 2 * BLOCK_BYTES].tobytes()
    whole = WHOLE_CHARACTERS.match(part)
    return whole[0] if whole and start + len(part) < len(octets) else part
