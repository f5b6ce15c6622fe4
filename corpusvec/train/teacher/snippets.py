"""Samples snippets, short spans of one sentence, for the teacher to encode."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.contexts.pair_arrays import Ids
from corpusvec.text.phrases.matching import ATTACHING
from corpusvec.train.hash_rng import Keys, derive_keys

MIN_SNIPPET_WORDS = 3
MAX_SNIPPET_WORDS = 10
"""Short snippets are cheaper to encode, and more informative about each of their words."""

_SPACE_AFTER_ATTACHING = rf"([{ATTACHING}]) "
_SPACE_BEFORE_ATTACHING = rf" ([{ATTACHING}]|n't\b)"


def sample_snippets(ids: Ids, starts: np.ndarray, word_keys: Keys, rate: float) -> tuple[Keys, pa.ListArray]:
    """Split sentences into snippets of nearly equal length, and sample those that have no out-of-vocabulary word.

    Args:
        ids: The word id of each token, or -1 if it is out of vocabulary.
        starts: The offset of each sentence in `ids`, followed by the end of the last.
        word_keys: A random key for each word.
        rate: The expected fraction of snippets to keep. Those with the lowest keys are kept.

    Returns:
        The key of each sampled snippet, which depends only on its words, and the snippets as lists of ids.
    """
    lengths = np.diff(starts).astype(np.int64)
    snippet_counts = -(-lengths // MAX_SNIPPET_WORDS)
    sentence_indices = np.repeat(np.arange(len(lengths)), snippet_counts)
    index_in_sentence = (
        np.arange(len(sentence_indices)) - (np.cumsum(snippet_counts) - snippet_counts)[sentence_indices]
    )
    boundaries = np.append(
        starts[sentence_indices] + lengths[sentence_indices] * index_in_sentence // snippet_counts[sentence_indices],
        len(ids),
    )
    keys = derive_keys(np.add.reduceat(word_keys[ids], boundaries[:-1]), 0)
    is_usable = (np.diff(boundaries) >= MIN_SNIPPET_WORDS) & (np.minimum.reduceat(ids, boundaries[:-1]) >= 0)
    is_sampled = is_usable & (keys <= rate * 2.0**64)
    return keys[is_sampled], pa.ListArray.from_arrays(boundaries, ids).filter(is_sampled)


def detokenize(texts: pa.Array) -> list[str]:
    """Join the space-separated tokens of `texts` as they are written: `new york`, `don't`, and unspaced Chinese."""
    for pattern, replacement in [("_", " "), (_SPACE_AFTER_ATTACHING, r"\1"), (_SPACE_BEFORE_ATTACHING, r"\1")]:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return list(texts.to_pylist())
