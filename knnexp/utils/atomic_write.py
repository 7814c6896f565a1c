"""Files that appear whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO


def draft_name() -> str:
    return f".draft-{uuid.uuid4().hex[:8]}"


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    """An earlier file, or a link, is replaced only once the new one is whole."""
    draft = path.with_name(draft_name())
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as stream:
            yield stream
        if path.is_file():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    except OSError as error:
        if error.filename is None or os.fspath(error.filename) == str(draft):
            error.filename, error.filename2 = str(path), None  # the user knows of no draft
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


def write_whole(path: Path, content: str | bytes) -> None:
    with atomic_write(path) as stream:
        stream.write(content.encode() if isinstance(content, str) else content)
