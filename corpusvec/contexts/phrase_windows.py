"""Window contexts in text with phrases. A phrase is an additional token that overlaps its words in a lattice.

Any two non-overlapping tokens form a pair, whose distance is the number of words between them plus 1. Pairs of words
are therefore the same as without phrases, and the words of a phrase are never its contexts.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpusvec.contexts.pair_arrays import BOUNDARY, Ids
from corpusvec.contexts.subsampling import is_phrase_kept
from corpusvec.native.kernels import kernel
from corpusvec.text.phrases.matching import PhraseSpans
from corpusvec.text.phrases.settings import MAX_WORDS

Shapes = NDArray[np.uint8]

MAX_PHRASE_SPAN = 128
"""The maximum array distance of a pair. Phrases add no word distance, so a long run of them would be quadratic."""

_SPAN_LENGTH, _WORD_COUNT, _IS_WORD = range(3)


class TokenLattice(NamedTuple):
    """Tokens ordered by start, with a phrase before its first word and a `BOUNDARY` after each sentence."""

    ids: Ids
    shapes: Shapes
    """Shape (tokens, 3): the number of array positions that a token spans, its word count, and whether it is a word."""


@kernel
def build_token_lattice(
    ids: Ids,
    sentence_starts: Ids,
    document_starts: Ids,
    document_hashes: NDArray[np.int64],
    keep_probabilities: NDArray[np.float64],
    seed: int,
    spans: PhraseSpans,
) -> TokenLattice:
    """Compact `ids` like `compact_sentences`, and insert the phrases that survive subsampling.

    Args:
        ids: The word id of each token, after subsampling. Dropped tokens are negative.
        sentence_starts: The Arrow list offsets of the sentences in `ids`.
        document_starts: The Arrow list offsets of the documents in the sentences.
        document_hashes: The content hash of each document.
        keep_probabilities: The keep probability of each vocabulary entry.
        seed: The subsampling seed.
        spans: The phrase occurrences, ordered by start.

    Returns:
        The lattice of words and phrases.
    """
    capacity = len(ids) + len(sentence_starts) + len(spans.starts)
    lattice_ids = np.empty(capacity, np.int32)
    shapes = np.ones((capacity, 3), np.uint8)
    sizes_after = np.empty(len(ids), np.int32)
    phrase_positions = np.full(len(spans.starts), -1, np.int32)
    size = span = 0
    for document in range(len(document_hashes)):
        document_start = sentence_starts[document_starts[document]]
        document_hash = document_hashes[document]
        for sentence in range(document_starts[document], document_starts[document + 1]):
            for token in range(sentence_starts[sentence], sentence_starts[sentence + 1]):
                while span < len(phrase_positions) and spans.starts[span] == token:
                    phrase = spans.phrases[span]
                    if is_phrase_kept(
                        keep_probabilities[phrase],
                        seed,
                        document_hash,
                        token - document_start,
                        spans.ends[span] - token,
                    ):
                        lattice_ids[size] = phrase
                        phrase_positions[span] = size
                        shapes[size, _IS_WORD] = 0
                        size += 1
                    span += 1
                lattice_ids[size] = word = ids[token]
                size += word >= 0
                sizes_after[token] = size
            lattice_ids[size] = BOUNDARY
            size += 1
    for kept_span in np.flatnonzero(phrase_positions >= 0):
        position = phrase_positions[kept_span]
        end = sizes_after[spans.ends[kept_span] - 1]
        shapes[position, _SPAN_LENGTH], shapes[position, _WORD_COUNT] = (
            end - position,
            shapes[position:end, _IS_WORD].sum(),
        )
    return TokenLattice(lattice_ids[:size], shapes[:size])


@kernel
def write_window_contexts(
    ids: Ids, shapes: Shapes, center: int, window: int, contexts: Ids, offsets: Ids, size: int
) -> int:
    """Append the contexts of one lattice token to the output arrays.

    Args:
        ids: The `TokenLattice.ids`.
        shapes: The `TokenLattice.shapes`.
        center: The position of the token.
        window: The maximum distance, in words.
        contexts: Receives the context ids.
        offsets: Receives their signed distances.
        size: The number of entries already in `contexts` and `offsets`.

    Returns:
        The new number of entries.
    """
    words_passed = np.int64(0)
    for steps_back in range(1, min(center, MAX_PHRASE_SPAN) + 1):
        position = np.uint64(center - steps_back)
        # A phrase that starts outside the window can end inside it.
        if ids[position] == BOUNDARY or words_passed >= window + MAX_WORDS:
            break
        words_passed += np.int64(shapes[position, _IS_WORD])
        distance = words_passed - np.int64(shapes[position, _WORD_COUNT]) + 1
        contexts[np.uint64(size)] = ids[position]
        offsets[np.uint64(size)] = -distance
        size += (distance <= window) & (shapes[position, _SPAN_LENGTH] <= steps_back)
    distance = np.int64(1)
    for steps_forward in range(np.int64(shapes[center, _SPAN_LENGTH]), MAX_PHRASE_SPAN + 1):
        position = np.uint64(center + steps_forward)
        if ids[position] == BOUNDARY or distance > window:
            break
        contexts[np.uint64(size)] = ids[position]
        offsets[np.uint64(size)] = distance
        size += 1
        distance += np.int64(shapes[position, _IS_WORD])
    return size
