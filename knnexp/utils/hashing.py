"""Short hashes of code and data. Stored runs hold them, so their values must never change."""

import hashlib
import json
from typing import Any


def digest(*parts: object) -> str:
    """Hash the `repr` of the parts."""
    return _short_hash(repr(parts).encode())


def fingerprint(description: object, *arrays: Any) -> str:
    """Hash some JSON data together with the bytes of some arrays."""
    chunks = [json.dumps(description).encode()]
    for array in arrays:
        contiguous = array if array.flags.c_contiguous else array.copy()
        chunks.append(contiguous.data)
    return _short_hash(*chunks)


def _short_hash(*chunks: Any) -> str:
    hasher = hashlib.sha256()
    for chunk in chunks:
        hasher.update(chunk)
    return hasher.hexdigest()[:16]
