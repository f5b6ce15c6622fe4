"""Retrieval benchmarks in the layout of BEIR (Thakur et al. 2021), scored by nDCG@10."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import orjson

from corpusvec.errors import CorpusvecError
from corpusvec.evaluation.benchmarks import Benchmark
from corpusvec.files.delimited import DelimitedTable, parse_number
from corpusvec.files.encoding import read_lines
from corpusvec.vectors import Vectors
from sparkutils.storage.location import Location

METRIC = "ndcg@10"
_CUTOFF = 10
_DISCOUNTS = 1 / np.log2(np.arange(_CUTOFF) + 2)
_MAX_FILE_BYTES = 8 << 30
_SCORE_BATCH_SIZE = 1 << 24
_DOCUMENT_BATCH_SIZE = 1 << 15
_SUFFIXES = ("", ".gz", ".bz2", ".zst")
_JUDGMENT_FILES = ("qrels.tsv", "qrels/test.tsv", "qrels/dev.tsv")


@dataclass(frozen=True, eq=False)
class Retrieval(Benchmark):
    """A collection with queries and relevance judgments.

    Attributes:
        document_ids: The id of each document.
        documents: The title and the text of each document.
        queries: The queries that have a relevant document.
        judgments: For each query, the positive relevance grades by document id.
        own_documents: For each query, the index of the document that is the query itself, or -1. It is not ranked.
    """

    document_ids: list[str]
    documents: list[str]
    queries: list[str]
    judgments: list[dict[str, float]]
    own_documents: list[int]

    def score_rankings(self, rankings: np.ndarray) -> np.ndarray:
        """Compute each query's nDCG@10, with the grades as gains, as trec_eval does.

        Args:
            rankings: For each query, at least 11 document indices if there are as many, best first.

        Returns:
            A score for each query.
        """
        scores = []
        for ranking, grades, own_index in zip(rankings, self.judgments, self.own_documents, strict=True):
            gains = [grades.get(self.document_ids[index], 0) for index in ranking if index != own_index][:_CUTOFF]
            ideal_gains = sorted(grades.values(), reverse=True)[:_CUTOFF]
            scores.append(gains @ _DISCOUNTS[: len(gains)] / (ideal_gains @ _DISCOUNTS[: len(ideal_gains)]))
        return np.array(scores)


def is_retrieval_directory(directory: Location) -> bool:
    """Return whether `directory` has the corpus file of BEIR's layout."""
    return _find_file(directory, "corpus.jsonl") is not None


def read_retrieval(directory: Location) -> Retrieval:
    """Read `corpus.jsonl`, `queries.jsonl`, and `qrels.tsv`, `qrels/test.tsv` or `qrels/dev.tsv`.

    Args:
        directory: The directory of the files, each of which may be compressed.

    Returns:
        The benchmark, named after the directory.

    Raises:
        CorpusvecError: A file is missing or malformed, or no query has a relevant document.
    """
    documents = _read_texts(_require_file(directory, "corpus.jsonl"))
    queries = _read_texts(_require_file(directory, "queries.jsonl"))
    judgment_file = _require_file(directory, *_JUDGMENT_FILES)
    judgments = _read_judgments(judgment_file)
    query_ids = [query_id for query_id in queries if query_id in judgments]
    if not any(document_id in documents for query_id in query_ids for document_id in judgments[query_id]):
        raise CorpusvecError(f"{judgment_file} matches no query of queries.jsonl with a document of corpus.jsonl")
    indices = {document_id: index for index, document_id in enumerate(documents)}
    missing_count = len(judgments) - len(query_ids)
    return Retrieval(
        directory.name,
        document_ids=list(documents),
        documents=list(documents.values()),
        queries=[queries[query_id] for query_id in query_ids],
        judgments=[judgments[query_id] for query_id in query_ids],
        # Ids alone are no evidence, since many collections number their queries and their documents alike.
        own_documents=[
            indices[query_id] if queries[query_id] and documents.get(query_id, "").endswith(queries[query_id]) else -1
            for query_id in query_ids
        ],
        notes=(f"{judgment_file}: skipped {missing_count:,} queries that queries.jsonl lacks",)
        if missing_count
        else (),
    )


def rank_documents(vectors: Vectors, query_embeddings: np.ndarray, documents: list[str]) -> np.ndarray:
    """Embed `documents` with `vectors`, and return the indices of the 11 nearest to each of `query_embeddings`."""
    query_count = len(query_embeddings)
    best_scores = np.empty((query_count, 0), np.float32)
    best_indices = np.empty((query_count, 0), np.int64)
    batch_size = min(_DOCUMENT_BATCH_SIZE, _SCORE_BATCH_SIZE // query_count + 1)
    for start in range(0, len(documents), batch_size):
        scores = query_embeddings @ vectors.embed(documents[start : start + batch_size]).T
        count = min(_CUTOFF + 1, scores.shape[1])
        columns = np.argpartition(-scores, count - 1, axis=1)[:, :count]
        best_scores = np.hstack([best_scores, np.take_along_axis(scores, columns, axis=1)])
        best_indices = np.hstack([best_indices, start + columns])
        order = np.lexsort((best_indices, -best_scores))[:, : _CUTOFF + 1]
        best_scores = np.take_along_axis(best_scores, order, axis=1)
        best_indices = np.take_along_axis(best_indices, order, axis=1)
    return best_indices


def _find_file(directory: Location, *names: str) -> Location | None:
    candidates = (directory / f"{name}{suffix}" for name in names for suffix in _SUFFIXES)
    return next((file for file in candidates if file.get_info().is_file), None)


def _require_file(directory: Location, *names: str) -> Location:
    if (file := _find_file(directory, *names)) is None:
        raise CorpusvecError(f"{directory} is not a complete retrieval benchmark: it lacks {' or '.join(names)}")
    return file


def _read_texts(file: Location) -> dict[str, str]:
    texts: dict[str, str] = {}
    for line_number, text_id, text in _iter_records(file):
        if texts.setdefault(text_id, text) != text:
            raise CorpusvecError(f"{file}, line {line_number}: an earlier line has the id {text_id!r} and another text")
    return texts


def _iter_records(file: Location) -> Iterator[tuple[int, str, str]]:
    """Yield the line number, the id, and the title and text of each record."""
    for line_number, line in enumerate(read_lines(file, max_bytes=_MAX_FILE_BYTES), 1):
        if line.strip():
            try:
                record = orjson.loads(line)
                text = "\n".join(filter(None, [record.get("title"), record["text"]]))
                text_id = str(record["_id"])
            except (ValueError, KeyError, TypeError, AttributeError):
                raise CorpusvecError(f"{file}, line {line_number}: expected a JSON object with _id and text") from None
            yield line_number, text_id, text


def _read_judgments(file: Location) -> dict[str, dict[str, float]]:
    """Read the positive grades by query id and document id. TREC's fourth column, the iteration, is ignored."""
    table = DelimitedTable.read(file, min_cells=3)
    judgments: dict[str, dict[str, float]] = {}
    has_records = False
    for row in table.rows:
        grade = parse_number(row.cells[-1]) if len(row.cells) in (3, 4) else None
        if grade is None and has_records and not row.is_comment:
            raise table.build_error(row, "expected a query id, a document id and a relevance grade")
        has_records |= grade is not None
        if grade and grade > 0:
            judgments.setdefault(row.cells[0], {})[row.cells[-2]] = grade
    return judgments
