"""Tables from Stata and SPSS, whose columns are numbers that may have labels."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from knnexp.data.column_names import name_key
from knnexp.data.read.cells import Cells
from knnexp.data.read.frames import read_frame
from knnexp.data.read.request import Request
from knnexp.messages import KnnexpError

MAX_UNLABELLED_CATEGORIES = 20  # SPSS calls a column nominal unless it is told otherwise


class Declaration(NamedTuple):
    """What a file says of one column."""

    labels: Mapping[Any, str]  # by value
    measure: str = "unknown"  # or nominal, ordinal or scale
    missing: tuple[Any, ...] = ()  # the values that stand for a missing one


def read_stata(path: Path, request: Request) -> Cells:
    """Read a Stata file."""
    labelled = pd.read_stata(path, order_categoricals=False)
    if not request.file_rules.follows_declarations:
        return read_frame(labelled, request, path.name)
    frame = pd.read_stata(path, convert_categoricals=False)
    declarations = {}
    for name in labelled.select_dtypes("category"):
        pairs = zip(frame[name], labelled[name], strict=True)
        labels = {value: label for value, label in pairs if isinstance(label, str)}
        declarations[str(name)] = Declaration(labels)
    return _as_declared(path.name, frame, declarations, request)


def read_spss(path: Path, request: Request) -> Cells:
    """Read an SPSS file, which needs the `spss` extra."""
    try:
        import pyreadstat
    except ImportError:
        raise KnnexpError(f'To read {path.name}, run: pip install "knnexp[spss]"') from None
    if not request.file_rules.follows_declarations:
        return read_frame(pd.read_spss(path), request, path.name)
    frame, metadata = pyreadstat.read_sav(str(path), user_missing=True)
    declarations = {}
    for name in {*metadata.variable_value_labels, *metadata.missing_ranges}:
        values = frame[name].dropna().unique().tolist()
        ranges = metadata.missing_ranges.get(name, [])
        missing = [v for v in values if any(ends["lo"] <= v <= ends["hi"] for ends in ranges)]
        declarations[name] = Declaration(
            labels=metadata.variable_value_labels.get(name, {}),
            measure=metadata.variable_measure.get(name, "unknown"),
            missing=tuple(missing),
        )
    return _as_declared(path.name, frame, declarations, request)


def _as_declared(
    source: str, frame: pd.DataFrame, declarations: dict[str, Declaration], request: Request
) -> Cells:
    """Turn each labelled column into categories or numbers, as its declaration shows it to be."""
    target = name_key(request.options.target or "")
    missing_codes = {}
    for name, declaration in declarations.items():
        answers = frame[name].mask(frame[name].isin(declaration.missing))
        is_target = name_key(name) == target
        is_wanted_as_number = is_target and request.options.task == "regression"
        if _is_categorical(name, answers, declaration, request) and not is_wanted_as_number:
            frame[name] = _categories(answers, declaration)
        elif is_target:
            frame[name] = answers
        else:
            codes = {*declaration.missing, *_labelled_outliers(answers, declaration)}
            missing_codes[name] = [f"{code:.15g}" for code in sorted(codes)]
    cells = read_frame(frame, request, source)
    cells.missing_codes = missing_codes
    return cells


def _is_categorical(
    name: str, answers: pd.Series, declaration: Declaration, request: Request
) -> bool:
    """Tell whether a column is categories: as in training, or else as its labels show."""
    if answers.dtype.kind not in "fiu":
        return True
    schema = request.schema
    if schema and name_key(name) == name_key(schema.target):
        return bool(schema.classes)
    for column in schema.features if schema else []:
        if name_key(column.name) == name_key(name):
            return column.kind != "number"
    values = set(answers.dropna())
    n_labelled = len(values & declaration.labels.keys())
    if n_labelled == len(values):
        return True
    is_few = len(values) <= MAX_UNLABELLED_CATEGORIES
    return declaration.measure == "nominal" and is_few and 2 * n_labelled > len(values)


def _categories(answers: pd.Series, declaration: Declaration) -> pd.Series:
    """Spell values by their labels. An ordinal or a scale column keeps the order of its values."""
    values = {*answers.dropna(), *declaration.labels} - set(declaration.missing)
    spellings = {
        value: declaration.labels.get(value, str(value).removesuffix(".0"))
        for value in sorted(values)
    }
    is_ordered = declaration.measure in ("ordinal", "scale")
    categories = list(dict.fromkeys(spellings.values()))
    return answers.map(spellings).astype(pd.CategoricalDtype(categories, is_ordered))


def _labelled_outliers(answers: pd.Series, declaration: Declaration) -> list[float]:
    """Find the labelled values that lie apart from the amounts, as 99 "refused" does.

    The labelled ends of a scale from 1 to 7 lie next to the others, and stay numbers.
    """
    is_labelled = answers.isin(declaration.labels)
    amounts = np.unique(answers[~is_labelled].dropna())
    if not len(amounts):
        return []
    widest_step = np.diff(amounts).max(initial=1)
    lowest = amounts[0] - widest_step
    highest = amounts[-1] + widest_step
    labelled = answers[is_labelled].unique().tolist()
    return [
        value for value in labelled if not lowest <= value <= highest or value < 0 <= amounts[0]
    ]
