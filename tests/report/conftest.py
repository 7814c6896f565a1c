"""Real runs, each made once, for the tests of what is drawn from them."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

import knnexp
from tests.report.records import AWKWARD, PLAIN


@pytest.fixture(scope="session")
def foods(repository):
    return knnexp.run(repository / "configs" / "foods.yaml", report=True)._result


@pytest.fixture(scope="session")
def swept():
    """The foods with a choice of scaler, vote and score."""
    grid = {"scalers": ["none", "standard"], "votes": ["majority", "distance"], "k": "1..14"}
    config = {"name": "swept", "dataset": "foods", "validation": "loo", **PLAIN, **grid}
    return knnexp.run(config | {"scores": ["accuracy", "brier"]}, report=True)._result


@pytest.fixture(scope="session")
def regression():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(120, 3)), columns=list("abc"))
    frame["price"] = 1000 * frame["a"] + random.normal(0, 500, 120)
    config = {"dataset": {"target": "price"}, "k": [1, 2, 5, 10, 40, 90], **PLAIN}
    return knnexp.run(config, data=frame, report=True)._result


@pytest.fixture(scope="session")
def awkward():
    """Awkward text as the run's name, and as the names of its columns, rows and classes."""
    random = np.random.default_rng(0)
    labels = [*AWKWARD, "+", "-1"] * 3
    frame = pd.DataFrame(random.normal(size=(len(labels), 2)), columns=["$a$", "<i>y</i>"])
    frame["[red]"] = labels
    frame["_id"] = [f"{label}{number}" for number, label in enumerate(labels)]
    config = {
        "name": "</script><b>$a$ [red]",
        "dataset": {"target": "[red]", "id": "_id"},
        "k": "1..8",
        "validation": "loo",
        "predict": [{"_id": "<b>x</b>", "$a$": 0, "<i>y</i>": 0}],
    }
    return knnexp.run(config | PLAIN, data=frame, report=True)._result


@pytest.fixture
def legible():
    """Draws a figure, checks that no text is cut off or covered, and returns the texts."""

    def check(figure):
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
        texts = [text for text in figure.findobj(Text) if text.get_visible() and text.get_text()]
        boxes = [(text.get_text(), text.get_window_extent().padded(-1)) for text in texts]
        for text, box in boxes:
            assert all(figure.bbox.contains(*corner) for corner in box.corners()), text
        for (a, first), (b, second) in combinations(boxes, 2):
            assert not first.overlaps(second), (a, b)
        return [text for text, _ in boxes]

    return check
