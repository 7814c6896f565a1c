"""Checks a scaler."""

import numpy as np

from knnexp.api.plugin_checks.rules import agree, require
from knnexp.model.fitting.preprocess import Preprocessor
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Scaler, Training
from knnexp.utils.arrays import Floats
from knnexp.utils.row_text import row_text


def check_scaler(scaler: Choice[Scaler], training: Training) -> None:
    """Check that a scaler is repeatable, and transforms each row without regard to the others.

    Fitting itself refuses an output that has the wrong shape or is not finite.
    """
    rows = training.rows
    first_fit = Preprocessor(training, scaler, keep_gaps=False, jobs=1)
    second_fit = Preprocessor(training, scaler, keep_gaps=False, jobs=1)
    scaled = first_fit.apply(rows)

    def require_same(rule: str, other_rows: list[Floats], circumstance: str) -> None:
        def example(i: int) -> str:
            return (
                f"{row_text(rows[i])} becomes {row_text(scaled[i])}, "
                f"but {row_text(other_rows[i])} {circumstance}"
            )

        is_same = [_rows_agree(row, other) for row, other in zip(scaled, other_rows, strict=True)]
        require(rule, np.array(is_same), example)

    require_same("not repeatable", list(second_fit.apply(rows)), "in a second fit")
    one_by_one = [first_fit.apply(row[None])[0] for row in rows]
    require_same("`transform` looks at other rows", one_by_one, "alone")


def _rows_agree(first: Floats, second: Floats) -> bool:
    return first.shape == second.shape and bool(agree(first, second).all())
