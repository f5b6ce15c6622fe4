"""Applies `text.dictionary`: each multi-token entry becomes one token. The Chinese segmenter also uses the entries."""

import logging
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.text.phrases.matching import HYPHEN, Joints, PhraseTrie, build_phrase_keys, encode_keys, format_phrases

logger = logging.getLogger(__name__)

_PUNCTUATED_WORD = re.compile(r"(?=\S*\w)\S*[^\w\s'’-]\S*")


def select_punctuated_entries(entries: Sequence[str]) -> list[str]:
    """Return the `entries` such as `AC/DC` and `.NET`, whose punctuation the token pattern must not split off."""
    return [entry for entry in entries if _PUNCTUATED_WORD.fullmatch(entry)]


def build_dictionary_trie(entries: pa.Array, joints: Joints) -> PhraseTrie | None:
    """Build a trie from the tokenized `entries` and their `joints`, or return None if no entry is a phrase."""
    keys = build_phrase_keys(entries, joints)
    word_counts = np.diff(entries.values.offsets.to_numpy()[entries.offsets.to_numpy()])
    unused_count = np.count_nonzero(word_counts > 1) - len(keys)
    if unused_count:
        logger.warning(
            "%d entries of text.dictionary have punctuation between their words, and are not used", unused_count
        )
    return PhraseTrie(keys.unique()) if len(keys) else None


def merge_surface_phrases(
    phrases: PhraseTrie, surface: pa.Array, is_word: np.ndarray, words: pa.Array, joints: Joints
) -> pa.Array:
    """Apply `PhraseTrie.merge_phrases` to surface tokens, which keep their case: `New_York`.

    Args:
        phrases: The dictionary's trie.
        surface: The surface tokens, as `SENTENCES_TYPE`.
        is_word: For each surface token, whether it is one of `words`.
        words: The normalized words of the same texts.
        joints: The joint before each word.

    Returns:
        `surface` with one token for each match.
    """
    sentences = surface.values
    tokens = surface.values.values.dictionary_decode()
    _, is_first_word = phrases.match_longest(words.values.values, joints)
    parts = pa.ListArray.from_arrays(np.flatnonzero(np.append(is_first_word, True)), tokens.filter(is_word))
    word_indices = np.flatnonzero(is_word)
    keep_mask = np.ones(len(tokens), np.bool_)
    keep_mask[word_indices[~is_first_word]] = False
    keep_mask[word_indices[~is_first_word & (joints == HYPHEN)] - 1] = False
    merged = pc.replace_with_mask(
        tokens.filter(keep_mask), is_word[keep_mask], format_phrases(encode_keys(parts, joints))
    )
    starts = np.append(0, np.cumsum(keep_mask))[sentences.offsets.to_numpy()]
    return pa.ListArray.from_arrays(surface.offsets, pa.ListArray.from_arrays(starts, merged.dictionary_encode()))
