"""Times `knnexp.nearest` against the fastest exact peer, index building included."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from statistics import geometric_mean

import numpy as np
import tables
from peers import Search, exact_peers, faiss_single
from scipy.spatial.distance import cdist
from timing import best, once

import knnexp

BOTH = ("euclidean", "manhattan")
HOPELESS = 3  # times the quickest peer's estimate, past which a peer is not run in full
TREES_UNTIL = 9  # columns

# Kind, rows, columns, queries, k.
OTHER_SHAPES = [
    ("gaussian", 1_000, 2, 1_000, 1),
    ("gaussian", 1_000, 20, 1_000, 10),
    ("uniform", 2_000, 1_000, 500, 5),
    ("gaussian", 10_000, 100, 2_000, 500),
    ("uniform", 30_000, 6, 10_000, 200),
    ("gaussian", 200_000, 12, 2_000, 1),
    ("uniform", 1_000_000, 2, 200_000, 1),
    ("gaussian", 1_000_000, 24, 500, 10),
    ("clustered", 5_000, 4, 5_000, 15),
    ("clustered", 100_000, 50, 3_000, 20),
    ("clustered", 20_000, 300, 1_000, 100),
    ("heavy-tailed", 300_000, 3, 30_000, 10),
    ("heavy-tailed", 50_000, 40, 2_000, 30),
    ("duplicates", 200_000, 5, 20_000, 25),
    ("duplicates", 50_000, 60, 2_000, 100),
    ("offset", 100_000, 4, 20_000, 5),
    ("offset", 30_000, 64, 2_000, 10),
]

Shape = tuple[str, int, int, int, int]
Case = tuple[str, Callable[[], np.ndarray], int, int, tuple[str, ...]]


def main_cases(options) -> Iterator[Case]:
    yield "letter", lambda: tables.numbers(tables.letter(options.tables)), 2_000, 50, BOTH
    yield "clustered", partial(tables.made, "clustered", 58_000, 9), 14_500, 50, BOTH
    yield "gaussian", partial(tables.made, "gaussian", 105_000, 32), 5_000, 50, BOTH
    yield "gaussian", partial(tables.made, "gaussian", 1_100_000, 3), 100_000, 50, BOTH
    yield "Fashion-MNIST", lambda: tables.fashion(options.fashion, "train")[0], 1_000, 10, BOTH
    yield "mushroom", partial(tables.mushroom_codes, options.tables), 1_624, 50, ("hamming",)


def drawn_shapes(seed: int) -> Iterator[Shape]:
    """Twelve that nobody has tuned for, unless with this very seed."""
    random = np.random.default_rng(seed)

    def between(low: float, high: float) -> int:
        return round(low * (high / low) ** random.random())

    for kind in ("gaussian", "uniform", "clustered", "heavy-tailed", "duplicates", "offset") * 2:
        columns = between(2, 300)
        rows = between(10_000, min(1e6, 2e7 / columns))
        yield (
            kind,
            rows,
            columns,
            between(1_000, 3_000 if columns > 9 else rows / 4),
            between(1, 200),
        )


def made_cases(shapes: Iterable[Shape]) -> Iterator[Case]:
    for kind, rows, columns, queries, k in shapes:
        yield kind, partial(tables.made, kind, rows + queries, columns, 1), queries, k, BOTH


def estimate(search: Search, train: np.ndarray, queries: np.ndarray, k: int) -> float:
    """From the index alone and a twentieth of the queries."""
    building, _ = once(lambda: search(train, queries[:2], k))
    sampled, _ = once(lambda: search(train, queries[::20].copy(), k))
    return building + 20 * max(sampled - building, 0)


def check(distances: np.ndarray, train: np.ndarray, queries: np.ndarray, metric: str) -> None:
    sample = slice(None, None, len(queries) // 10)
    every = cdist(queries[sample], train, {"manhattan": "cityblock"}.get(metric, metric))
    every *= train.shape[1] if metric == "hamming" else 1
    np.testing.assert_allclose(distances[sample], np.sort(every)[:, : distances.shape[1]], 1e-12)


def race(train: np.ndarray, queries: np.ndarray, k: int, metric: str) -> tuple[float, str]:
    job, peers = (train, queries, k), exact_peers(metric, train.shape[1])
    estimates = {name: estimate(search, *job) for name, search in peers.items()}
    reach = HOPELESS * min(estimates.values()) + 0.2
    if train.shape[1] <= TREES_UNTIL:  # a tree's time is mostly its building, so estimates are poor
        estimates |= {name: 0 for name in peers if "tree" in name.lower()}
    results = {name: best(partial(peers[name], *job)) for name in peers if estimates[name] <= reach}
    ours, (distances, _) = best(partial(knnexp.nearest, *job, metric), turns=3)
    check(distances, train, queries, metric)
    name = min(results, key=lambda name: results[name][0])
    theirs, answer = results[name]
    agrees = np.allclose(answer.reshape(distances.shape), distances, rtol=1e-7, atol=1e-5)
    line = f"{ours:8.4f} {theirs:8.4f} {theirs / ours:6.1f}×  {name}{'' if agrees else ' (wrong)'}"
    if metric == "euclidean" and train.shape[1] > 8:
        line += f"; float32 faiss {best(partial(faiss_single, *job), turns=1)[0] / ours:.1f}×"
    return theirs / ours, line


def run(title: str, cases: Iterator[Case], only: str) -> None:
    print(f"\n{title:58} {'knnexp':>8} {'peer':>8} {'lead':>7}")
    leads = []
    for kind, load, count, k, metrics in cases:
        try:
            rows = load()
        except FileNotFoundError as error:
            print(f"{kind}: skipped, as there is no {error.filename}")
            continue
        train, queries = rows[:-count], rows[-count:]
        for metric in metrics:
            name = f"{kind} {len(train):,} × {rows.shape[1]}, {count:,}, {k}, {metric}"
            if only in f"{title} {name}":
                lead, line = race(train, queries, k, metric)
                leads.append(lead)
                print(f"{name:58} {line}", flush=True)
    if leads:
        print(f"geometric mean {geometric_mean(leads):.1f}×, least {min(leads):.1f}×")


def main() -> None:
    parser = tables.parser(__doc__)
    parser.add_argument("--seed", type=int, default=0, help="draws the last group of shapes")
    options = parser.parse_args()
    run("main shapes: rows × columns, queries, k", main_cases(options), options.only)
    run("other shapes", made_cases(OTHER_SHAPES), options.only)
    run("drawn shapes", made_cases(drawn_shapes(options.seed)), options.only)


if __name__ == "__main__":
    main()
