"""Times this checkout against an earlier one, each in processes of its own, turn and turn about."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import tables
from timing import once

HERE = Path(__file__).resolve().parent
TURNS = 3

# Kind, rows, columns, queries, k.
SHAPES = [
    ("gaussian", 40_000, 20, 2_000, 30),
    ("clustered", 100_000, 40, 1_000, 10),
    ("uniform", 200_000, 4, 2_000, 10),
]
METRICS = ["manhattan", "canberra", "hassanat", "plugin", "hamming"]
DEFAULT_RUNS = [
    ("foods.csv", "--target", "tipo"),
    ("penguins.csv", "--target", "species"),
    ("winequality-red.csv", "--target", "quality"),
    ("letter.csv", "--target", "lettr"),
    ("adult.data", "--target", "column15", "--set", "dataset.header=false"),
]

SEARCH = """
import dataclasses, sys
import knnexp, tables
from timing import best

def soft_gap(a, b):
    return abs(a - b) / (1 + abs(a) + abs(b))

kind, metric, (rows, columns, queries, k) = *sys.argv[1:3], map(int, sys.argv[3:])
if metric == "plugin":
    known = {field.name for field in dataclasses.fields(knnexp.Metric)}
    metric = knnexp.Metric("own", per_feature=soft_gap, **dict.fromkeys(known & {"monotone"}, True))
table = tables.made(kind, rows + queries, columns, 1)
seconds, (distances, _) = best(lambda: knnexp.nearest(table[:rows], table[rows:], k, metric))
print(seconds, distances.sum())
"""


class Checkout:
    def __init__(self, path: Path, folder: Path) -> None:
        self.path, self.folder = path.resolve(), Path(tempfile.mkdtemp(dir=folder))
        self.empty_cache()

    def empty_cache(self) -> None:
        self.cache = tempfile.mkdtemp(dir=self.folder)

    def python(self, *arguments: object) -> str:
        paths = os.pathsep.join([str(self.path), str(HERE)])
        settings = os.environ | {"PYTHONPATH": paths, "NUMBA_CACHE_DIR": self.cache}
        options = {"cwd": self.folder, "env": settings, "capture_output": True, "text": True}
        return subprocess.run([sys.executable, *map(str, arguments)], check=True, **options).stdout

    def run(self, *arguments: object) -> float:
        out = Path(tempfile.mkdtemp(dir=self.folder), "run")
        return once(partial(self.python, "-m", "knnexp", "run", *arguments, "--out", out))[0]


def show(name: str, before: float, now: float, more: str = "") -> None:
    print(f"{name:56} {before:8.3f} {now:8.3f} {before / now:7.1f}× {more}", flush=True)


def metrics(both: list[Checkout]) -> None:
    for kind, rows, columns, queries, k in SHAPES:
        for metric in METRICS:
            said = [
                own.python("-c", SEARCH, kind, metric, rows, columns, queries, k) for own in both
            ]
            (before, expected), (now, total) = (map(float, line.split()) for line in said)
            assert abs(total - expected) <= 1e-9 * expected, metric
            if metric == "manhattan":
                manhattan = now
            name = f"{kind} {rows:,} × {columns}, {queries:,}, {k}, {metric}"
            show(name, before, now, f"{now / manhattan:5.1f}× our manhattan")


def ratings(both: list[Checkout], folder: Path) -> None:
    for turn, rows in enumerate((10_000, 10_000, 100_000)):
        tables.ratings(rows).to_csv(path := folder / "ratings.csv", index=False)
        before, now = (own.run(path, "--target", "label") for own in both)
        if turn:  # the first compiles
            show(f"a default run on {rows:,} ratings", before, now)


def first_minute(both: list[Checkout], penguins: Path) -> None:
    def foods_and_penguins(own: Checkout, cold: bool) -> float:
        if cold:
            own.empty_cache()
        return own.run(own.path / "configs/foods.yaml") + own.run(penguins, "--target", "species")

    for name, cold in (("from an empty cache", True), ("later on", False)):
        times = [[foods_and_penguins(own, cold) for own in both] for _ in range(TURNS)]
        show(f"the foods, then penguins, {name}", *map(min, zip(*times, strict=True)))


def default_runs(both: list[Checkout], folder: Path) -> None:
    for file, *options in DEFAULT_RUNS:
        times = [[own.run(folder / file, *options) for own in both] for _ in range(TURNS)]
        show(f"a default run on {file}", *map(min, zip(*times, strict=True)))


def main() -> None:
    parser = tables.parser(__doc__)
    parser.add_argument("release", type=Path, help="a checkout of the commit to compare with")
    options = parser.parse_args()
    print(f"{'':56} {'release':>8} {'now':>8} {'gain':>8}")
    with tempfile.TemporaryDirectory() as name:
        both = [Checkout(path, Path(name)) for path in (options.release, HERE.parent)]
        if options.only in "first minute":
            first_minute(both, (options.tables / "penguins.csv").resolve())
        if options.only in "default runs":
            default_runs(both, options.tables.resolve())
        if options.only in "metrics":
            metrics(both)
        if options.only in "ratings":
            ratings(both, Path(name))


if __name__ == "__main__":
    main()
