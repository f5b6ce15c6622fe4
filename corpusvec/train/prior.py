"""Merges the vectors of a small corpus into general-purpose vectors, the prior, in the prior's vector space."""

import numpy as np

from corpusvec.linalg import Float32Matrix
from corpusvec.linalg.normalization import normalize_rows
from corpusvec.train.prior_language import check_language
from corpusvec.vectors import Vectors
from corpusvec.vectors.alignment import find_shared_rows, solve_procrustes
from corpusvec.vectors.words import get_word_index

_HALF_CONFIDENCE_COUNT = 20
"""The count at which the confidence in a word's corpus vector is 0.5."""
_HALF_KEYNESS_RATIO = 3
"""A word that is this many times as frequent in the corpus as in the prior has a keyness of 0.5."""
_CORPUS_COUNT_FRACTION = 0.3
"""A large corpus's fraction of the merged counts, by which `embed` weights words."""
_HALF_WEIGHT_TOKENS = 10_000
"""The counts of a corpus of this many tokens get half the total weight of a large corpus's."""
_RIDGE = 5.0
_MIN_PRIOR_COUNT = 5
"""The count assumed for the rarest word of a prior that has no counts."""


def merge_with_prior(corpus: Vectors, prior: Vectors) -> Vectors:
    """Merge a corpus's vectors into a prior.

    Args:
        corpus: The corpus's vectors, with counts and the dimension of `prior`.
        prior: General vectors, in any order. Tags such as `/c/en/` are removed from its words.

    Returns:
        Vectors for the words of both. Words that are only in `prior` are unchanged, and shared words keep their norms.

    Raises:
        CorpusvecError: `prior` is in another language.
    """
    prior = _remove_tags(prior)
    prior_rows = get_word_index(prior).find_rows(corpus.words)
    prior_vectors = np.where(prior_rows[:, None] >= 0, prior.matrix[prior_rows], 0)
    is_shared = np.asarray(prior_vectors.any(axis=1))
    check_language(corpus, prior, np.where(is_shared, prior_rows, -1))

    counts = np.asarray(corpus.counts)
    corpus_frequencies, prior_frequencies = (get_word_index(vectors).frequencies.values for vectors in (corpus, prior))
    keyness = corpus_frequencies / (corpus_frequencies + _HALF_KEYNESS_RATIO * prior_frequencies[prior_rows])
    corpus_weights = np.where(is_shared, counts / (counts + _HALF_CONFIDENCE_COUNT) * keyness, 1)[:, None]
    prior_directions = normalize_rows(prior_vectors)
    rows = normalize_rows(
        prior_directions
        + corpus_weights * (_map_to_prior_space(corpus.matrix, prior_directions, is_shared) - prior_directions)
    )
    norms = np.sqrt(np.vecdot(prior_vectors, prior_vectors))
    rows *= np.where(is_shared, norms, np.median(norms[is_shared]))[:, None]
    return _merge_vocabularies(corpus.replace(matrix=rows), prior)


def _remove_tags(prior: Vectors) -> Vectors:
    word_index = get_word_index(prior)
    if word_index.untagged_words is prior.words:
        return prior
    rows = sorted(word_index.untagged_index.values())
    counts = None if prior.counts is None else prior.counts[rows]
    return prior.replace(
        words=[word_index.untagged_words[row] for row in rows], matrix=prior.matrix[rows], counts=counts
    )


def _map_to_prior_space(matrix: Float32Matrix, targets: Float32Matrix, is_shared: np.ndarray) -> Float32Matrix:
    """Map the rows of `matrix` to unit vectors in the space of `targets`, with maps fitted on the shared words.

    An orthogonal Procrustes rotation preserves the corpus's geometry. For words that the prior lacks, it is combined
    with a ridge regression, which positions them better relative to words that are only in the prior.
    """
    is_trained = matrix.any(axis=1, keepdims=True)
    mean = targets[is_shared].mean(axis=0)
    unit = normalize_rows(matrix)
    centered = normalize_rows(unit - unit.mean(axis=0)) * is_trained
    sources, centered_targets = centered[is_shared], targets[is_shared] - mean
    directions = centered @ solve_procrustes(sources, centered_targets)
    regression = np.linalg.solve(sources.T @ sources + _RIDGE * np.eye(matrix.shape[1]), sources.T @ centered_targets)
    directions[~is_shared] = normalize_rows(
        0.5 * directions[~is_shared] + normalize_rows(centered[~is_shared] @ regression)
    )
    return normalize_rows(mean + np.sqrt(max(1 - mean @ mean, 0)) * directions) * is_trained


def _merge_vocabularies(corpus: Vectors, prior: Vectors) -> Vectors:
    """Replace or append the rows of `corpus` in `prior`, and sort the words by their merged counts."""
    merged_rows = find_shared_rows(prior, corpus)
    new_rows = np.flatnonzero(merged_rows < 0)
    merged_rows[new_rows] = len(prior) + np.arange(len(new_rows))
    frequencies = get_word_index(prior).frequencies.values
    prior_counts = _MIN_PRIOR_COUNT * frequencies / frequencies.min() if prior.counts is None else prior.counts
    counts = np.pad(prior_counts.astype(np.float64), (0, len(new_rows)))
    corpus_counts = np.asarray(corpus.counts)
    corpus_odds = _CORPUS_COUNT_FRACTION / (1 - _CORPUS_COUNT_FRACTION)
    scale = max(corpus_odds * prior_counts.sum() / (corpus_counts.sum() + _HALF_WEIGHT_TOKENS), 1)
    counts[merged_rows] += scale * corpus_counts
    order = np.argsort(-counts, kind="stable")
    ranks = np.argsort(order)
    matrix = np.empty((len(counts), prior.dim), np.float32)
    matrix[ranks[: len(prior)]] = prior.matrix
    matrix[ranks[merged_rows]] = corpus.matrix
    words = prior.words + [corpus.words[row] for row in new_rows.tolist()]
    return corpus.replace(
        words=[words[row] for row in order.tolist()],
        matrix=matrix,
        counts=np.rint(counts[order]),
        phrases={key.replace(" ", ""): key for key in (*prior.phrases, *corpus.phrases)}.values(),
        contexts=None,
        # A model that embeds entire texts would ignore the new rows.
        subwords=prior.subwords if prior.subwords and not prior.subwords.embeds_texts else None,
        teacher=prior.teacher,
        pooling=prior.pooling,
    )
