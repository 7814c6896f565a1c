"""What a scaler must do. The fitted path itself refuses a wrong shape or a value not finite."""

import numpy as np

from knnexp.api.plugin_checks.samples import agree, require
from knnexp.model.fitting.preprocess import Preprocessor
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Scaler, Training
from knnexp.utils.arrays import Floats
from knnexp.utils.row_text import row_text


def check_scaler(scaler: Choice[Scaler], training: Training) -> None:
    rows = training.rows
    first, second = (Preprocessor(training, scaler, keep_gaps=False, jobs=1) for _ in range(2))
    scaled = first.apply(rows)

    def compare(rule: str, other: list[Floats], when: str) -> None:
        same = [
            a.shape == b.shape and agree(a, b).all() for a, b in zip(scaled, other, strict=True)
        ]
        require(
            rule,
            np.array(same),
            lambda i: (
                f"{row_text(rows[i])} becomes {row_text(scaled[i])}, but {row_text(other[i])} {when}"
            ),
        )

    compare("not repeatable", list(second.apply(rows)), "in a second fit")
    compare("`transform` looks at other rows", [first.apply(row[None])[0] for row in rows], "alone")
