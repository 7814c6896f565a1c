"""A plugin's exception as its author needs to see it: their own frames, and none of ours."""

import importlib
import traceback
from pathlib import Path

import pluggy

from knnexp.messages import KnnexpError

_CALLERS = tuple(Path(str(file)).parent for file in (pluggy.__file__, importlib.__file__))


class Declined(KnnexpError):
    """A plugin raised `KnnexpError` itself: it is not broken, but does not take this input."""


def plugin_error(heading: str, error: BaseException) -> KnnexpError:
    """The error to raise in place of one that came out of a plugin's code."""
    lines = traceback.format_list(_author_frames(error))
    if isinstance(error, KnnexpError):
        lines.append(str(error))
    else:
        lines += traceback.format_exception_only(error)
    return KnnexpError(f"{heading}:\n{''.join(lines).rstrip()}")


def _author_frames(error: BaseException) -> list[traceback.FrameSummary]:
    """The frames in the folder where the call first left knnexp."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not _calls(frame)]
    folders = [Path(frame.filename).parent for frame in frames]
    return [frame for frame, folder in zip(frames, folders, strict=True) if folder == folders[0]]


def _calls(frame: traceback.FrameSummary) -> bool:
    file = Path(frame.filename)
    is_ours = file.parent == Path(__file__).parent  # but not the built-ins in the folder below
    return (
        is_ours or frame.filename.startswith("<frozen") or any(map(file.is_relative_to, _CALLERS))
    )
