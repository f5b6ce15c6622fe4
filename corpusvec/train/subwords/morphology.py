"""Moves a word toward its inflections and derivations, but not toward words that are only spelled similarly.

Affix rules are learned from the vectors (Soricut and Och 2015). A rule is weighted by the mean similarity of the pairs
that it relates, which excludes rules such as "t" to "w" (talk, walk). A relative is weighted by its similarity to the
word, and is first translated by the rule's mean offset, so "walked" moves toward "walk" but remains a past tense.
"""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from corpusvec.linalg import Float32Matrix
from corpusvec.native.kernels import map_in_threads
from corpusvec.train.subwords.agreement import apply_linear_ramp, compute_row_dots
from corpusvec.train.subwords.settings import SubwordSettings
from corpusvec.train.subwords.stems import StemIndex, StemPairs

# Chosen on the tuning sets. A ramp is the pair of values at which a weight is 0 and 1.
_RULE_COSINE_RAMP = 0.05, 0.25  # On the mean cosine of a rule's pairs.
_PAIR_COSINE_RAMP = 1.85, 3.7  # On a pair's cosine, as a multiple of the typical cosine of unrelated words.
_REDUNDANCY_RAMP = 0.68, 0.45  # On a pair's cosine. Relatives that are already close would displace other neighbors.
# Relative to a weight of 1 for the relatives.
_OFFSET_WEIGHT = 2.0
_ENDING_WEIGHT = 2.0
# Each mean includes this many additional zeros, which shrinks estimates from few samples.
_RULE_SHRINKAGE = 10
_OFFSET_SHRINKAGE = 5
_ENDING_SHRINKAGE = 20
_RELATIVE_SHRINKAGE = 0.3

_MIN_RULE_PAIRS = 4
_MIN_ENDING_WORDS = 3
_RULE_WORD_COUNT = 100_000
_BASELINE_WORD_COUNT = 10_000
_WORD_BATCH_SIZE = 4096
_INFLECTABLE_WORD = re.compile(r"[^\d\[\]_]{1,40}")  # Excludes numbers, emoticons and phrases.


class MorphologyModel:
    """The affix rules and word endings of a vocabulary.

    Args:
        words: The vocabulary, in descending order of frequency.
        centered: The centered, normalized word vectors.
        counts: The count of each word.
        settings: The lengths of stems and affixes.
        skipped: A mask of the words to ignore.
    """

    def __init__(
        self,
        words: Sequence[str],
        centered: Float32Matrix,
        counts: np.ndarray,
        settings: SubwordSettings,
        skipped: np.ndarray,
    ) -> None:
        # NFD splits Korean syllables into letters, and separates accents, which a suffix may add or remove.
        decomposed_words = [
            unicodedata.normalize("NFD", word) if not skip and _INFLECTABLE_WORD.fullmatch(word) else ""
            for word, skip in zip(words, skipped, strict=True)
        ]
        self._centered = centered
        self._counts = counts
        self._stems = StemIndex(decomposed_words, settings)
        self._baseline_cosine = _compute_rms_cosine(centered[:_BASELINE_WORD_COUNT])
        self._learn_endings([word[-max(settings.shortest - 1, 1) :] for word in decomposed_words])
        self._learn_rules()

    def compute_offsets(self, block: slice) -> Float32Matrix:
        """Return the offset toward its relatives and its ending for each word in `block`."""
        offsets = _ENDING_WEIGHT * self._ending_means[self._endings[block]]
        (words, relatives, rules), cosines = self._filter_known_pairs(self._stems.find_stem_pairs(block))
        # A more frequent relative has a more reliable vector.
        reliability = 2 * self._counts[relatives] / (self._counts[relatives] + self._counts[words])
        weights = (
            self._compute_pair_weights(rules, cosines) * reliability * apply_linear_ramp(cosines, *_REDUNDANCY_RAMP)
        )
        rows = words - block.start
        weights /= (np.bincount(rows, weights, len(offsets)) + _RELATIVE_SHRINKAGE)[rows]
        offsets += _build_csr(weights, rows, relatives, (len(offsets), len(self._centered))) @ self._centered
        offsets += (
            _build_csr(_OFFSET_WEIGHT * weights, rows, rules, (len(offsets), len(self._rules))) @ self._rule_offsets
        )
        return np.asarray(offsets)

    def _learn_endings(self, endings: Sequence[str]) -> None:
        """Compute the mean vector of each ending. Words with the same ending often share a class, such as adverbs."""
        names, groups, sizes = np.unique(endings, return_inverse=True, return_counts=True)
        # All rare endings map to index 0, whose mean is zero.
        is_common = (sizes >= _MIN_ENDING_WORDS) & (names != "")
        self._endings = (np.cumsum(is_common) * is_common)[groups]
        mean_weights = (is_common / (sizes + _ENDING_SHRINKAGE))[groups]
        shape = is_common.sum() + 1, len(endings)
        self._ending_means = _build_csr(mean_weights, self._endings, np.arange(len(endings)), shape) @ self._centered

    def _learn_rules(self) -> None:
        """Select the frequent rules that relate similar words, and compute each one's weight and mean offset."""
        starts = range(0, min(len(self._centered), _RULE_WORD_COUNT), _WORD_BATCH_SIZE)
        blocks = [self._stems.find_stem_pairs(slice(start, start + _WORD_BATCH_SIZE)) for start in starts]
        self._rules, sizes = np.unique(np.concatenate([block.rules for block in blocks]), return_counts=True)
        self._rules, sizes = self._rules[sizes >= _MIN_RULE_PAIRS], sizes[sizes >= _MIN_RULE_PAIRS]
        pairs, cosines = zip(*map_in_threads(self._filter_known_pairs, blocks), strict=True)
        words, relatives, rules, pair_cosines = map(np.concatenate, (*zip(*pairs, strict=True), cosines))
        mean_cosines = np.bincount(rules, pair_cosines, len(sizes)) / (sizes + _RULE_SHRINKAGE)
        rule_weights = apply_linear_ramp(mean_cosines, *_RULE_COSINE_RAMP)
        is_valid = rule_weights > 0
        self._rules, self._rule_weights = self._rules[is_valid], rule_weights[is_valid]
        words, relatives, pair_cosines, rules = (
            values[is_valid[rules]] for values in (words, relatives, pair_cosines, rules)
        )
        rules = (np.cumsum(is_valid) - 1)[rules]
        weights = self._compute_pair_weights(rules, pair_cosines)
        weights /= (np.bincount(rules, weights, len(self._rules)) + _OFFSET_SHRINKAGE)[rules]
        shape = len(self._rules), len(self._centered)
        differences = _build_csr(weights, rules, words, shape) - _build_csr(weights, rules, relatives, shape)
        self._rule_offsets = differences @ self._centered

    def _filter_known_pairs(self, pairs: StemPairs) -> tuple[tuple[np.ndarray, ...], Float32Matrix]:
        """Return (words, relatives, rule indices) for the `pairs` whose rule is in `self._rules`, and their cosines."""
        rule_indices = np.searchsorted(self._rules, pairs.rules)
        is_known = np.append(self._rules, np.uint64(0))[rule_indices] == pairs.rules
        words, relatives = pairs.words[is_known], pairs.relatives[is_known]
        cosines = compute_row_dots(self._centered, words, self._centered, relatives)
        return (words, relatives, rule_indices[is_known]), cosines

    def _compute_pair_weights(self, rules: np.ndarray, cosines: Float32Matrix) -> np.ndarray:
        return np.asarray(
            self._rule_weights[rules] * apply_linear_ramp(cosines / self._baseline_cosine, *_PAIR_COSINE_RAMP)
        )


def _compute_rms_cosine(centered: Float32Matrix) -> float:
    """Return the root mean square of the cosines between rows, which is higher with fewer dimensions."""
    return float(np.linalg.norm(centered.T @ centered)) / len(centered) or 1.0


def _build_csr(values: np.ndarray, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> csr_array:
    is_nonzero = values != 0
    return csr_array((values[is_nonzero], (rows[is_nonzero], columns[is_nonzero])), shape, dtype=np.float32)
