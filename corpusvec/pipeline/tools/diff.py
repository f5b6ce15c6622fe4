"""Compares two runs, groups or vector files, and creates the executor for the test of their documents."""

from os import PathLike
from typing import TYPE_CHECKING

import numpy as np

from corpusvec.analysis.document_sets import DocumentSet, find_documents
from corpusvec.analysis.drift import Diff
from corpusvec.errors import CorpusvecError
from corpusvec.pipeline.workers import ExecutorName, prestart_workers
from corpusvec.vectors import Vectors
from corpusvec.vectors.alignment import align_vectors
from sparkutils.executors.interface import Executor

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def diff(
    before: Vectors | str | PathLike[str],
    after: Vectors | str | PathLike[str],
    *,
    min_count: int = 0,
    executor: ExecutorName = "auto",
    master: str | None = None,
    spark: "SparkSession | None" = None,
) -> Diff:
    """Find the words whose use differs between two runs, releases or groups, as `corpusvec diff` does.

    Each word is tested with documents as the unit, and the false discovery rate is controlled. The test reads the
    runs' tokens. Other vectors are aligned and ranked without a test, which `Diff.notes` then says.

    Args:
        before: The earlier vectors as `corpusvec.load` returned them, or their path.
        after: The later ones. Their dimension may differ from that of `before`.
        min_count: Only words with at least this count on both sides are tested and ranked.
        executor: Where the test's tasks run: `"auto"`, `"local"` or `"spark"`.
        master: A Spark master URL.
        spark: A Spark session to use, which is left open.

    Returns:
        The added, removed and drifting words.

    Raises:
        CorpusvecError: The vocabularies have no word in common, or `min_count` is given for vectors without counts.

    Example:
        ```python
        changes = corpusvec.diff("runs/2023", "runs/2024")
        print([moved.word for moved in changes.most_changed(10) if moved.drifting])
        ```
    """
    sides = [side if isinstance(side, Vectors) else Vectors.load(side) for side in (before, after)]
    first, second = documents = list(map(find_documents, sides))
    if first and second:
        prestart_workers(executor, has_spark_argument=bool(master or spark))
    dim = max(side.dim for side in sides)
    old, new = (_prepare_vectors(side, dim, source) for side, source in zip(sides, documents, strict=True))
    new = align_vectors(new, old)
    if first and second:
        with _create_executor(first, second, executor, master, spark) as task_executor:
            changes = Diff(old, new, documents, task_executor, min_count=min_count)
    else:
        changes = Diff(old, new, documents, min_count=min_count)
    if not changes.shared:
        raise CorpusvecError("the two sets of vectors have no word in common")
    return changes


def _prepare_vectors(vectors: Vectors, dim: int, documents: DocumentSet | None) -> Vectors:
    """Pad `vectors` to `dim` columns. Those of a group lose the words that do not occur in it."""
    matrix = np.pad(vectors.matrix, [(0, 0), (0, dim - vectors.dim)]) if dim > vectors.dim else vectors.matrix
    if not (documents and documents.groups):
        return vectors.replace(matrix=matrix, contexts=None)
    counts = np.asarray(vectors.counts)
    rows = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    words = [vectors.words[row] for row in rows]
    return vectors.replace(words=words, matrix=matrix[rows], counts=counts[rows], contexts=None)


def _create_executor(
    first: DocumentSet, second: DocumentSet, executor: ExecutorName, master: str | None, spark: "SparkSession | None"
) -> Executor:
    # Imported here, so that comparing vector files does not load the executors.
    from corpusvec.pipeline.executors import create_executor
    from corpusvec.pipeline.run_directory import choose_temporary_log_path

    parts = list({*first.tokens.list_parts(), *second.tokens.list_parts()})
    log_path = choose_temporary_log_path()  # The runs are only read, and may not be writable.
    return create_executor(
        executor, parts, None, log_path=log_path, app_name="corpusvec diff", master=master, spark=spark
    )
