"""Times each built-in metric, and one written in plain Python, against scikit-learn and SciPy."""

from functools import partial

import numpy as np
import tables
from peers import scikit_learn, scipy_tree
from scipy.spatial.distance import cdist
from timing import best, once

import knnexp

K, QUERIES, FEW_QUERIES = 50, 2_000, 10


def soft_gap(a, b):
    return abs(a - b) / (1 + abs(a) + abs(b))


def soft_gaps(a, b):
    total = 0.0
    for j in range(len(a)):
        total += abs(a[j] - b[j]) / (1 + abs(a[j]) + abs(b[j]))
    return total


def vectorised(a, b):
    return np.sum(np.abs(a - b) / (1 + np.abs(a) + np.abs(b)))


def hassanat(a, b):
    """For values that are not negative."""
    return np.sum(np.abs(a - b) / (1 + np.maximum(a, b)))


def scipy_pairs(train, queries, k, **options):
    return np.sort(np.partition(cdist(queries, train, **options), k, axis=1)[:, :k])


def peers_of(name: str, train: np.ndarray):
    options = {"p": 3} if name == "minkowski" else {}
    fitted = {"VI": np.linalg.inv(np.cov(train.T))} if name == "mahalanobis" else {}
    brute = {"metric": name, "algorithm": "brute", "metric_params": fitted or None, **options}
    yield "scikit-learn", partial(scikit_learn, **brute)
    yield (
        "cdist",
        partial(scipy_pairs, metric=name.replace("manhattan", "cityblock"), **options, **fitted),
    )
    if p := {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf, "minkowski": 3}.get(name):
        yield "cKDTree", partial(scipy_tree, p=p)


def built_in(name: str, rows: np.ndarray) -> None:
    rows = rows > np.median(rows, axis=0) if name == "jaccard" else rows
    job = rows[:-QUERIES], rows[-QUERIES:], K
    results = {
        peer: best(partial(search, *job), turns=1) for peer, search in peers_of(name, job[0])
    }
    spec = "minkowski(p=3)" if name == "minkowski" else name
    ours, (distances, _) = best(partial(knnexp.nearest, *job, spec))
    peer = min(results, key=lambda peer: results[peer][0])
    theirs, expected = results[peer]
    np.testing.assert_allclose(
        distances / (rows.shape[1] if name == "hamming" else 1), expected, atol=1e-7
    )
    print(f"{spec:28} {ours:8.3f} {theirs:8.3f} {theirs / ours:7.1f}×  {peer}", flush=True)


def in_python(title: str, metric: str | knnexp.Metric, function, rows: np.ndarray) -> None:
    """scikit-learn's time is that of a few queries, scaled up."""
    train, queries = rows[:-QUERIES], rows[-QUERIES:]
    few = train, queries[:FEW_QUERIES], K
    theirs, expected = once(partial(scikit_learn, *few, metric=function, algorithm="brute"))
    theirs *= QUERIES / FEW_QUERIES
    ours, (distances, _) = best(partial(knnexp.nearest, train, queries, K, metric))
    np.testing.assert_allclose(distances[:FEW_QUERIES], expected)
    print(f"{title:28} {ours:8.3f} {theirs:8.0f} {theirs / ours:7.0f}×  scikit-learn", flush=True)


def on_mixed_rows(table) -> None:
    config = {
        "dataset": {"target": "label"},
        "k": f"1..{K}",
        "scalers": ["minmax"],
        "votes": ["majority"],
        "validation": {"method": "kfold"},
    }
    times = {
        name: best(partial(knnexp.run, config | {"metrics": [name]}, data=table))[0]
        for name in ("manhattan", "gower", "heom", "hvdm")
    }
    for name, seconds in times.items():
        ratio = seconds / times["manhattan"]
        print(f"adult sweep, {name:15} {seconds:8.3f} {ratio:16.1f}× our Manhattan")


def main() -> None:
    options = tables.arguments(__doc__)
    try:
        rows, adult = tables.numbers(tables.letter(options.tables)), tables.adult(options.tables)
    except FileNotFoundError as error:
        print(f"Skipped, as there is no {error.filename}")
        return
    print(f"{'the letter search':28} {'knnexp':>8} {'peer':>8} {'lead':>8}")
    names = "euclidean manhattan chebyshev minkowski hamming cosine correlation canberra"
    for name in f"{names} braycurtis jaccard mahalanobis".split():
        if options.only in name:
            built_in(name, rows)
    for title, metric, function in [
        ("hassanat, as a callable", "hassanat", hassanat),
        ("plugin, per_feature", knnexp.Metric("own", per_feature=soft_gap), soft_gaps),
        ("plugin, monotone", knnexp.Metric("own", per_feature=soft_gap, monotone=True), soft_gaps),
        ("plugin, distance", knnexp.Metric("own", distance=soft_gaps), soft_gaps),
        ("plugin, distance in NumPy", knnexp.Metric("own", distance=vectorised), vectorised),
    ]:
        if options.only in title:
            in_python(title, metric, function, rows)
    if options.only in "adult":
        on_mixed_rows(adult)


if __name__ == "__main__":
    main()
