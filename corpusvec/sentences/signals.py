"""Computes the similarity signals (features) of sentence pairs."""

import numpy as np
from scipy import sparse

from corpusvec.linalg.normalization import normalize_rows
from corpusvec.sentences.bags import WordBags
from corpusvec.sentences.best_matches import BestMatches
from corpusvec.vectors import Vectors
from corpusvec.vectors.words import get_word_index

PAPER_SIGNALS = ("euclidean", "cosine", "alignment")
DEFAULT_SIGNALS = (
    "embedding",
    "weighted_cosine",
    "weighted_alignment",
    "weaker_side",
    "opening",
    "overlap",
    "shared_weight",
    "missed_names",
)

_POSITION_DECAY_WORDS = 8

Signals = dict[str, np.ndarray]


def compute_paper_signals(bags: WordBags, matches: BestMatches, vectors: Vectors) -> Signals:
    """Compute the signals of López-Solaz et al. (2016).

    Args:
        bags: The sentences, with the two of each pair adjacent.
        matches: The best match of each entry of `bags`.
        vectors: The word vectors.

    Returns:
        For each pair: the `euclidean` distance and `cosine` of the mean vectors, the mean of the nonzero match scores
        (`alignment`) and of all (`alignment_all`), and the token counts `words` and `known_words`.
    """
    counts = bags.counts * (bags.rows >= 0)[bags.word_ids]
    fractions = _divide_or_zero(counts, _sum_by_sentence(bags, counts)[bags.sentence_ids])
    means = _sum_weighted_rows(bags, fractions, vectors.matrix[bags.rows])
    entry_weights = np.where(matches.shared, 0.5, 1)  # A shared word has an entry in both sentences.
    total = _sum_by_pair(bags, entry_weights * matches.plain)
    return {
        "euclidean": np.linalg.norm(means[0::2] - means[1::2], axis=1),
        "cosine": _compute_pair_cosines(means),
        "alignment": _divide_or_zero(total, _sum_by_pair(bags, entry_weights * (matches.plain != 0))),
        "alignment_all": _divide_or_zero(total, _sum_by_pair(bags, entry_weights)),
        "words": _sum_by_pair(bags, bags.counts),
        "known_words": _sum_by_pair(bags, counts),
    }


def compute_refined_signals(
    bags: WordBags, matches: BestMatches, unit_vectors: np.ndarray, vectors: Vectors
) -> Signals:
    """Compute all `DEFAULT_SIGNALS` except `embedding`. Words are weighted by smooth inverse frequency (SIF).

    Args:
        bags: The sentences, with the two of each pair adjacent.
        matches: The best match of each entry of `bags`.
        unit_vectors: A unit row for each of `bags.words`.
        vectors: The word vectors, which provide the frequencies.

    Returns:
        For each signal, one value per pair.
    """
    weights = get_word_index(vectors).compute_weights(bags.rows)[bags.word_ids]
    position_weights = weights * np.exp(
        (bags.offsets[bags.sentence_ids] - np.arange(len(weights))) / _POSITION_DECAY_WORDS
    )
    sentence_scores = _divide_or_zero(
        _sum_by_sentence(bags, weights * matches.refined), _sum_by_sentence(bags, weights)
    )
    total = _sum_by_pair(bags, weights)
    shared = _sum_by_pair(bags, weights * matches.shared)
    return {
        "weighted_cosine": _compute_pair_cosines(_sum_weighted_rows(bags, weights, unit_vectors)),
        "weighted_alignment": _divide_or_zero(_sum_by_pair(bags, weights * matches.refined), total),
        "weaker_side": np.minimum(sentence_scores[0::2], sentence_scores[1::2]),
        "opening": _divide_or_zero(
            _sum_by_pair(bags, position_weights * matches.refined), _sum_by_pair(bags, position_weights)
        ),
        "overlap": np.sqrt(_divide_or_zero(shared, total)),
        "shared_weight": np.log1p(shared),
        "missed_names": _divide_or_zero(_sum_by_pair(bags, weights * (bags.is_name & ~matches.shared)), total),
    }


def _sum_by_sentence(bags: WordBags, values: np.ndarray) -> np.ndarray:
    return np.bincount(bags.sentence_ids, values, len(bags))


def _sum_by_pair(bags: WordBags, values: np.ndarray) -> np.ndarray:
    return _sum_by_sentence(bags, values).reshape(-1, 2).sum(axis=1)


def _sum_weighted_rows(bags: WordBags, weights: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Return the weighted sum of the word rows of each sentence."""
    shape = (len(bags), len(matrix))
    return np.asarray(sparse.csr_array((weights.astype(np.float32), bags.word_ids, bags.offsets), shape) @ matrix)


def _compute_pair_cosines(sentences: np.ndarray) -> np.ndarray:
    unit_vectors = normalize_rows(sentences)
    return np.asarray(np.vecdot(unit_vectors[0::2], unit_vectors[1::2]))


def _divide_or_zero(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide elementwise, with 0 where the denominator is 0, as for a sentence without words."""
    return np.divide(numerator, denominator, out=np.zeros(len(numerator)), where=denominator > 0)
