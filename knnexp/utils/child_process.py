"""Running one of our modules as a program, beside this process."""

import os
import subprocess
import sys
from typing import Any


def start_module(module: str, threads: int, **streams: Any) -> "subprocess.Popen[bytes]":
    """It imports what this process would, and nothing from the working folder."""
    limits = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], str(threads))
    environment = os.environ | limits | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    return subprocess.Popen([sys.executable, "-P", "-m", module], env=environment, **streams)
