"""Times `knnexp.nearest` on float32 embeddings against faiss's flat index, which is not exact."""

from functools import partial

import faiss
import numpy as np
import tables
from scipy.spatial.distance import cdist
from timing import best

import knnexp

QUERIES, K = 4_000, 20
SHAPES = [(100_000, 384), (100_000, 768), (50_000, 1_024)]


def flat_index(train: np.ndarray, queries: np.ndarray, metric: str) -> np.ndarray:
    index = (faiss.IndexFlatIP if metric == "cosine" else faiss.IndexFlatL2)(train.shape[1])
    if metric == "cosine":
        train, queries = train.copy(), queries.copy()
        faiss.normalize_L2(train)
        faiss.normalize_L2(queries)
    index.add(train)
    return index.search(queries, K)[1]


def main() -> None:
    only = tables.arguments(__doc__).only
    print(f"{f'{QUERIES:,} queries, k = {K}':44} {'knnexp':>8} {'faiss':>8} {'lead':>7}")
    for rows, columns in SHAPES:
        for kind in ("gaussian", "embedded"):
            table = tables.made(kind, rows + QUERIES, columns).astype(np.float32)
            train, queries = table[:rows], table[rows:]
            for metric in ("euclidean", "cosine"):
                if only not in (name := f"{kind} {rows:,} × {columns:,}, {metric}"):
                    continue
                theirs, _ = best(partial(flat_index, train, queries, metric))
                ours, (distances, _) = best(partial(knnexp.nearest, train, queries, K, metric), 3)
                every = cdist(queries[::800], train, metric)
                np.testing.assert_allclose(distances[::800], np.sort(every)[:, :K], 1e-11)
                print(f"{name:44} {ours:8.3f} {theirs:8.3f} {theirs / ours:6.1f}×", flush=True)


if __name__ == "__main__":
    main()
