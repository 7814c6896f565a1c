"""Running one of our modules as a program, beside this process."""

import os
import subprocess
import sys
from typing import Any


def start_module(module: str, threads: int, **streams: Any) -> "subprocess.Popen[bytes]":
    """Start `python -m module`, with at most `threads` threads for BLAS and OpenMP.

    The child imports what this process would, and nothing from the working folder.
    """
    import_paths = [path for path in sys.path if path]
    environment = os.environ | {
        "OMP_NUM_THREADS": str(threads),
        "OPENBLAS_NUM_THREADS": str(threads),
        "PYTHONPATH": os.pathsep.join(import_paths),
    }
    return subprocess.Popen([sys.executable, "-P", "-m", module], env=environment, **streams)
