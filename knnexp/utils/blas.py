"""BLAS rounds differently with each number of threads, so fits run it on one."""

import sys
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController


def one_blas_thread() -> AbstractContextManager[Any]:
    limit: AbstractContextManager[Any] = _controller(len(sys.modules)).limit(limits=1)
    return limit


@lru_cache(maxsize=1)
def _controller(_modules: int) -> Any:
    """Finding the libraries takes milliseconds, and only an import can bring a new one."""
    return ThreadpoolController()
