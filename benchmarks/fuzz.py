"""Generated metrics, compiled and in plain Python. Run it from the root of the repository.

python -m benchmarks.fuzz [--first 0] [--count 10000]
"""

import argparse
import os
import tempfile


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=10_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        os.environ["NUMBA_CACHE_DIR"] = cache  # so that the user's cache does not fill up
        from tests.engine.metric_grammar import HEADER, try_metric

        n_compiled = 0
        n_different = 0
        for done, seed in enumerate(range(arguments.first, arguments.first + arguments.count), 1):
            source, compiled, agrees = try_metric(seed)
            n_compiled += compiled
            n_different += not agrees
            if not agrees:
                print(f"Seed {seed} differs from Python:{source.removeprefix(HEADER)}", flush=True)
            if done % 250 == 0 or done == arguments.count:
                print(f"{done} metrics: {n_compiled} compiled, {n_different} differ", flush=True)


if __name__ == "__main__":
    main()
