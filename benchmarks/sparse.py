"""Times `knnexp.nearest` on tf-idf rows against scikit-learn, and takes the memory of both."""

import tracemalloc
from collections.abc import Callable
from functools import partial

import numpy as np
import tables
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import NearestNeighbors
from timing import best

import knnexp

K, QUERIES = 20, 1_000
SHAPES = [(5_000, 15), (5_000, 150), (100_000, 15), (100_000, 150)]  # documents, words in one


def peak_megabytes(work: Callable[[], object]) -> float:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main() -> None:
    only = tables.arguments(__doc__).only
    head = f"{QUERIES:,} queries, k = {K}"
    print(f"{head:44} {'knnexp':>8} {'sklearn':>8} {'lead':>7}   MB: rows, ours, theirs")
    for documents, words in SHAPES:
        rows = TfidfVectorizer().fit_transform(tables.texts(documents + QUERIES, words)["text"])
        rows.sort_indices()  # scikit-learn's Manhattan needs that
        train, queries = rows[:documents], rows[documents:]
        for metric in ("cosine", "euclidean", "manhattan"):
            if only not in (name := f"{documents:,} texts of {words} words, {metric}"):
                continue
            peer = partial(NearestNeighbors, n_neighbors=K, metric=metric, algorithm="brute")
            peers = [partial(peer(n_jobs=n).fit(train).kneighbors, queries) for n in (None, -1)]
            own = partial(knnexp.nearest, train, queries, K, metric)
            theirs, (expected, _) = min((best(work, 1) for work in peers), key=lambda t: t[0])
            ours, (distances, _) = best(own)
            np.testing.assert_allclose(distances, expected, atol=1e-7)
            sizes = 12 * train.nnz / 1e6, peak_megabytes(own), peak_megabytes(peers[0])
            memory = " ".join(f"{size:6.0f}" for size in sizes)
            print(
                f"{name:44} {ours:8.3f} {theirs:8.3f} {theirs / ours:6.1f}×   {memory}", flush=True
            )


if __name__ == "__main__":
    main()
