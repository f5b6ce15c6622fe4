"""Weighted matrix factorization of PMI by alternating least squares (Hu, Koren and Volinsky 2008).

With X the count matrix, the objective is a sum over all words i and contexts j, plus an L2 penalty:

    (X_ij^power + background_i * background_j) * (w_i . c_j - max(PMI_ij + depth, 0))^2

The rank-one background weight is the expected effect of negative sampling. GloVe and LexVec have similar objectives.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpusvec.contexts.settings import SppmiSettings
from corpusvec.linalg import Float32Matrix
from corpusvec.linalg.dense_matmul import map_row_blocks, rotate_rows
from corpusvec.linalg.orthonormalization import orthonormalize_columns
from corpusvec.native.kernels import map_in_threads
from corpusvec.native.simd import allocate_aligned_zeros
from corpusvec.train.hash_rng import Keys, derive_keys, draw_uniform_rows
from corpusvec.train.svd import Svd
from corpusvec.train.wmf.settings import WmfSettings
from corpusvec.train.wmf.steps import (
    CHUNK_SIZE,
    LEVELS_PER_NAT,
    AxisTerms,
    CsrBlock,
    LeastSquaresProblem,
    pack_rows,
    sum_weights,
    update_rows,
)

WARM_SWEEPS = 3
"""With fewer, fits to bootstrap resamples vary less than fits from a random start do. It is odd, so words go first."""

_NOISE_POWER = 0.75
# A word's penalty is settings.penalty * (its total weight / _PENALTY_UNIT_WEIGHT) ** _PENALTY_POWER.
_PENALTY_POWER = 0.25
_PENALTY_UNIT_WEIGHT = 1000
_MIN_SQUARED_NORM = 1e-12
_LEVEL_COUNT = 1 << 16
_RELAXATION_FACTOR = 1.6
"""Successive over-relaxation: longer steps anticipate the other side's update, so fewer sweeps are needed."""


class CountMatrix(NamedTuple):
    """A symmetric co-occurrence matrix, which may be streamed from disk."""

    blocks: list[Callable[[], Iterable[CsrBlock]]]
    """Functions that each yield a disjoint subset of the rows. They are called in parallel, once per pass."""
    totals: NDArray[np.int64]
    """The sum of each row."""
    pair_weight: float
    """The mean amount that one co-occurrence adds to a count."""


def fit_wmf(
    counts: CountMatrix,
    keys: Keys,
    rank: int,
    settings: WmfSettings,
    pmi: SppmiSettings,
    progress: Callable[[float], None] = lambda fraction: None,
    start: Svd | None = None,
) -> Svd:
    """Fit a low-rank approximation to the PMI matrix of `counts`.

    Args:
        counts: The co-occurrence counts.
        keys: A random key for each word, which seeds its initial vector.
        rank: The number of dimensions.
        settings: The weighting, regularization and number of sweeps.
        pmi: The smoothing and shift of PMI.
        progress: Called after each sweep with the completed fraction.
        start: A fit to similar counts. If it is given, `WARM_SWEEPS` sweeps continue from it.

    Returns:
        The SVD of the fitted matrix, with singular vectors that are orthonormal under the background weights.
    """
    word_count = len(keys)
    width = _round_up_to_chunks(rank)
    level_counts = np.exp(np.arange(_LEVEL_COUNT) / LEVELS_PER_NAT) / counts.pair_weight
    level_weights = (level_counts**settings.power).astype(np.float32)
    weight_sums = np.zeros(word_count)
    _apply_to_blocks(counts, sum_weights, level_weights, weight_sums)
    word_terms, context_terms = _compute_axis_terms(counts.totals, weight_sums, settings, pmi)
    row_weights = weight_sums.astype(np.float32)
    row_penalties = (settings.penalty * (row_weights / _PENALTY_UNIT_WEIGHT) ** _PENALTY_POWER).astype(np.float32)

    # Each sweep updates `free_vectors` given `fixed_vectors`, and then swaps the two.
    free_vectors = allocate_aligned_zeros(word_count, width)
    fixed_vectors = allocate_aligned_zeros(word_count, width)
    packed_vectors = allocate_aligned_zeros(word_count, width // 2)
    if start is None:
        sweeps = range(settings.sweeps)
        map_row_blocks(
            lambda rows, row_keys: np.copyto(rows[:, :rank], draw_uniform_rows(row_keys, rank)), fixed_vectors, keys
        )
    else:
        sweeps = range(settings.sweeps, settings.sweeps + WARM_SWEEPS)
        # A word without counts gets no gradient, and would otherwise keep its vector.
        is_observed = (weight_sums > 0)[:, None]
        np.multiply(start.left, is_observed, out=free_vectors[:, :rank])
        np.multiply(start.right * start.values, is_observed, out=fixed_vectors[:, :rank])
    for sweep in sweeps:
        remaining_sweeps = sweeps[-1] - sweep
        row_terms, column_terms = (context_terms, word_terms) if remaining_sweeps % 2 else (word_terms, context_terms)
        row_terms, column_terms = _normalize_column_weights(row_terms, column_terms)

        singular_values, axes = orthonormalize_columns(fixed_vectors[:, :rank], column_terms.background_weights)
        squared_norms = np.concatenate(map_row_blocks(_pack_and_compute_norms, fixed_vectors, packed_vectors))
        # Warm-start from the previous estimate in the new basis. In sweep 1, that estimate is still random.
        if sweep > 1:
            rotate_rows(free_vectors[:, :rank], axes * singular_values)
        elif sweep == 1:
            free_vectors[:] = 0
        # Sweep 0 has no penalty, because the singular values of random vectors are meaningless.
        axis_penalties = np.zeros(width, np.float32)
        np.divide(sweep > 0, singular_values, out=axis_penalties[:rank], where=singular_values > 0)

        problem = LeastSquaresProblem(
            rows=row_terms,
            columns=column_terms,
            level_weights=level_weights,
            row_weights=row_weights,
            row_penalties=row_penalties,
            axis_penalties=axis_penalties,
            sampling_table=_build_sampling_table(squared_norms, singular_values, derive_keys(keys, sweep)),
            fixed_vectors=packed_vectors,
            relaxation_factor=_RELAXATION_FACTOR if sweep > 1 and remaining_sweeps else 1.0,
        )
        _apply_to_blocks(counts, update_rows, problem, free_vectors)
        free_vectors, fixed_vectors = fixed_vectors, free_vectors
        progress(1 - remaining_sweeps / len(sweeps))

    words, contexts = fixed_vectors[:, :rank], free_vectors[:, :rank]
    singular_values, axes = orthonormalize_columns(
        words, word_terms.background_weights / word_terms.background_weights.sum()
    )
    return Svd(words, singular_values.astype(np.float32), rotate_rows(contexts, axes))


def extract_vectors(fitted: Svd, power: float = 0.4) -> tuple[Float32Matrix, Float32Matrix]:
    """Return the word vectors U * S^`power` and the context vectors V * S^(1 - `power`) of the SVD `fitted`.

    Their products are the fitted matrix. A `power` below 0.5 partially whitens the word vectors.
    """
    return fitted.left * fitted.values**power, fitted.right * fitted.values ** (1 - power)


def estimate_peak_memory_bytes(word_count: int, rank: int) -> int:
    """Return the peak memory for `word_count` vectors of `rank` dimensions, excluding the count matrix."""
    return 4 * _round_up_to_chunks(rank) * 5 * word_count


def _round_up_to_chunks(rank: int) -> int:
    return -(-rank // CHUNK_SIZE) * CHUNK_SIZE


def _apply_to_blocks(counts: CountMatrix, function: Callable[..., None], *arguments: object) -> None:
    """Call `function(block, *arguments)` for every block of `counts`, on all cores."""

    def process_blocks(read_blocks: Callable[[], Iterable[CsrBlock]]) -> None:
        for block in read_blocks():
            function(block, *arguments)

    map_in_threads(process_blocks, counts.blocks)


def _pack_and_compute_norms(rows: Float32Matrix, packed: Float32Matrix) -> Float32Matrix:
    """Write `rows` to `packed` as bfloat16, and return their squared norms while they are still in the CPU cache."""
    pack_rows(rows.view(np.uint32), packed.view(np.uint32))
    return np.vecdot(rows, rows)


def _build_sampling_table(squared_norms: Float32Matrix, singular_values: np.ndarray, keys: Keys) -> Float32Matrix:
    """Build `LeastSquaresProblem.sampling_table`. The mean squared norm of whitened vectors equals their rank."""
    numerical_rank = max(int(np.count_nonzero(singular_values)), 1)
    relative_norms = np.maximum(squared_norms / numerical_rank, _MIN_SQUARED_NORM)
    return np.column_stack([1 / relative_norms, draw_uniform_rows(keys, 1) + 0.5]).astype(np.float32)


def _compute_axis_terms(
    totals: NDArray[np.int64], weight_sums: NDArray[np.float64], settings: WmfSettings, pmi: SppmiSettings
) -> tuple[AxisTerms, AxisTerms]:
    """Return the PMI shifts and background weights of the words and of the contexts."""
    marginals = np.maximum(totals, 1).astype(np.float64)
    smoothed_marginals = marginals**pmi.smoothing
    noise_weights = weight_sums**_NOISE_POWER
    word_terms = np.log(marginals * pmi.shift) - settings.depth, settings.negatives * weight_sums
    context_terms = np.log(smoothed_marginals / smoothed_marginals.sum()), noise_weights / noise_weights.sum()
    return AxisTerms(*np.array(word_terms, np.float32)), AxisTerms(*np.array(context_terms, np.float32))


def _normalize_column_weights(rows: AxisTerms, columns: AxisTerms) -> tuple[AxisTerms, AxisTerms]:
    """Rescale the background weights so that those of `columns` sum to 1 and their products are unchanged."""
    scale = columns.background_weights.sum()
    return rows._replace(background_weights=rows.background_weights * scale), columns._replace(
        background_weights=columns.background_weights / scale
    )
