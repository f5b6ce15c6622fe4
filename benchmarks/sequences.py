"""Compares corpusvec with gensim and MLlib on item sequences: next-item prediction, and session vectors.

Each file is Parquet with a list column `items`. The last item of a sequence is the test target, and the second-last is
the validation target, on which corpusvec's defaults were selected.
"""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

import corpusvec
from benchmarks.peers import collect_vectors, create_spark_session
from benchmarks.timing import time_call
from corpusvec.linalg.normalization import normalize_rows
from corpusvec.vectors import Vectors
from sparkutils.machine import get_cpu_count

Sequences = Sequence[Sequence[str]]

TOP_COUNT = 10
QUERY_BLOCK_SIZE = 1000
MAX_SESSION_QUERIES = 2000


def compute_hit_rate(vectors: Vectors, sequences: Sequences) -> float:
    """Return the fraction of `sequences` whose last item is among the 10 nearest other items to the one before it."""
    index = {word: row for row, word in enumerate(vectors.words)}
    pairs = np.array([[index.get(item, -1) for item in sequence[-2:]] for sequence in sequences])
    unit_vectors = normalize_rows(vectors.matrix)
    known_pairs = pairs[(pairs >= 0).all(axis=1)]
    hit_count = 0
    for start in range(0, len(known_pairs), QUERY_BLOCK_SIZE):
        queries, targets = known_pairs[start : start + QUERY_BLOCK_SIZE].T
        cosines = unit_vectors[queries] @ unit_vectors.T
        cosines[np.arange(len(queries)), queries] = -np.inf
        hit_count += count_hits(cosines, targets)
    return hit_count / len(pairs)


def count_hits(cosines: np.ndarray, targets: np.ndarray) -> int:
    """Count the rows of `cosines` whose column in `targets` is among the 10 highest. A tie ranks against it."""
    target_cosines = np.take_along_axis(cosines, targets[:, None], axis=1)
    return int(((cosines >= target_cosines).sum(axis=1) <= TOP_COUNT).sum())


def train_gensim(sequences: Sequences, **settings: Any) -> Vectors:
    """Train gensim's skip-gram on `sequences`, with `settings` over its defaults."""
    from gensim.models import Word2Vec

    model = Word2Vec(sequences, sg=1, workers=get_cpu_count(), **settings)
    return Vectors(model.wv.index_to_key, model.wv.vectors)


def create_frame(spark: Any, sequences: Sequences) -> Any:
    """Return `sequences` as a cached DataFrame with the column `items`."""
    frame = spark.createDataFrame([(sequence,) for sequence in sequences], "items array<string>").cache()
    frame.count()
    return frame


def compare_next_item(name: str, sequences: Sequences, args: argparse.Namespace) -> None:
    """Train on all but the last item of `sequences`, and print each trainer's hit rate and seconds."""
    training = [sequence[:-1] for sequence in sequences]

    def print_row(trainer: str, vectors: Vectors, seconds: float) -> None:
        print(f"| {name} | {trainer} | {compute_hit_rate(vectors, sequences):.3f} | {seconds:.1f} |", flush=True)

    if "corpusvec" in args.trainers:
        print_row("corpusvec", *time_call(corpusvec.train_vectors, training))
    if "gensim" in args.trainers:
        print_row(f"gensim {args.gensim}", *time_call(train_gensim, training, **args.gensim))
    if "mllib" in args.trainers:
        from pyspark.ml.feature import Word2Vec

        frame = create_frame(create_spark_session(), training)
        for epochs in args.mllib_epochs:
            estimator = Word2Vec(inputCol="items", maxIter=epochs, numPartitions=get_cpu_count(), seed=1)
            model, seconds = time_call(estimator.fit, frame)
            print_row(f"MLlib, maxIter={epochs}", collect_vectors(model), seconds)


def compare_sessions(name: str, sequences: Sequences, args: argparse.Namespace) -> None:
    """Print how often `transform` of the first half of a held-out sequence ranks its second half among the first 10."""
    from pyspark.ml.feature import Word2Vec

    from corpusvec.ml import CorpusVec

    spark = create_spark_session()
    training = create_frame(spark, [sequence for index, sequence in enumerate(sequences) if index % 4 != 1])
    held_out = [sequence for sequence in sequences[1::4] if len(sequence) >= 4][:MAX_SESSION_QUERIES]
    halves = create_frame(
        spark, [half for items in held_out for half in (items[: len(items) // 2], items[len(items) // 2 :])]
    )
    estimators = {f"MLlib, maxIter={epochs}": Word2Vec(maxIter=epochs, seed=1) for epochs in args.mllib_epochs}
    for trainer, estimator in ({"CorpusVec": CorpusVec()} | estimators).items():
        rows = estimator.setInputCol("items").setOutputCol("vector").fit(training).transform(halves).collect()
        embeddings = normalize_rows(np.array([row.vector.toArray() for row in rows]))
        hit_count = count_hits(embeddings[::2] @ embeddings[1::2].T, np.arange(len(held_out)))
        print(f"| {name} | {trainer} | {hit_count / len(held_out):.3f} |", flush=True)


def main() -> None:
    """Print a Markdown table row for each file and trainer."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--sessions", action="store_true", help="score session vectors instead of the next item")
    parser.add_argument("--validation", action="store_true", help="remove the last item of each sequence first")
    parser.add_argument("--trainers", nargs="+", default=["corpusvec", "gensim", "mllib"])
    parser.add_argument("--gensim", type=json.loads, default={"epochs": 30}, help="gensim's settings as JSON")
    parser.add_argument("--mllib-epochs", nargs="+", type=int, default=[1])
    args = parser.parse_args()
    for file in args.files:
        sequences = pq.read_table(file)["items"].to_pylist()
        sequences = [sequence[:-1] for sequence in sequences] if args.validation else sequences
        (compare_sessions if args.sessions else compare_next_item)(file.stem, sequences, args)


if __name__ == "__main__":
    main()
