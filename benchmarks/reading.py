"""Times `load_table` against `pandas.read_csv` on clean files, side by side.

python benchmarks/reading.py [--rows 1000000]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from knnexp.data.options import TableOptions
from knnexp.data.read.loading import load_table

TARGET_RATIO = 2


def make_frames(rows: int) -> dict[str, pd.DataFrame]:
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.normal(size=(rows, 8))).add_prefix("x")
    words = {f"x{i}": rng.choice(["north", "south", "east", "west"], rows) for i in range(3)}
    frames = {
        "17 digits": numbers,
        "4 decimals": numbers.round(4),
        "integers": (100 * numbers).astype(int),
        "text and gaps": numbers.round(4).mask(numbers > 2).assign(**words),
        "wide": pd.DataFrame(rng.normal(size=(rows // 500, 5000)).round(4)).add_prefix("x"),
        "genes": pd.DataFrame(rng.gamma(1, size=(30, 60_000)).round(4)).add_prefix("x"),
    }
    return {name: f.assign(label=rng.choice(["cat", "dog"], len(f))) for name, f in frames.items()}


def seconds(function: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def measure(name: str, frame: pd.DataFrame, path: Path, turns: int) -> None:
    pyarrow.csv.write_csv(
        pa.Table.from_pandas(frame), path, pyarrow.csv.WriteOptions(quoting_style="none")
    )
    options = TableOptions(target="label")
    times = [(seconds(pd.read_csv, path), seconds(load_table, path, options)) for _ in range(turns)]
    theirs, ours = np.min(times, axis=0)
    table = load_table(path, options)
    numeric = ~table.schema.categorical
    written = frame.drop(columns="label").loc[:, numeric].to_numpy(float)
    np.testing.assert_array_equal(table.features[:, numeric], written)
    shape = f"{len(table):,} × {len(numeric):,}"
    print(f"{name:14} {shape:>14} {theirs:8.2f} s {ours:8.2f} s {ours / theirs:6.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--turns", type=int, default=3, help="the best of so many counts")
    arguments = parser.parse_args()
    print(f"{'':14} {'':14} {'read_csv':>10} {'load_table':>10} {'ratio':>6}")
    with tempfile.TemporaryDirectory() as folder:
        for name, frame in make_frames(arguments.rows).items():
            measure(name, frame, Path(folder) / "table.csv", arguments.turns)
    print(f"Every number read equals the one written. The ratio should be at most {TARGET_RATIO}.")


if __name__ == "__main__":
    main()
