"""Checks that a prior is in the language of the corpus.

Shared vocabulary proves little: a large English vocabulary has most frequent Spanish words, as rare ones. So the check
compares frequencies, and those of function words above all, which do not depend on the corpus's subject.
"""

from collections import defaultdict

import numpy as np
import regex

from corpusvec.errors import CorpusvecError
from corpusvec.vectors import Vectors
from corpusvec.vectors.frequencies import match_languages
from corpusvec.vectors.table import get_most_frequent_rows
from corpusvec.vectors.words import get_word_index

_ADVICE = "set train.prior to vectors of the corpus's language"
_MIN_COVERAGE = 0.2
_TOP_WORD_COUNT = 30
_FUNCTION_WORD = regex.compile(r"(?:(?!\p{Han})[\pL\pM]){1,4}")
"""Short words, except in Han characters, in which technical terms are short too."""
_MIN_FUNCTION_WORD_MASS = 0.1
_MAX_WORD_MASS = 0.03
"""Caps each word's frequency, so that a placeholder such as `num` for every number cannot dominate."""
_MAX_FREQUENCY_RATIO = 10
"""A function word agrees with the prior if it is at most this many times as frequent in the corpus."""
_CERTAIN_AGREEMENT = 0.95
_MIN_AGREEMENT = 0.3
_IDENTIFICATION_WORD_COUNT = 20_000
_MIN_LANGUAGE_SCORE = 0.35
_MIN_CONTENT_SCORE = 0.15
"""A corpus without its stop words scores this much in its language, and less than half as much in another."""


def check_language(corpus: Vectors, prior: Vectors, prior_rows: np.ndarray) -> None:
    """Reject a prior that is in another language than the corpus.

    Args:
        corpus: The corpus's vectors.
        prior: The prior.
        prior_rows: For each word of `corpus`, its row in `prior`, or -1 if it has no vector there.

    Raises:
        CorpusvecError: The prior covers too few tokens, or its word frequencies are those of another language.
    """
    frequencies = get_word_index(corpus).frequencies.values
    if (coverage := frequencies[prior_rows >= 0].sum()) < _MIN_COVERAGE:
        raise CorpusvecError(
            f"it covers {coverage:.0%} of the corpus's tokens, below the minimum of {_MIN_COVERAGE:.0%}: {_ADVICE}"
        )
    top_rows = np.arange(len(corpus))[get_most_frequent_rows(corpus, _TOP_WORD_COUNT)]
    rows = top_rows[[bool(_FUNCTION_WORD.fullmatch(corpus.words[row])) for row in top_rows]]
    expected = np.where(prior_rows[rows] >= 0, get_word_index(prior).frequencies.values[prior_rows[rows]], 0)
    agrees = frequencies[rows] <= _MAX_FREQUENCY_RATIO * expected
    masses = np.minimum(frequencies[rows], _MAX_WORD_MASS)
    mass, agreeing_mass = masses.sum(), masses[agrees].sum()
    has_function_words = mass >= _MIN_FUNCTION_WORD_MASS
    if has_function_words and agreeing_mass >= _CERTAIN_AGREEMENT * mass:
        return
    corpus_scores, prior_scores = _score_languages(corpus), _score_languages(prior)
    corpus_score, corpus_lang = max((score, lang) for lang, score in corpus_scores.items())
    prior_score, prior_lang = max((score, lang) for lang, score in prior_scores.items())
    min_corpus_score = min(_MIN_LANGUAGE_SCORE, max(_MIN_CONTENT_SCORE, 2 * corpus_scores[prior_lang]))
    if prior_score >= _MIN_LANGUAGE_SCORE and corpus_score >= min_corpus_score:
        if corpus_lang != prior_lang:
            raise CorpusvecError(
                f"its words are in the language {prior_lang!r}, and the corpus's in {corpus_lang!r}: {_ADVICE}"
            )
    elif has_function_words and agreeing_mass < _MIN_AGREEMENT * mass:
        examples = ", ".join(repr(corpus.words[row]) for row in rows[~agrees][:5])
        raise CorpusvecError(f"the corpus's most frequent words ({examples}) are rare or missing in it: {_ADVICE}")


def _score_languages(vectors: Vectors) -> dict[str, float]:
    """Return the Bhattacharyya coefficient of the word frequencies of `vectors` with those of each language."""
    word_index = get_word_index(vectors)
    rows = np.arange(len(vectors))[get_most_frequent_rows(vectors, _IDENTIFICATION_WORD_COUNT)]
    frequencies: defaultdict[str, float] = defaultdict(float)
    for row, frequency in zip(rows.tolist(), word_index.frequencies.values[rows].tolist(), strict=True):
        frequencies[word_index.untagged_words[row].casefold()] += frequency
    return {lang: match.bhattacharyya for lang, match in match_languages(frequencies).items()}
