"""Short hashes of code and data. Stored runs hold them, so their values must never change."""

import hashlib
import json
from typing import Any


def digest(*parts: object) -> str:
    """Of the parts' text."""
    return _short_hash(repr(parts).encode())


def fingerprint(description: object, *arrays: Any) -> str:
    """Of some JSON data and the bytes of some arrays."""
    contiguous = (array if array.flags.c_contiguous else array.copy() for array in arrays)
    return _short_hash(json.dumps(description).encode(), *(array.data for array in contiguous))


def _short_hash(*chunks: Any) -> str:
    total = hashlib.sha256()
    for chunk in chunks:
        total.update(chunk)
    return total.hexdigest()[:16]
