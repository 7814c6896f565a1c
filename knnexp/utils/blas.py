"""BLAS rounds differently with each number of threads, so fits run it on one."""

import sys
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController


def one_blas_thread() -> AbstractContextManager[Any]:
    """Limit BLAS and OpenMP to one thread inside a `with` block."""
    controller = _controller(len(sys.modules))
    limit: AbstractContextManager[Any] = controller.limit(limits=1)
    return limit


@lru_cache(maxsize=1)
def _controller(_module_count: int) -> Any:
    """Find the loaded libraries that have thread pools.

    That takes milliseconds, and only an import can bring a new one. So the answer is cached until
    the number of imported modules changes.
    """
    return ThreadpoolController()
