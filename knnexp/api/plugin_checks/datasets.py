"""Checks a dataset."""

import pandas as pd
from pydantic import ValidationError

from knnexp.api.plugin_checks.rules import BrokenRule, require
from knnexp.data.options import TableOptions
from knnexp.data.read.loading import load_table
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Dataset


def check_dataset(dataset: Choice[Dataset], seed: int) -> None:
    """Check that a dataset loads the same DataFrame twice, and that its `keys` fit that frame."""
    frame = dataset.call(dataset.component.load, seed=seed)
    second_frame = dataset.call(dataset.component.load, seed=seed)
    require(
        "not a table",
        isinstance(frame, pd.DataFrame),
        lambda: f"`load` returns {type(frame).__name__}, not a pandas DataFrame",
    )
    require(
        "not repeatable", frame.equals(second_frame), lambda: "two loads differ. Ask for `seed`"
    )
    try:
        options = TableOptions.model_validate(dict(dataset.component.keys))
    except ValidationError as error:
        first_error = error.errors()[0]
        key = ".".join(map(str, first_error["loc"]))
        raise BrokenRule(f"wrong `keys`: {key}: {first_error['msg']}") from None
    if options.target is not None:
        load_table(frame, options)
