"""Times a default run, as a whole process, on one core and on two. Linux only.

The seconds in which a single thread works are those in which the second core idles. Their share
of the one-core run is what no number of cores can shorten.
"""

import os
import resource
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import tables
from timing import once

TURNS = 3


def run(table: Path, cores: int) -> tuple[float, float]:
    """Seconds on the clock, and seconds of work."""

    def worked() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    command = [sys.executable, "-m", "knnexp", "run", table.name, "--target", "label"]
    pin = partial(os.sched_setaffinity, 0, sorted(os.sched_getaffinity(0))[:cores])
    options = {"cwd": table.parent, "preexec_fn": pin, "capture_output": True, "check": True}
    before = worked()
    seconds, _ = once(partial(subprocess.run, command, **options))
    return seconds, worked() - before


def main() -> None:
    options = tables.arguments(__doc__)
    print(f"{'':8} {'one core':>9} {'two':>7} {'gain':>6} {'single thread':>14}")
    for load in (tables.letter, tables.adult):
        if options.only in load.__name__:
            with tempfile.TemporaryDirectory() as folder:
                load(options.tables).to_csv(table := Path(folder, "table.csv"), index=False)
                turns = [(run(table, 1), run(table, 2)) for _ in range(TURNS)]
            (one, _), (two, work) = map(min, zip(*turns, strict=True))
            share = (2 * two - work) / one
            print(f"{load.__name__:8} {one:9.2f} {two:7.2f} {one / two:5.2f}× {share:14.0%}")


if __name__ == "__main__":
    main()
