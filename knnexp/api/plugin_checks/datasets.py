"""What a dataset must do."""

import pandas as pd
from pydantic import ValidationError

from knnexp.api.plugin_checks.samples import Breach, require
from knnexp.data.options import TableOptions
from knnexp.data.read.loading import load_table
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Dataset


def check_dataset(dataset: Choice[Dataset], seed: int) -> None:
    frame, again = (dataset.call(dataset.component.load, seed=seed) for _ in range(2))
    require(
        "not a table",
        isinstance(frame, pd.DataFrame),
        lambda: f"`load` returns {type(frame).__name__}, not a pandas DataFrame",
    )
    require("not repeatable", frame.equals(again), lambda: "two loads differ. Ask for `seed`")
    try:
        options = TableOptions.model_validate(dict(dataset.component.keys))
    except ValidationError as error:
        first = error.errors()[0]
        raise Breach(f"wrong `keys`: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    if options.target is not None:
        load_table(frame, options)
