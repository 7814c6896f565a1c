"""Reports a plugin's exception with its author's frames, and none of knnexp's."""

import importlib
import traceback
from pathlib import Path

import pluggy

from knnexp.messages import KnnexpError

_LOADER_FOLDERS = (Path(str(pluggy.__file__)).parent, Path(str(importlib.__file__)).parent)


class Declined(KnnexpError):
    """A plugin raised `KnnexpError` itself: it is not broken, but does not take this input."""


def plugin_error(heading: str, error: BaseException) -> KnnexpError:
    """Make the error to raise in place of one that came out of a plugin's code."""
    lines = traceback.format_list(_author_frames(error))
    if isinstance(error, KnnexpError):
        lines.append(str(error))
    else:
        lines += traceback.format_exception_only(error)
    details = "".join(lines).rstrip()
    return KnnexpError(f"{heading}:\n{details}")


def _author_frames(error: BaseException) -> list[traceback.FrameSummary]:
    """Pick the frames in the folder where the call first left knnexp."""
    all_frames = traceback.extract_tb(error.__traceback__)
    frames = [frame for frame in all_frames if not _is_caller_frame(frame)]
    if not frames:
        return []
    author_folder = Path(frames[0].filename).parent
    return [frame for frame in frames if Path(frame.filename).parent == author_folder]


def _is_caller_frame(frame: traceback.FrameSummary) -> bool:
    """Tell whether a frame belongs to the code that loads and calls plugins."""
    file = Path(frame.filename)
    if file.parent == Path(__file__).parent:  # the built-ins, a folder below, count as plugins
        return True
    if frame.filename.startswith("<frozen"):
        return True
    return any(file.is_relative_to(folder) for folder in _LOADER_FOLDERS)
