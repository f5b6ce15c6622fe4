"""Generates phrase candidates without counting every n-gram.

A link is a pair of content words separated by at most two function words. Links are counted first. The candidates are
then the chains of strong links, the runs of capitalized words, the hyphenated terms, and the names (titles and topics)
whose links are frequent.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from corpusvec.native.hash_table import HashTable, create_table, find_slot
from corpusvec.native.kernels import kernel
from corpusvec.text.languages import Language
from corpusvec.text.phrases.matching import BREAK, CAPITALS, HYPHEN, Ids, Joints, PhraseSpans, decode_keys, lookup_ids
from corpusvec.text.phrases.settings import MAX_WORDS
from corpusvec.text.strings import to_bytes

Roles = NDArray[np.uint8]
Links = NDArray[np.int64]
"""Word pairs, each packed as `first_id << 32 | second_id`."""
Rows = NDArray[np.int32]
"""One candidate per row: `2 * word_id + follows_hyphen` for each word, padded with -1. The last column is the source.
"""

CONTENT, FUNCTION, NO_WORD = range(3)
CHAIN, CAPITALIZED, HYPHENATED, NAME = range(4)
ROW_WIDTH = MAX_WORDS + 1
"""One more than the maximum phrase length, so that fragments of longer fixed expressions can be detected."""
NO_LINK = -1

_MAX_FUNCTION_WORDS = 2


def classify_words(words: pa.Array, language: Language) -> Roles:
    """Return the role of each of `words` in `language`: `CONTENT`, `FUNCTION` or `NO_WORD`."""
    # A hyphen is a token if punctuation is kept. Emoticons and masked numbers start with a bracket.
    is_function = pc.is_in(pc.utf8_lower(words), pa.array(["-", *language.stop_words]))
    is_word = pc.match_substring_regex(words, r"^['.]?[\pL\pN]")
    return np.select([np.asarray(is_function), np.asarray(is_word)], [FUNCTION, CONTENT], NO_WORD).astype(np.uint8)


@kernel
def encode_links(ids: Ids, joints: Joints, roles: Roles) -> Links:
    """Return the link that ends at each token, or `NO_LINK`.

    Args:
        ids: The word id of each token, or -1 for a rare word.
        joints: The joint before each token.
        roles: The role of each word id.
    """
    links = np.empty(len(ids), np.int64)
    previous = np.int64(0)
    gap = _MAX_FUNCTION_WORDS + 1
    for token in range(len(ids)):
        # Branch-free, because the sequence of roles is unpredictable.
        word = np.int64(ids[token])
        role = roles[np.uint64(word)] if word >= 0 else NO_WORD
        gap += (_MAX_FUNCTION_WORDS + 1) * ((joints[token] == BREAK) | (role == NO_WORD))
        is_content = role == CONTENT
        links[token] = previous << 32 | word if is_content & (gap <= _MAX_FUNCTION_WORDS) else NO_LINK
        previous, gap = (word, 0) if is_content else (previous, gap + 1)
    return links


class LinkSet:
    """A hash set of `links`."""

    def __init__(self, links: Links) -> None:
        self._table = create_table(len(links))
        _insert_links(self._table, links)

    def contains(self, links: Links) -> NDArray[np.bool_]:
        """Return whether each of `links` is in the set. `NO_LINK` never is."""
        is_member = np.zeros(len(links), np.bool_)
        indices = np.flatnonzero(links != NO_LINK)
        is_member[indices] = _contains_links(self._table, links[indices])
        return is_member


def may_be_frequent(keys: pa.Array, words: pa.Array, roles: Roles, frequent: LinkSet) -> NDArray[np.bool_]:
    """Test which phrases have at most `MAX_WORDS` words, and only frequent words and links.

    Args:
        keys: Phrase keys.
        words: The frequent words.
        roles: The role of each of `words`.
        frequent: The frequent links.

    Returns:
        A boolean for each key.
    """
    parts, joints = decode_keys(keys)
    starts = parts.offsets.to_numpy()
    ids = lookup_ids(words, parts.values.dictionary_encode())
    joints[starts[:-1]] = BREAK
    links = encode_links(ids, joints, roles)
    is_rare = (ids < 0) | ((links != NO_LINK) & ~frequent.contains(links))
    return np.asarray((np.diff(starts) <= MAX_WORDS) & ~np.logical_or.reduceat(is_rare, starts[:-1]))


def extract_candidates(
    ids: Ids, joints: Joints, roles: Roles, is_cased: NDArray[np.bool_], strong: LinkSet, names: PhraseSpans
) -> Rows:
    """Find every occurrence of a candidate in a token sequence.

    Args:
        ids: The word id of each token, or -1 for a rare word.
        joints: The joint before each token.
        roles: The role of each word id.
        is_cased: For each word id, whether it is a content word in a script with letter case.
        strong: The links that may form chains.
        names: The occurrences of titles and topics.

    Returns:
        One row per occurrence.
    """
    strong_link_ends = np.flatnonzero(strong.contains(encode_links(ids, joints, roles)))
    chains = _find_chains(ids, roles, strong_link_ends)
    capitals = np.flatnonzero(joints == CAPITALS)
    neighbors = np.stack([ids[capitals - 1], ids[capitals]])
    # A rare word does not end its run, so that the entire run is dropped.
    capitals = capitals[(is_cased[neighbors] | (neighbors < 0)).all(axis=0)]
    name_spans = names.starts.astype(np.int64), names.ends.astype(np.int64)
    spans = {
        CHAIN: chains,
        CAPITALIZED: _find_runs(capitals),
        HYPHENATED: _find_runs(np.flatnonzero(joints == HYPHEN)),
        NAME: name_spans,
    }
    return np.concatenate(
        [_encode_rows(ids, joints, roles, starts, ends, source) for source, (starts, ends) in spans.items()]
    )


def _find_runs(joined_indices: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the starts and ends of the maximal runs, given the tokens that are joined to their predecessor."""
    return joined_indices[np.diff(joined_indices, prepend=-1) > 1] - 1, joined_indices[
        np.diff(joined_indices, append=-1) != 1
    ] + 1


@kernel
def _insert_links(table: HashTable, links: Links) -> None:
    for link in links:
        table[find_slot(table, link), 0] = link


@kernel
def _contains_links(table: HashTable, links: Links) -> NDArray[np.bool_]:
    is_member = np.empty(len(links), np.bool_)
    for index in range(len(links)):
        is_member[index] = table[find_slot(table, links[index]), 0] == links[index]
    return is_member


@kernel
def _find_chains(ids: Ids, roles: Roles, link_ends: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the starts and ends of all sequences of consecutive links that span at most `ROW_WIDTH` tokens."""
    starts, ends = np.empty(len(link_ends) * MAX_WORDS, np.int64), np.empty(len(link_ends) * MAX_WORDS, np.int64)
    chain_count = 0
    for last_link in range(len(link_ends)):
        link = last_link
        start = link_ends[last_link]
        while link >= 0 and link_ends[link] == start:
            link = link - 1
            start = start - 1
            while roles[ids[start]] != CONTENT:
                start -= 1
            if link_ends[last_link] - start >= ROW_WIDTH:
                break
            starts[chain_count] = start
            ends[chain_count] = link_ends[last_link] + 1
            chain_count += 1
    return starts[:chain_count], ends[:chain_count]


@kernel
def _encode_rows(
    ids: Ids, joints: Joints, roles: Roles, starts: NDArray[np.int64], ends: NDArray[np.int64], source: int
) -> Rows:
    """Encode the spans as `Rows`, skipping those that are too long or contain a rare word or a non-word."""
    rows = np.empty((len(starts), ROW_WIDTH + 1), np.int32)
    row_count = 0
    for span in range(len(starts)):
        start = starts[span]
        is_valid = ends[span] - starts[span] <= ROW_WIDTH
        rows[row_count, :ROW_WIDTH], rows[row_count, ROW_WIDTH] = -1, source
        for token in range(start, min(ends[span], start + ROW_WIDTH)):
            is_valid &= ids[token] >= 0 and roles[ids[token]] != NO_WORD
            rows[row_count, token - start] = 2 * ids[token] + (token > start and joints[token] == HYPHEN)
        row_count += is_valid
    return rows[:row_count]


def to_binary(rows: Rows) -> pa.Array:
    """Convert each of `rows` to one binary value, which Arrow can group and look up."""
    buffers = [None, pa.py_buffer(np.ascontiguousarray(rows))]
    return pa.Array.from_buffers(pa.binary(rows.itemsize * (ROW_WIDTH + 1)), len(rows), buffers).cast(pa.binary())


def from_binary(values: pa.ChunkedArray) -> Rows:
    """Convert the `values` produced by `to_binary` back to rows."""
    data, offsets = to_bytes(values.cast(pa.large_binary()).combine_chunks().view(pa.large_string()))
    return data[offsets[0] : offsets[-1]].view(np.int32).reshape(-1, ROW_WIDTH + 1)
