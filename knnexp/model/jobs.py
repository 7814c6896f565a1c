"""How many threads a caller asks for."""

from numbers import Integral

from knnexp.engine.threads import usable_cores
from knnexp.messages import KnnexpError


def threads_for(jobs: object) -> int:
    """As in scikit-learn, -1 is every core and -2 all but one. So is None every core."""
    if jobs is not None and not (isinstance(jobs, Integral) and jobs != 0):
        raise KnnexpError(f"jobs (--jobs) must be 1 or more, or -1 for every core, not {jobs!r}.")
    count = -1 if jobs is None else int(jobs)
    return count if count > 0 else max(usable_cores() + 1 + count, 1)
