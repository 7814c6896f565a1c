import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def noisy():
    """A curved signal in two of four columns. With `classes`, the higher values are 'yes'."""

    def make(rows, classes=True, seed=0, cut=0.0):
        random = np.random.default_rng(seed)
        frame = pd.DataFrame(random.normal(size=(rows, 4)), columns=[*"abcd"])
        value = frame.a + np.sin(2 * frame.b) + random.normal(0, 0.7, rows)
        return frame.assign(y=np.where(value > cut, "yes", "no") if classes else value)

    return make
