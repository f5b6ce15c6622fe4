"""Matches listed phrases in tokenized text. Training, queries and `text.dictionary` share this matcher.

The key of a phrase is its words and their separators, joined by spaces, as in `new _ york` and `covid - 19`. The
separator in `火神  山` is empty. Removing the spaces gives the phrase's vocabulary word.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from corpusvec.native.hash_table import EMPTY, HashTable, create_table, find_slot
from corpusvec.native.kernels import kernel
from corpusvec.text.scripts import UNSPACED
from corpusvec.text.strings import to_bytes

Ids = NDArray[np.int32]
Joints = NDArray[np.uint8]

BREAK, ADJACENT, HYPHEN, CAPITALS = range(4)
"""The joint of a word: what separates it from the previous word.

No phrase crosses a `BREAK`, which is a sentence start or dropped punctuation. `CAPITALS` is `ADJACENT` between two
words of which neither is lowercase, and matches like `ADJACENT`.
"""

ATTACHING = rf"{UNSPACED}'\-"
"""Words are joined without a separator next to these characters: 火神山, `mcdonald's`, `l'état`."""

_SEPARATORS = (" _ ", "  ", " - ", "")
_UNDERSCORE_SEPARATOR, _EMPTY_SEPARATOR, _HYPHEN_SEPARATOR, _NO_SEPARATOR = range(len(_SEPARATORS))


class PhraseSpans(NamedTuple):
    """Phrase matches in a token sequence, sorted by start and then by end.

    Attributes:
        starts: The index of each match's first token.
        ends: The index after its last token.
        phrases: The index of the matched phrase.
    """

    starts: Ids
    ends: Ids
    phrases: Ids


class PhraseTrie:
    """A word-level trie of phrases.

    Node w is the word with id w. The edges are a hash table from (node, word, joint) to the child node.

    Attributes:
        keys: The phrase keys.
        words: The vocabulary word of each phrase.
    """

    def __init__(self, keys: Sequence[str] | pa.Array) -> None:
        self.keys = keys.cast(pa.string()) if isinstance(keys, pa.Array) else pa.array(keys, pa.string())
        self.words = format_phrases(self.keys)
        parts, joints = decode_keys(self.keys)
        encoded = parts.values.dictionary_encode()
        self._parts = encoded.dictionary
        self._edges = create_table(len(encoded))
        self._node_phrases, self._has_edges = _build_trie(
            encoded.indices.to_numpy(), joints, parts.offsets.to_numpy(), len(self._parts), self._edges
        )

    def __len__(self) -> int:
        return len(self.keys)

    def find_all(self, tokens: pa.DictionaryArray, joints: Joints) -> PhraseSpans:
        """Return every match in `tokens` with their `joints`, including nested and overlapping matches."""
        ids = lookup_ids(self._parts, tokens)
        matches = np.empty((3, len(ids)), np.int32)
        while True:
            match_count = _find_matches(ids, joints, self._edges, self._node_phrases, self._has_edges, matches)
            if match_count <= matches.shape[1]:
                return PhraseSpans(*matches[:, :match_count])
            matches = np.empty((3, match_count), np.int32)

    def match_longest(self, tokens: pa.DictionaryArray, joints: Joints) -> tuple[Ids, NDArray[np.bool_]]:
        """Find the leftmost-longest matches in `tokens` with their `joints`.

        Returns:
            The token ids, where the first token of a match has `len(tokens.dictionary) + phrase_index`, and a mask that
            is False for the other tokens of each match.
        """
        ids = tokens.indices.to_numpy().copy()
        keep_mask = np.ones(len(tokens), np.bool_)
        _replace_longest(self.find_all(tokens, joints), len(tokens.dictionary), ids, keep_mask)
        return ids, keep_mask

    def merge_phrases(self, texts: pa.Array, joints: Joints) -> tuple[pa.Array, Joints]:
        """Replace each leftmost-longest match with one token.

        Args:
            texts: Tokenized texts of `SENTENCES_TYPE`.
            joints: The joint before each token.

        Returns:
            The merged texts and their joints.
        """
        sentences = texts.values
        tokens = sentences.values
        ids, keep_mask = self.match_longest(tokens, joints)
        kept_ids = pa.array(ids[keep_mask]).dictionary_encode()
        # A phrase may equal an existing word, and an Arrow dictionary must not have duplicates.
        words = pa.concat_arrays([tokens.dictionary, self.words]).take(kept_ids.dictionary).dictionary_encode()
        merged = pa.DictionaryArray.from_arrays(words.indices.take(kept_ids.indices), words.dictionary)
        starts = np.append(0, np.cumsum(keep_mask)).astype(np.int32).take(sentences.offsets.to_numpy())
        return pa.ListArray.from_arrays(texts.offsets, pa.ListArray.from_arrays(starts, merged)), joints[keep_mask]


def lookup_ids(words: pa.Array, tokens: pa.DictionaryArray) -> Ids:
    """Return the index of each of `tokens` in `words`, or -1."""
    word_indices = pc.index_in(tokens.dictionary, value_set=words).fill_null(-1).to_numpy()
    return np.asarray(word_indices.take(tokens.indices.to_numpy()))


def read_joints(documents: pa.RecordBatch) -> Joints:
    """Return the concatenated joints of `documents`, a batch of the tokens stage."""
    data, offsets = to_bytes(documents["joints"].view(pa.string()))
    return data[offsets[0] : offsets[-1]].copy()


def build_phrase_keys(texts: pa.Array, joints: Joints) -> pa.Array:
    """Return the key of each of `texts` (`SENTENCES_TYPE`) that has several words and no inner break in `joints`."""
    starts = texts.values.offsets.to_numpy()[texts.offsets.to_numpy()]
    break_counts = np.diff(np.append(0, np.cumsum(joints == BREAK))[starts])
    keys = encode_keys(pa.ListArray.from_arrays(starts, texts.values.values.dictionary_decode()), joints)
    return keys.filter((np.diff(starts) > 1) & (break_counts == 1))


def encode_keys(parts: pa.ListArray, joints: Joints) -> pa.Array:
    """Return the key of each word list in `parts`. `joints` is aligned with the flattened words."""
    words = parts.values
    is_unspaced = np.array(pc.match_substring_regex(words, f"^[{ATTACHING}]"))
    is_unspaced[1:] |= np.asarray(pc.match_substring_regex(words, f"[{ATTACHING}]$"))[:-1]
    separators = np.where(
        joints == HYPHEN, _HYPHEN_SEPARATOR, np.where(is_unspaced, _EMPTY_SEPARATOR, _UNDERSCORE_SEPARATOR)
    )
    offsets = parts.offsets.to_numpy()
    separators[offsets[offsets < len(words)]] = _NO_SEPARATOR
    prefixed_words = pc.binary_join_element_wise(pa.array(_SEPARATORS).take(separators), words, "")
    return pc.binary_join(pa.ListArray.from_arrays(offsets, prefixed_words), "")


def decode_keys(keys: pa.Array) -> tuple[pa.ListArray, Joints]:
    """Split `keys` into word lists and joints: the inverse of `encode_keys`."""
    fields = pc.split_pattern(pc.binary_join_element_wise("", keys, " "), " ")
    separators = fields.values[::2]
    words = fields.values[1::2]
    joints = np.where(pc.equal(separators, "-"), HYPHEN, ADJACENT).astype(np.uint8)
    return pa.ListArray.from_arrays(fields.offsets.to_numpy() // 2, words), joints


def format_phrases(keys: pa.Array) -> pa.Array:
    """Return the vocabulary word of each of `keys`. Different segmentations of Chinese can give the same word."""
    return pc.replace_substring(keys, " ", "")


@kernel
def _pack_edge_key(node: int, word: int, joint: int) -> int:
    """Pack the source `node`, the `word` id and its `joint` into the hash key of a trie edge."""
    return int(np.int64(node) << 32 | np.int64(word) << 1 | np.int64(joint == HYPHEN))


@kernel
def _build_trie(
    ids: Ids, joints: Joints, starts: Ids, word_count: int, edges: HashTable
) -> tuple[Ids, NDArray[np.bool_]]:
    """Insert the phrases into `edges`. Return each node's phrase index (or `EMPTY`) and whether it has children."""
    node_phrases = np.full(word_count + len(ids), EMPTY, np.int32)
    has_edges = np.zeros(word_count + len(ids), np.bool_)
    for phrase in range(len(starts) - 1):
        node = ids[starts[phrase]]
        for part in range(starts[phrase] + 1, starts[phrase + 1]):
            key = _pack_edge_key(node, ids[part], joints[part])
            slot = find_slot(edges, key)
            if edges[slot, 0] == EMPTY:
                edges[slot, 0], edges[slot, 1] = key, word_count + part
            has_edges[node] = True
            node = edges[slot, 1]
        node_phrases[node] = phrase
    return node_phrases, has_edges


@kernel
def _find_matches(
    ids: Ids, joints: Joints, edges: HashTable, node_phrases: Ids, has_edges: NDArray[np.bool_], matches: Ids
) -> int:
    """Write (start, end, phrase) into the columns of `matches` until it is full, and return the total match count."""
    match_count = 0
    for start in range(len(ids)):
        node = np.int64(ids[start])
        end = start + 1
        while node >= 0 and has_edges[node] and end < len(ids) and joints[end] != BREAK and ids[end] >= 0:
            node = edges[find_slot(edges, _pack_edge_key(int(node), ids[end], joints[end])), 1]
            end += 1
            if node >= 0 and node_phrases[node] >= 0:
                if match_count < matches.shape[1]:
                    matches[0, match_count], matches[1, match_count], matches[2, match_count] = (
                        start,
                        end,
                        node_phrases[node],
                    )
                match_count += 1
    return match_count


@kernel
def _replace_longest(spans: PhraseSpans, phrase_id_offset: int, ids: Ids, keep_mask: NDArray[np.bool_]) -> None:
    """Apply the leftmost-longest of `spans` to `ids` and `keep_mask` in place."""
    previous_end = 0
    for span in range(len(spans.starts)):
        start = spans.starts[span]
        if start >= previous_end and (span + 1 == len(spans.starts) or spans.starts[span + 1] != start):
            previous_end = spans.ends[span]
            ids[start] = phrase_id_offset + spans.phrases[span]
            keep_mask[start + 1 : previous_end] = False
