"""What is known about a table before it is opened."""

from collections.abc import Sequence
from dataclasses import dataclass

from knnexp.data.options import TableOptions


@dataclass(frozen=True)
class Request:
    options: TableOptions
    wanted: Sequence[str] = ()  # names that its header should hold
    follows: Sequence[str] = ()  # for a test table or rows to predict: the training file's columns
    to_predict: bool = False  # every row is owed an answer, so a blank one keeps its place
    legacy: bool = False  # it belongs to a run stored under the first rules, and is read by them
