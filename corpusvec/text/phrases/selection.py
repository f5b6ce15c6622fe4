"""Selects phrases from the candidates by normalized pointwise mutual information (NPMI; Bouma 2009)."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from corpusvec.text.languages import get_language
from corpusvec.text.phrases.candidates import (
    CAPITALIZED,
    CHAIN,
    CONTENT,
    FUNCTION,
    HYPHENATED,
    NAME,
    ROW_WIDTH,
    Links,
    Roles,
    Rows,
    to_binary,
)
from corpusvec.text.phrases.matching import ADJACENT, HYPHEN, encode_keys
from corpusvec.text.phrases.settings import MAX_WORDS

Counts = NDArray[np.int64]
Flags = NDArray[np.bool_]

PHRASES_SCHEMA = pa.schema(
    [("key", pa.string()), ("count", pa.int64()), ("score", pa.float64()), ("source", pa.string())]
)
SOURCES = ("counts", "capitals", "hyphens", "names")

# Texts quote other languages, so `of the` occurs in Spanish and `de la` in English.
_QUOTED_STOP_WORDS = sorted(get_language("en").stop_words | get_language("es").stop_words)
# Names, and the links within a phrase, need only this fraction of the threshold.
_RELAXED_THRESHOLD_FACTOR = 0.7
# Relative frequencies above which a word is, or may be, a function word in a language without a stop list.
_FUNCTION_WORD_FREQUENCY = 0.0015
_POSSIBLE_FUNCTION_WORD_FREQUENCY = 0.0002
# A word that reaches this NPMI with a neighbor is not a function word, regardless of its frequency.
_FIXED_EXPRESSION_NPMI = 0.75
# A chain that is extended in this fraction of its occurrences, such as `deputy prime`, is a fragment.
_FRAGMENT_EXTENSION_RATE = 0.9
_MAX_NEW_WORD_CHARACTERS = 4
_MAX_CHINESE_NAME_CHARACTERS = 8
# The penalty of a Chinese candidate rises from 0 to 1 as a part's relative frequency rises from this to 10 times this.
_PENALTY_ONSET_FREQUENCY = 5e-5
# The additional penalty for a single character next to a longer word, as in 副部长.
_AFFIX_PENALTY = 0.4
_MAX_THRESHOLD_INCREASE = 0.25


class FrequentWords(NamedTuple):
    """The words that are frequent enough to be part of a phrase.

    Attributes:
        words: The word strings.
        counts: The corpus count of each word.
        roles: The role of each word.
        has_stop_list: Whether the function words come from a stop list instead of being inferred.
    """

    words: pa.Array
    counts: Counts
    roles: Roles
    token_count: int
    """The number of tokens in the corpus."""
    has_stop_list: bool = True


def compute_npmi(
    joint_counts: Counts, log_part_counts: NDArray[np.float64], token_count: int, part_count: Counts | int = 2
) -> NDArray[np.float64]:
    """Compute `ln(p / (p1 ... pn)) / (-(n - 1) ln p)`: 0 for independent parts, 1 if they only occur together.

    Args:
        joint_counts: The count of each n-gram.
        log_part_counts: The sum of the logarithms of the counts of its parts.
        token_count: The number of tokens in the corpus.
        part_count: The number of parts, n.
    """
    log_probability = np.log(joint_counts / token_count)
    return np.asarray(
        (log_probability - log_part_counts + part_count * np.log(token_count)) / -((part_count - 1) * log_probability)
    )


def select_strong_links(links: Links, counts: Counts, words: FrequentWords, threshold: float) -> Links:
    """Return the `links` whose NPMI, from `counts` and `words`, allows them in a phrase at `threshold`."""
    return links[_score_links(links, counts, words) >= _RELAXED_THRESHOLD_FACTOR * threshold]


def infer_function_words(words: FrequentWords, adjacent_links: Links, counts: Counts) -> FrequentWords:
    """Mark the most frequent words as function words, except those in fixed expressions such as `new york`.

    Args:
        words: The frequent words of a language without a stop list.
        adjacent_links: Pairs of adjacent words.
        counts: The count of each pair.

    Returns:
        `words` with updated roles.
    """
    is_function = (words.counts > _FUNCTION_WORD_FREQUENCY * words.token_count) & (words.roles == CONTENT)
    is_function[
        _unpack_links(adjacent_links[_score_links(adjacent_links, counts, words) >= _FIXED_EXPRESSION_NPMI])
    ] = False
    return words._replace(roles=np.where(is_function, FUNCTION, words.roles).astype(np.uint8), has_stop_list=False)


def _unpack_links(links: Links) -> Counts:
    return np.stack([links >> 32, links & 0xFFFFFFFF])


def _score_links(links: Links, counts: Counts, words: FrequentWords) -> NDArray[np.float64]:
    return compute_npmi(counts, np.log(words.counts)[_unpack_links(links)].sum(axis=0), words.token_count)


def select_phrases(rows: Rows, counts: Counts, words: FrequentWords, threshold: float) -> pa.Table:
    """Score the candidates and select the phrases.

    Args:
        rows: The distinct candidates.
        counts: The count of each candidate.
        words: The words to which `rows` refer.
        threshold: The value of `phrases.threshold`.

    Returns:
        A table of `PHRASES_SCHEMA`, sorted by descending count.
    """
    parts = _CandidateWords(rows, words)
    sources = rows[:, ROW_WIDTH]
    is_chain = sources == CHAIN
    is_name = sources == NAME
    scores = compute_npmi(counts, parts.gather_values(np.log(words.counts)).sum(axis=1), words.token_count, parts.sizes)
    scores[is_chain], extension_counts = _score_chains(
        rows[is_chain], counts[is_chain], parts.is_content[is_chain], words
    )

    is_eligible = (parts.sizes <= MAX_WORDS) & parts.has_match(r"\pL")
    is_eligible[is_chain] &= (extension_counts < _FRAGMENT_EXTENSION_RATE * counts[is_chain]) & ~parts.has_match(
        r"^[\pN.,:]+$"
    )[is_chain]
    is_stop_word = parts.gather_values(pc.is_in(pc.utf8_lower(words.words), pa.array(_QUOTED_STOP_WORDS)))
    is_eligible &= (sources == HYPHENATED) | (parts.is_content & ~is_stop_word).any(axis=1)
    min_scores = np.select(
        [is_chain, is_name, sources == CAPITALIZED],
        [threshold, _RELAXED_THRESHOLD_FACTOR * threshold, threshold / 2],
        -np.inf,
    )
    if not words.has_stop_list:
        is_common = ~parts.gather_values(words.counts < _POSSIBLE_FUNCTION_WORD_FREQUENCY * words.token_count).any(
            axis=1
        )
        min_scores[is_chain & is_common] = max(threshold, _FIXED_EXPRESSION_NPMI)
    min_scores = np.where(
        parts.has_match(r"\p{Han}"), _compute_chinese_thresholds(parts, is_name, threshold), min_scores
    )

    selected = np.flatnonzero(is_eligible & (scores >= min_scores))
    # A phrase may come from several sources. Keep the one with the highest count, or on a tie the last.
    selected = selected[np.lexsort(-np.stack([sources[selected], counts[selected]]))]
    keys = _encode_row_keys(rows[selected], words.words)
    table = pa.table(
        [keys, counts[selected], scores[selected], pa.array(SOURCES).take(sources[selected])], schema=PHRASES_SCHEMA
    )
    _, first_indices = np.unique(keys.dictionary_encode().indices, return_index=True)
    return table.take(first_indices).sort_by([("count", "descending"), ("key", "ascending")])


class _CandidateWords:
    """Per-word properties of the candidates, as arrays of shape (candidates, `ROW_WIDTH`)."""

    def __init__(self, rows: Rows, words: FrequentWords) -> None:
        self.words = words
        self._ids = np.maximum(rows[:, :ROW_WIDTH], 0) >> 1
        self._is_present = rows[:, :ROW_WIDTH] >= 0
        self.sizes = self._is_present.sum(axis=1)
        self.is_content = self.gather_values(words.roles == CONTENT)

    def gather_values(self, word_values: Any) -> NDArray[Any]:
        """Look up each candidate word in `word_values`, with zero in the padding."""
        return np.asarray(np.asarray(word_values)[self._ids] * self._is_present)

    def has_match(self, pattern: str) -> Flags:
        """Return for each candidate whether any of its words matches the RE2 `pattern`."""
        return np.asarray(self.gather_values(pc.match_substring_regex(self.words.words, pattern)).any(axis=1))


def _compute_chinese_thresholds(parts: _CandidateWords, is_name: Flags, threshold: float) -> NDArray[np.float64]:
    """Return the minimum scores for Chinese, where the target is words that the segmenter splits into characters."""
    lengths = parts.gather_values(pc.utf8_length(parts.words.words))
    is_short_name = is_name & (lengths.sum(axis=1) <= _MAX_CHINESE_NAME_CHARACTERS)
    is_new_word = (lengths == 1).any(axis=1) & (lengths.sum(axis=1) <= _MAX_NEW_WORD_CHARACTERS)
    is_new_word &= parts.is_content.sum(axis=1) == parts.sizes
    # Frequent characters such as 太 and 副 combine productively with any word, so they need a higher score.
    max_frequency = parts.gather_values(parts.words.counts).max(axis=1) / parts.words.token_count
    penalty = np.log10(np.maximum(max_frequency / _PENALTY_ONSET_FREQUENCY, 1)) + _AFFIX_PENALTY * (lengths > 1).any(
        axis=1
    )
    raised_threshold = threshold + _MAX_THRESHOLD_INCREASE * np.minimum(penalty, 1)
    return np.select([is_short_name, is_new_word], [threshold, raised_threshold], np.inf)


def _encode_row_keys(rows: Rows, words: pa.Array) -> pa.Array:
    is_present = rows[:, :ROW_WIDTH] >= 0
    entries = rows[:, :ROW_WIDTH][is_present]
    starts = np.append(0, np.cumsum(is_present.sum(axis=1))).astype(np.int32)
    joints = np.where(entries & 1, HYPHEN, ADJACENT).astype(np.uint8)
    return encode_keys(pa.ListArray.from_arrays(starts, words.take(entries >> 1)), joints)


def _score_chains(
    rows: Rows, counts: Counts, is_content: Flags, words: FrequentWords
) -> tuple[NDArray[np.float64], Counts]:
    """Return each chain's minimum NPMI over its binary splits, and the count of its extensions by a strong link.

    The extension count is the higher of those at the two ends. Each side of a split is a word or a chain that is at
    least as frequent as the entire chain, so its count is available.
    """
    encoded_rows = to_binary(rows)
    columns = np.arange(ROW_WIDTH)
    scores = np.ones(len(rows))
    extension_counts_by_side = np.zeros((2, len(rows)), np.int64)
    chains, right_starts = np.nonzero(is_content[:, 1:])
    right_starts += 1
    left_ends = np.maximum.accumulate(is_content * (columns + 1), axis=1)[chains, right_starts - 1]
    log_side_counts = np.zeros(len(chains))
    sizes = (rows[chains, :ROW_WIDTH] >= 0).sum(axis=1)
    left = np.zeros_like(left_ends), left_ends, right_starts == sizes - 1, extension_counts_by_side[0]
    right = right_starts, sizes, left_ends == 1, extension_counts_by_side[1]
    for starts, ends, lacks_one_word, extension_counts in left, right:
        source_columns = starts[:, None] + columns
        side = rows[chains]
        side[:, :ROW_WIDTH] = np.where(
            source_columns < ends[:, None], np.take_along_axis(side, np.minimum(source_columns, ROW_WIDTH), 1), -1
        )
        side[:, 0] &= ~1
        side_counts = words.counts[side[:, 0] >> 1]
        is_multiword = side[:, 1] >= 0
        side_indices = pc.index_in(to_binary(side[is_multiword]), value_set=encoded_rows).to_numpy()
        side_counts[is_multiword] = counts[side_indices]
        np.add.at(extension_counts, side_indices, (counts[chains] * lacks_one_word)[is_multiword])
        log_side_counts += np.log(side_counts)
    np.minimum.at(scores, chains, compute_npmi(counts[chains], log_side_counts, words.token_count))
    return scores, extension_counts_by_side.max(axis=0)
