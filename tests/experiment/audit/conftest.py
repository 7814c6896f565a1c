import warnings

import pytest

import knnexp

PLAIN = {"metrics": "euclidean", "scalers": "standard", "votes": "majority", "k": [1, 3, 15]}


@pytest.fixture
def audited():
    """A small sweep whose `validation` and columns are left to the checks."""

    def run(frame, test=None, dataset=None, **keys):
        config = {"dataset": {"target": "y", **(dataset or {})}, **PLAIN, **keys}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", knnexp.KnnexpWarning)
            result = knnexp.run(config, data=frame, test=test, jobs=1)._result
        found = result.datasets[0]
        found.columns = [column.name for column in found.info.table.features]
        found.fixes = [notice.fix for notice in found.info.notices if notice.warning]
        found.run = result
        return found

    return run
