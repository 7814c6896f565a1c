"""Times one sweep on one single-thread Dask worker, and then on two.

python benchmarks/workers.py [--rows 170000]

The sweep is a single search, of one split, so only its blocks of queries can be shared out.
"""

import argparse
import time

import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import knnexp

COLUMNS = 64
WARM_UP_ROWS = 8000
TARGET_RATIO, TARGET_SECONDS = 1.7, 60
CONFIG = {
    "dataset": {"target": "label"},
    "k": "1..30",
    "metrics": ["braycurtis"],
    "scalers": ["standard"],
    "votes": ["majority", "distance"],
    "validation": {"method": "holdout", "fraction": 0.5},
}


def make_table(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(rows, COLUMNS))).add_prefix("x")
    return table.assign(label=np.where(table["x0"] + rng.normal(size=rows) > 0, "yes", "no"))


def measure(table: pd.DataFrame, workers: int) -> tuple[float, pd.DataFrame]:
    """The whole of `knnexp.run`, on workers that have loaded their compiled code."""
    cluster = LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address="127.0.0.1:0",
    )
    with cluster, Client(cluster) as client:
        warm_up = CONFIG | {"validation": {"method": "kfold", "folds": 4}, "train_rows": 0}
        knnexp.run(warm_up, data=table[:WARM_UP_ROWS], client=client)
        start = time.perf_counter()
        scores = knnexp.run(CONFIG, data=table, client=client).scores
        seconds = time.perf_counter() - start
    print(f"{workers} × 1 thread: {seconds:6.1f} s")
    return seconds, scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=170_000)
    table = make_table(parser.parse_args().rows)
    (one, expected), (two, scores) = measure(table, 1), measure(table, 2)
    pd.testing.assert_frame_equal(scores, expected, check_exact=True)
    print(f"The scores are equal. Two workers reach {one / two:.2f}× one.")
    print(f"That should be at least {TARGET_RATIO}×, where one takes {TARGET_SECONDS} s or more.")


if __name__ == "__main__":
    main()
