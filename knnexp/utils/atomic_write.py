"""Files that appear whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO


def draft_name() -> str:
    """Make a unique hidden name for a file or folder that is still being written."""
    return f".draft-{uuid.uuid4().hex[:8]}"


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    """Open a temporary file that takes the place of `path` once it is completely written."""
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
            # Name the file that the user asked for, since the draft means nothing to them.
            error.filename = str(path)
            error.filename2 = None
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


def write_whole(path: Path, content: str | bytes) -> None:
    """Write text (as UTF-8) or bytes to a file, which appears whole or not at all."""
    with atomic_write(path) as stream:
        stream.write(content.encode() if isinstance(content, str) else content)
