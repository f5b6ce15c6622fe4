"""Times `find_neighbors` against faiss's exact search, and compares their results."""

import argparse

import faiss
import numpy as np

from benchmarks.timing import time_call
from corpusvec import Vectors
from corpusvec.cli.tables import print_table


def search_with_faiss(matrix: np.ndarray, rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices and cosines of the `count` nearest other rows of `matrix` for each of `rows`."""
    unit_vectors = np.array(matrix)
    faiss.normalize_L2(unit_vectors)
    index = faiss.IndexFlatIP(matrix.shape[1])
    index.add(unit_vectors)
    cosines, indices = index.search(unit_vectors[rows], count + 1)
    columns = np.argsort(indices == rows[:, None], axis=1, kind="stable")[:, :count]
    return np.take_along_axis(indices, columns, axis=1), np.take_along_axis(cosines, columns, axis=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vectors", help="the vectors to search")
    parser.add_argument("--queries", type=int, default=10_000, help="the number of random query words")
    parser.add_argument("--count", type=int, default=10, help="the number of neighbors of each")
    args = parser.parse_args()

    vectors = Vectors.load(args.vectors)
    rows = np.random.default_rng(0).permutation(len(vectors))[: args.queries]
    words = [vectors.words[row] for row in rows]
    (indices, cosines), our_seconds = time_call(vectors.find_neighbors, words, args.count)
    (faiss_indices, faiss_cosines), faiss_seconds = time_call(search_with_faiss, vectors.matrix, rows, args.count)
    print_table(["search", "seconds"], [["find_neighbors, first call", our_seconds], ["faiss", faiss_seconds]])
    same_count = (np.sort(indices) == np.sort(faiss_indices)).all(axis=1).sum()
    print(f"{same_count:,} of {len(rows):,} queries have the same neighbors among {len(vectors):,} words")
    print(f"The largest difference of cosines at the same rank is {np.abs(cosines - faiss_cosines).max():.1e}")


if __name__ == "__main__":
    main()
