"""Compares counting with Spark's explode and groupBy, and the SVD with scikit-learn's randomized_svd."""

import argparse
import shutil
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks.timing import WORK_DIRECTORY, list_corpus_files, time_call, time_run
from corpusvec.cli.tables import print_table
from corpusvec.pipeline.artifacts.matrices import read_matrix
from corpusvec.train.svd import compute_truncated_svd
from sparkutils.machine import get_cpu_count
from sparkutils.storage.manifests import StageOutput

WINDOW = 5
RANK = 300


def run_pipeline(inputs: list[Path], until: str, *settings: str) -> dict[str, StageOutput]:
    """Run from scratch on `inputs` with `settings` through stage `until`, and return the outputs."""
    out = WORK_DIRECTORY / "matrices"
    shutil.rmtree(out, ignore_errors=True)
    return time_run(out, inputs, "vocabulary.min_count=10", *settings, arguments=["run", "--until", until]).outputs


def count_with_spark_sql(outputs: dict[str, StageOutput]) -> tuple[float, int, int]:
    """Count the windows of `outputs` with Spark SQL, and return the seconds, the nonzero count and the total.

    Spark receives cached sentences of token ids from which rare words have been removed.
    """
    import pyarrow as pa
    import pyarrow.parquet as pq
    from pyspark.sql import SparkSession

    from corpusvec.contexts.settings import ContextSettings
    from corpusvec.pipeline.artifacts.token_ids import read_vocabulary, read_window_tokens

    vocabulary = read_vocabulary(outputs["vocabulary"])
    no_subsampling = ContextSettings(subsample=0)
    parts = outputs["tokens"].list_parts()
    ids = np.concatenate([ids for part in parts for ids, *_ in read_window_tokens(part, vocabulary, no_subsampling)])
    ends = np.flatnonzero(ids < 0)
    sentences = pa.ListArray.from_arrays(np.append(0, ends - np.arange(len(ends))), ids[ids >= 0])
    pq.write_table(pa.table({"ids": sentences}), WORK_DIRECTORY / "ids.parquet")

    builder = SparkSession.builder.master(f"local[{get_cpu_count()}]").config("spark.driver.memory", "12g")
    builder.config("spark.sql.shuffle.partitions", 4 * get_cpu_count()).config("spark.ui.enabled", "false")
    with builder.config("spark.driver.host", "127.0.0.1").getOrCreate() as spark:
        sentence_frame = spark.read.parquet(str(WORK_DIRECTORY / "ids.parquet")).repartition(get_cpu_count()).cache()
        sentence_frame.count()
        left_window = f"slice(ids, greatest(pos - {WINDOW}, 0) + 1, least(pos, {WINDOW}))"
        pairs = sentence_frame.selectExpr("ids", "posexplode(ids) AS (pos, word)").selectExpr(
            "word", f"explode(concat({left_window}, slice(ids, pos + 2, {WINDOW}))) AS context"
        )
        target = str(WORK_DIRECTORY / "grouped")
        _, seconds = time_call(pairs.groupBy("word", "context").count().write.mode("overwrite").parquet, target)
        nonzero_count, total = spark.read.parquet(target).selectExpr("count(*)", "sum(count)").first()
    return seconds, nonzero_count, total


def compute_captured_fraction(matrix: sparse.csr_array, right: np.ndarray) -> float:
    """Return the fraction of the squared Frobenius norm of `matrix` that lies in the span of `right`."""
    return float(np.square(matrix @ np.linalg.qr(right)[0], dtype=np.float64).sum() / np.square(matrix.data).sum())


def main() -> None:
    from sklearn.utils.extmath import randomized_svd

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the benchmark data directory")
    parser.add_argument("--files", type=int, help="count only this many files of the corpus")
    args = parser.parse_args()
    files = list_corpus_files(args.data)

    plain = f"contexts.window={WINDOW}", "contexts.weighting=flat", "contexts.subsample=0"
    outputs = run_pipeline(files[: args.files], "cooccurrence", *plain)
    cooccurrence = outputs["cooccurrence"]
    print_table(
        ["counting", "seconds", "cells", "total"],
        [
            ["corpusvec", cooccurrence.seconds, cooccurrence.counters["cells"], cooccurrence.counters["total"]],
            ["explode and groupBy", *count_with_spark_sql(outputs)],
        ],
    )

    matrix = read_matrix(run_pipeline(files, "sppmi")["sppmi"])
    svd, our_seconds = time_call(compute_truncated_svd, matrix, RANK, iterations=4)
    (_, _, right), seconds = time_call(randomized_svd, matrix, RANK, n_iter=3, random_state=1)
    print_table(
        ["SVD", "seconds", "fraction captured"],
        [
            ["corpusvec, 4 iterations", our_seconds, f"{compute_captured_fraction(matrix, svd.right):.5f}"],
            ["scikit-learn, 3 iterations", seconds, f"{compute_captured_fraction(matrix, right.T):.5f}"],
        ],
    )


if __name__ == "__main__":
    main()
