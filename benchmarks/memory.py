"""Sets the memory that `--dry-run` estimates beside the peak of the run, as a whole process."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import tables
import yaml
from timing import once

from knnexp.plugins.builtin.votes.by_distance import VOTES

RUN = ["-m", "knnexp", "run", "run.yaml"]
PLAIN = {"k": "1..50", "metrics": ["euclidean"], "scalers": ["standard"], "votes": ["majority"]}
MANY = {
    "k": "1..100",
    "metrics": [f"minkowski(p={1 + tenth / 10})" for tenth in range(10)],
    "scalers": ["standard", "minmax", "robust", "quantile"],
    "votes": [vote.name for vote in VOTES],
}


def embeddings() -> tuple[np.ndarray, np.ndarray]:
    rows = tables.made("embedded", 100_000, 384).astype(np.float32)
    return rows, rows[:, :10].argmax(axis=1)


# The table, the config, and how many times the config lists the table.
JOBS: dict[str, tuple[Callable[[], object], dict, int]] = {
    "1,000,000 × 8": (partial(tables.labelled, 1_000_000, 8), PLAIN, 1),
    "300,000 × 8, default": (partial(tables.labelled, 300_000, 8), {}, 1),
    "50,000 × 50, default": (partial(tables.labelled, 50_000, 50), {}, 1),
    "20,000 × 1,000": (partial(tables.labelled, 20_000, 1_000), PLAIN, 1),
    "500 × 60,000, default": (partial(tables.labelled, 500, 60_000), {}, 1),
    "50,000 × 10, 5,000 classes": (partial(tables.labelled, 50_000, 10, 5_000), PLAIN, 1),
    "10,000 × 10, 2,000 classes, default": (partial(tables.labelled, 10_000, 10, 2_000), {}, 1),
    "178 × 13, 36,000 settings": (partial(tables.labelled, 178, 13), MANY, 1),
    "1,500 × 13, 36,000 settings": (partial(tables.labelled, 1_500, 13), MANY, 1),
    "20 datasets of 20,000 × 30": (partial(tables.labelled, 20_000, 30), PLAIN, 20),
    "100,000 × 384 float32": (embeddings, PLAIN | {"scalers": "none", "metrics": "cosine"}, 1),
}


def saved(table: pd.DataFrame | tuple[np.ndarray, np.ndarray], folder: Path) -> dict[str, str]:
    if isinstance(table, pd.DataFrame):
        table.to_parquet(folder / "table.parquet")
        return {"path": "table.parquet", "target": "label"}
    np.save(folder / "rows.npy", table[0])
    np.save(folder / "labels.npy", table[1])
    return {"path": "rows.npy", "labels": "labels.npy"}


def peak(folder: str) -> tuple[float, float]:
    """Seconds and gigabytes. A child inherits its parent's peak, so a small process starts it."""
    script = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, capture_output=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    seconds, said = once(partial(python, folder, "-c", script, sys.executable, *RUN))
    return seconds, 1024 * int(said) / 1e9


def python(folder: str, *arguments: str) -> str:
    command = [sys.executable, *arguments]
    return subprocess.check_output(command, cwd=folder, text=True, stderr=subprocess.DEVNULL)


def main() -> None:
    only = tables.arguments(__doc__).only
    print(f"{'':36} {'seconds':>8} {'peak GB':>8} {'estimate':>9} {'ratio':>6}")
    for name, (make, config, copies) in JOBS.items():
        if only not in name:
            continue
        with tempfile.TemporaryDirectory() as folder:
            dataset = saved(make(), Path(folder))
            datasets = [dataset | {"name": f"table{at}"} for at in range(copies)]
            Path(folder, "run.yaml").write_text(yaml.safe_dump(config | {"datasets": datasets}))
            said = python(folder, *RUN, "--dry-run")
            estimate = float(re.findall(r"memory: ([\d.]+) GB", said)[0])
            seconds, used = peak(folder)
        print(
            f"{name:36} {seconds:8.1f} {used:8.2f} {estimate:9.1f} {estimate / used:6.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
