"""What a scaler must do. The fitted path itself refuses a wrong shape or a value not finite."""

import numpy as np

from knnexp.engine.arrays import Floats
from knnexp.engine.row_text import shown
from knnexp.model.preprocess import Preprocessor
from knnexp.plugin.choice import Choice
from knnexp.plugin.components import Scaler, Training
from knnexp.testing.samples import agree, require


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
            lambda i: f"{shown(rows[i])} becomes {shown(scaled[i])}, but {shown(other[i])} {when}",
        )

    compare("not repeatable", list(second.apply(rows)), "in a second fit")
    compare("`transform` looks at other rows", [first.apply(row[None])[0] for row in rows], "alone")
