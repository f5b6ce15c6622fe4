"""Sentence boundary detection and word joints, computed on token ids."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.native.kernels import kernel
from corpusvec.native.simd import prefetch_read
from corpusvec.text.languages import Language
from corpusvec.text.phrases.matching import ADJACENT, BREAK, CAPITALS, HYPHEN

OTHER, CLOSER, QUOTE, PAUSE, LOWER, OPENER, DASH, INNER_DASH, STOP, WORD_STOP, SHORT_STOP = range(11)
"""Token kinds. A `WORD_STOP` is a period attached to a word; a `SHORT_STOP` ends an ordinal or abbreviation."""

_PREFETCH_DISTANCE = 16  # In chunks. The token rows of rare chunks miss the CPU cache.
_PUNCTUATION_BY_KIND = {
    STOP: ".!?。！？｡؟۔।॥։።។៕။",
    CLOSER: ")]}”»）】》」』",
    QUOTE: "\"'",
    PAUSE: ",;:，；：、",
    DASH: "-‐‑",
}


def classify_tokens(tokens: pa.Array, language: Language) -> np.ndarray:
    """Return the kind of each of `tokens` for sentence boundary detection in `language`."""
    kinds_by_token = {
        token: kind for kind, group in (_PUNCTUATION_BY_KIND | {OPENER: language.openers}).items() for token in group
    }
    indices = pc.index_in(tokens, pa.array(kinds_by_token, tokens.type)).fill_null(-1).to_numpy()
    kinds = np.array([*kinds_by_token.values(), OTHER], np.int32)[indices]
    kinds[pc.utf8_is_lower(tokens).to_numpy(zero_copy_only=False)] = LOWER
    return kinds


def refine_kinds(kinds: np.ndarray, ids: np.ndarray, starts: np.ndarray, tokens: pa.Array, language: Language) -> None:
    """Reclassify in place the dashes and periods that are attached to other tokens.

    Args:
        kinds: The kind of each token occurrence.
        ids: The index in `tokens` of each occurrence.
        starts: The offsets of the chunks in `kinds` and `ids`.
        tokens: The token strings.
        language: Provides the pattern of ordinals and abbreviations.
    """
    is_inside_chunk = np.ones(len(kinds) + 1, np.bool_)
    is_inside_chunk[starts] = False
    kinds[(kinds == DASH) & is_inside_chunk[:-1] & is_inside_chunk[1:]] = INNER_DASH
    if language.starts_with_capital:
        stops = np.flatnonzero((kinds == STOP) & is_inside_chunk[:-1])
        stops = stops[np.asarray(pc.equal(tokens.take(ids[stops]), "."))]
        is_shortened = pc.match_substring_regex(tokens.take(ids[stops - 1]), f"^(?:{language.shortened})$")
        kinds[stops] = np.where(is_shortened, SHORT_STOP, WORD_STOP)


@kernel
def _continues_sentence(stop_kind: int, is_closed: bool, kind: int) -> bool:
    """Return whether a token of `kind` continues the sentence after a stop and any closing punctuation."""
    if stop_kind == SHORT_STOP:
        return kind != OPENER
    return kind == PAUSE or (kind == LOWER and (is_closed or stop_kind == WORD_STOP))


@kernel
def split_sentences(
    chunks: np.ndarray,
    text_offsets: np.ndarray,
    chunk_starts: np.ndarray,
    chunk_tokens: np.ndarray,
    surface: bool,
    output_ids: np.ndarray,
    sentence_ends: np.ndarray,
) -> np.ndarray:
    """Expand chunks to tokens and split them into sentences. Sentences without a word are omitted.

    A sentence ends at a line break, or after a stop and its closing quotes and brackets, unless the next token
    continues it, as in `"Why?" he asked`.

    Args:
        chunks: The chunk ids of all texts. Chunk 0 is a line break.
        text_offsets: The offsets of the texts in `chunks`.
        chunk_starts: The offset of each chunk's rows in `chunk_tokens`.
        chunk_tokens: Rows of (token id, word id or -1, kind).
        surface: Whether to write the ids of all tokens instead of the ids of words.
        output_ids: Receives the ids.
        sentence_ends: Receives the offsets of the sentences in `output_ids`.

    Returns:
        The offsets of the texts in `sentence_ends`.
    """
    text_ends = np.zeros(len(text_offsets), np.int32)
    sentence_ends[0] = output_size = sentence_count = 0
    for text in range(len(text_offsets) - 1):
        stop_kind = OTHER
        is_closed = False
        has_word = False
        for position in range(text_offsets[text], text_offsets[text + 1] + 1):
            if position + 2 * _PREFETCH_DISTANCE < len(chunks):
                prefetch_read(chunk_starts, chunks[np.uint64(position + 2 * _PREFETCH_DISTANCE)])
                prefetch_read(
                    chunk_tokens,
                    3 * np.int64(chunk_starts[np.uint64(chunks[np.uint64(position + _PREFETCH_DISTANCE)])]),
                )
            chunk = np.uint64(chunks[np.uint64(position)] if position < text_offsets[text + 1] else 0)
            first_row = chunk_starts[chunk]
            for row in range(first_row, chunk_starts[chunk + np.uint64(1)]):
                word = chunk_tokens[np.uint64(row), 1]
                kind = chunk_tokens[np.uint64(row), 2]
                if stop_kind and (kind == CLOSER or (kind == QUOTE and row > first_row)):
                    is_closed = True
                elif chunk == 0 or (stop_kind and kind < STOP):
                    if chunk == 0 or not _continues_sentence(stop_kind, is_closed, kind):
                        if has_word:
                            sentence_count += 1
                            sentence_ends[sentence_count] = output_size
                        output_size = sentence_ends[sentence_count]
                        has_word = False
                    stop_kind = OTHER
                    is_closed = False
                stop_kind = kind if kind >= STOP else stop_kind
                has_word |= word >= 0
                output_ids[np.uint64(output_size)] = chunk_tokens[np.uint64(row), 0] if surface else word
                output_size += chunk != 0 and (surface or word >= 0)
        text_ends[text + 1] = sentence_count
    return text_ends


@kernel
def find_joints(chunks: np.ndarray, chunk_starts: np.ndarray, chunk_tokens: np.ndarray, joints: np.ndarray) -> None:
    """Write the joint before each word to `joints`. The caller marks the sentence starts.

    `chunks`, `chunk_starts` and `chunk_tokens` are as in `split_sentences`.
    """
    word_count = 0
    joint = BREAK
    was_capital = False
    for chunk in chunks:
        for row in range(chunk_starts[np.uint64(chunk)], chunk_starts[np.uint64(chunk + 1)]):
            if chunk_tokens[np.uint64(row), 1] >= 0:
                is_capital = chunk_tokens[np.uint64(row), 2] != LOWER
                joints[np.uint64(word_count)] = CAPITALS if (joint == ADJACENT) & was_capital & is_capital else joint
                word_count = word_count + 1
                joint = ADJACENT
                was_capital = is_capital
            else:
                joint = HYPHEN if joint == ADJACENT and chunk_tokens[np.uint64(row), 2] == INNER_DASH else BREAK


@kernel
def renumber_ids(ids: np.ndarray, size: int) -> np.ndarray:
    """Renumber `ids`, all below `size`, in place in order of first occurrence. Return the old id of each new id."""
    new_ids = np.zeros(size, np.int32)
    old_ids = np.zeros(size, np.int32)
    used_count = 0
    for position in range(len(ids)):
        old_id = np.uint64(ids[position])
        if new_ids[old_id] == 0:
            old_ids[used_count] = old_id
            used_count += 1
            new_ids[old_id] = used_count
        ids[position] = new_ids[old_id] - 1
    return old_ids[:used_count]
