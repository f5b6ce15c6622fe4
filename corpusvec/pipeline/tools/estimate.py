"""Estimates the size and cost of a run by timing its steps on a sample and extrapolating the counts."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from corpusvec.contexts import counting
from corpusvec.contexts.subsampling import compute_keep_probabilities, subsample_tokens
from corpusvec.contexts.window import compact_sentences
from corpusvec.errors import CorpusvecError
from corpusvec.linalg.sparse_matmul import add_product, pack_panels, round_up_to_panels
from corpusvec.pipeline.recipe import Recipe, TrainSettings
from corpusvec.pipeline.run import plan_stages
from corpusvec.readers.sample import sample_documents
from corpusvec.text.tokenizer import Tokenizer, get_word_offsets
from corpusvec.train import svd
from corpusvec.train.wmf import fit as wmf

Result = TypeVar("Result")

# As measured on English Wikipedia.
_TEXT_COMPRESSION_RATIO = 0.6  # The ratio of a text's size on disk to its size in memory.
_BYTES_PER_TOKEN = 2.6
_BYTES_PER_CELL = {"cooccurrence": 2.1, "sppmi": 4.7}
_MAX_CELL_GROWTH_EXPONENT = 0.8  # Nonzeros grow as tokens^0.8 (Pennington et al. 2014), and faster in a sample.
_CELL_COST_FACTOR = 4  # The cost of shuffling, summing, converting and writing cells, relative to counting.
_OVERHEAD_FACTOR = 2  # For Parquet I/O, deduplication and token cache misses, which the sample omits.
_MAX_HEAPS_EXPONENT = 0.95
_SAMPLE_SENTENCE_COUNT = 1000
_SAMPLE_ROW_COUNT = 2000


@dataclass(frozen=True)
class RunEstimate:
    """Estimates that are accurate to about a factor of two. Duplicates in the input make them too high."""

    sampled_share: float
    """The fraction of the input that was sampled."""
    documents: int
    tokens: int
    words: int
    cells: int
    """The number of nonzeros of the co-occurrence matrix."""
    spark_core_seconds: float
    """The CPU time of the distributed stages. Divide it by the number of cores for the elapsed time."""
    svd_seconds: float
    """The factorization time on this machine: of `wmf` if that is the method, and otherwise of the SVD."""
    disk_bytes: float
    driver_bytes: float
    """The minimum memory that this factorization needs."""


def estimate_run(recipe: Recipe) -> RunEstimate:
    """Estimate the counts, time, disk space and memory of a run of `recipe`.

    Raises:
        CorpusvecError: The input cannot be read, or its sample contains no text.
    """
    sample, read_seconds = _time_warm_call(lambda: sample_documents(recipe.inputs, recipe.documents, recipe.text.lang))
    texts, markups = (sample.documents[name].combine_chunks() for name in ("text", "markup"))
    tokenizer = Tokenizer(recipe.text)
    scale = 1 / sample.fraction
    documents, tokenize_seconds = _time_warm_call(lambda: tokenizer.tokenize_documents(texts, markups))
    token_ids = documents.values.values.indices.to_numpy()
    if len(token_ids) < 2:
        raise CorpusvecError("the sample of the input contains no text")
    hashes = sample.documents["hash"].to_numpy()
    middle_index = int(np.searchsorted(get_word_offsets(documents), len(token_ids) / 2))
    half_matrix, _ = _count_cooccurrences(recipe, documents[:middle_index], hashes[:middle_index], 2 * scale)
    matrix, count_seconds = _count_cooccurrences(recipe, documents, hashes, scale)
    word_count = _estimate_vocabulary_size(recipe, token_ids, scale)
    cell_count = matrix.nnz * scale ** min(
        _estimate_heaps_exponent(half_matrix.nnz, matrix.nnz), _MAX_CELL_GROWTH_EXPONENT
    )

    seconds = (
        read_seconds + tokenize_seconds + count_seconds
    ) * scale + _CELL_COST_FACTOR * count_seconds * cell_count / max(matrix.nnz, 1)
    seconds *= _OVERHEAD_FACTOR
    if recipe.contexts.definition.stage == "parses" and markups[0].as_py() != "conllu":
        seconds += (
            _measure_parsing_seconds_per_token(recipe, tokenizer.tokenize_surface(texts)) * len(token_ids) * scale
        )
    disk_bytes = scale * (texts.nbytes * _TEXT_COMPRESSION_RATIO + len(token_ids) * _BYTES_PER_TOKEN)
    disk_bytes += cell_count * sum(_BYTES_PER_CELL.get(stage, 0) for stage in plan_stages(recipe, "vectors"))
    return RunEstimate(
        sampled_share=sample.fraction,
        documents=round(len(documents) * scale),
        tokens=round(len(token_ids) * scale),
        words=word_count,
        cells=round(cell_count),
        spark_core_seconds=seconds,
        svd_seconds=_estimate_factorization_seconds(recipe.train, matrix, word_count, cell_count),
        disk_bytes=disk_bytes + 8 * word_count * recipe.train.dim,
        driver_bytes=_estimate_driver_bytes(recipe.train, word_count),
    )


def _time_warm_call(function: Callable[[], Result]) -> tuple[Result, float]:
    """Call `function` twice and return the second result and its seconds. The first call loads kernels and data."""
    function()
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def _estimate_heaps_exponent(half_count: int, total_count: int) -> float:
    """Estimate the exponent b of Heaps' law, count = k * n^b, from the counts in half of a sample and in all of it."""
    return min(math.log2(max(total_count, 1) / max(half_count, 1)), _MAX_HEAPS_EXPONENT)


def _estimate_vocabulary_size(recipe: Recipe, token_ids: NDArray[np.int32], scale: float) -> int:
    """Estimate the vocabulary size of a corpus that is `scale` times as long as `token_ids`.

    If the number of types grows as n^b, the fraction that occur at least m times is
    Gamma(m - b) / (Gamma(1 - b) * Gamma(m)) (Karlin 1967).
    """
    min_count = recipe.vocabulary.min_count
    counts = np.bincount(token_ids)
    word_count = float((counts * scale >= min_count).sum())
    if scale > min_count:
        type_count = int(np.count_nonzero(counts))
        exponent = _estimate_heaps_exponent(len(np.unique(token_ids[: len(token_ids) // 2])), type_count)
        frequent_fraction = math.exp(
            math.lgamma(min_count - exponent) - math.lgamma(1 - exponent) - math.lgamma(min_count)
        )
        word_count = max(word_count, type_count * scale**exponent * frequent_fraction)
    return min(round(word_count), recipe.vocabulary.max_size or round(word_count))


def _count_cooccurrences(
    recipe: Recipe, documents: pa.Array, hashes: NDArray[np.int64], scale: float
) -> tuple[sparse.csr_array, float]:
    """Return the co-occurrence matrix of `documents` and the seconds spent counting it."""
    settings = recipe.contexts
    sentences = documents.values
    token_ids = sentences.values.indices.to_numpy()
    type_count = int(token_ids.max()) + 1
    # The threshold is that of the whole corpus, which is longer than its sample by `scale`.
    keep_probabilities = compute_keep_probabilities(
        np.maximum(np.rint(np.bincount(token_ids) * scale), 1).astype(np.int64), settings.subsample
    )
    offsets = sentences.offsets.to_numpy(), documents.offsets.to_numpy()
    subsampled = compact_sentences(
        subsample_tokens(token_ids, *offsets, hashes, keep_probabilities, settings.seed, False), *offsets
    )
    distance_weights = settings.definition.compute_weights(settings)
    [block], seconds = _time_warm_call(
        lambda: list(counting.count_windows(subsampled, distance_weights, np.array([0, type_count])))
    )
    [rows] = counting.unpack_rows(block, 1 << 40)
    return sparse.csr_array(
        (rows.values.astype(np.float32), rows.columns, rows.offsets), (type_count, type_count)
    ), seconds


def _estimate_driver_bytes(train: TrainSettings, word_count: int) -> int:
    if train.method == "wmf":
        return wmf.estimate_peak_memory_bytes(word_count, train.dim)
    return svd.estimate_peak_memory_bytes((word_count, word_count), train.dim)


def _estimate_factorization_seconds(
    train: TrainSettings, sample: sparse.csr_array, word_count: int, cell_count: float
) -> float:
    """Extrapolate the factorization time from one sparse and one dense product on `sample`."""
    # The sample's densest rows are the most representative of the full matrix.
    rows = sample[np.argsort(np.diff(sample.indptr))[-_SAMPLE_ROW_COUNT:]]
    width = round_up_to_panels(train.dim)
    dense = np.ones((rows.shape[1], width), np.float32)
    result = np.zeros((rows.shape[0], width), np.float32)
    packed = pack_panels(dense, bfloat16=True)
    seconds_per_cell = _time_warm_call(lambda: add_product(result, rows, packed))[1] / max(rows.nnz, 1)
    seconds_per_word = _time_warm_call(lambda: dense @ (dense.T @ dense))[1] / len(dense)
    # A sweep visits each nonzero twice, for the residual and for the gradient.
    product_count = 2 * train.wmf.sweeps if train.method == "wmf" else 2 * train.svd.iterations + 1
    return product_count * (seconds_per_cell * cell_count + seconds_per_word * word_count)


def _measure_parsing_seconds_per_token(recipe: Recipe, documents: pa.Array) -> float:
    from corpusvec.text.parser.parsing import Parser

    parser = Parser(recipe.parser.resolve_model(recipe.text.lang))
    sentences = pa.concat_arrays([documents.flatten()[:_SAMPLE_SENTENCE_COUNT]])
    sample_document = pa.ListArray.from_arrays([0, len(sentences)], sentences)
    return _time_warm_call(lambda: parser.parse(sample_document, recipe.parser.max_tokens))[1] / len(sentences.values)
