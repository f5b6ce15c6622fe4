"""The features whose rows are trained. A word's row is a weighted sum of its features' rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import regex
import Stemmer
from scipy import sparse

from corpusvec.text.scripts import HAN

_CHARACTER_WEIGHT = 0.5
"""The L2 norm of the weights of a word's Han characters, against 1 for the word itself."""
_HAN_CHARACTER = regex.compile(f"[{HAN}]")


class WordFeatures(NamedTuple):
    """The features of a vocabulary.

    Attributes:
        names: The name of each feature.
        weights: A matrix of words by features.
        stem_ids: For each word, the feature of its stem.
    """

    names: pa.Array
    weights: sparse.csr_array
    stem_ids: np.ndarray


def extract_features(words: Sequence[str], lang: str | None) -> WordFeatures:
    """Give each word its Snowball stem and its Han characters, so that related forms match in a search.

    Args:
        words: The vocabulary.
        lang: The language code. A word is its own stem if Snowball lacks the language. None is for opaque tokens,
            which also have no characters.

    Returns:
        The features.
    """
    names = _stem_words(words, lang) if lang else list(words)
    word_ids = list(range(len(words)))
    weights = [1.0] * len(words)
    for word_id, word in enumerate(words if lang else ()):
        if not word.isascii() and len(word) > 1 and (characters := _HAN_CHARACTER.findall(word)):
            names += characters
            word_ids += [word_id] * len(characters)
            weights += [_CHARACTER_WEIGHT / len(characters) ** 0.5] * len(characters)
    encoded = pa.array(names, pa.string()).dictionary_encode()
    feature_ids = encoded.indices.to_numpy()
    shape = len(words), len(encoded.dictionary)
    matrix = sparse.csr_array((np.array(weights, np.float32), (np.array(word_ids, np.int32), feature_ids)), shape=shape)
    return WordFeatures(encoded.dictionary, matrix, feature_ids[: len(words)])


def _stem_words(words: Sequence[str], lang: str) -> list[str]:
    try:
        stemmer = Stemmer.Stemmer(lang.partition("-")[0], maxCacheSize=0)
    except KeyError:
        return list(words)
    return list(stemmer.stemWords([word.lower() for word in words]))
