"""Window contexts: the words within a fixed distance.

Pairs are labelled with their offset, which plain windows ignore.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from corpusvec.contexts.kind import ContextKind
from corpusvec.contexts.labelled import LabelledPairs
from corpusvec.contexts.pair_arrays import BOUNDARY, Ids, Pairs
from corpusvec.contexts.phrase_windows import (
    MAX_PHRASE_SPAN,
    Shapes,
    TokenLattice,
    build_token_lattice,
    write_window_contexts,
)
from corpusvec.contexts.subsampling import subsample_tokens
from corpusvec.contexts.vocabulary import Vocabulary
from corpusvec.native.kernels import kernel
from corpusvec.text.phrases.matching import read_joints

if TYPE_CHECKING:
    from corpusvec.contexts.settings import ContextSettings

PAIR_BATCH_SIZE = 500_000


def compute_distance_weights(settings: "ContextSettings") -> NDArray[np.int64]:
    """Return the weights of distances 1 to `settings.window` as integers, whose sums are exact in any order."""
    distances = np.arange(1, settings.window + 1, dtype=np.int64)
    if settings.weighting == "linear":
        return settings.window + 1 - distances
    if settings.weighting == "harmonic":
        return math.lcm(*range(1, settings.window + 1)) // distances
    return np.ones_like(distances)


def select_tokens(
    documents: pa.RecordBatch, vocabulary: Vocabulary, settings: "ContextSettings"
) -> tuple[Ids] | TokenLattice:
    """Look up the tokens of `documents` in `vocabulary`, and subsample them according to `settings`.

    Returns:
        A 1-tuple of the compacted ids, or a `TokenLattice` if the vocabulary has phrases.
    """
    sentences = documents["sentences"].values
    sentence_starts = sentences.offsets.to_numpy()
    layout = sentence_starts, documents["sentences"].offsets.to_numpy(), documents["hash"].to_numpy()
    keep_probabilities = vocabulary.compute_keep_probabilities(settings.subsample)
    preserve_context = settings.subsample is None
    ids = subsample_tokens(
        vocabulary.lookup_ids(sentences.values), *layout, keep_probabilities, settings.seed, preserve_context
    )
    if not vocabulary.phrases:
        return (compact_sentences(ids, *layout[:2]),)
    spans = vocabulary.find_phrase_spans(sentences.values, read_joints(documents))
    return build_token_lattice(ids, *layout, keep_probabilities, settings.seed, spans)


def repeat_per_token(values: np.ndarray, documents: pa.RecordBatch, ids: Ids) -> np.ndarray:
    """Repeat the item of `values` for each of `documents` over its part of `ids`, which is from `select_tokens`."""
    sentence_values = np.repeat(values, np.diff(documents["sentences"].offsets.to_numpy()))
    return np.repeat(sentence_values, np.diff(np.flatnonzero(ids == BOUNDARY), prepend=-1))


def extract_window_pairs(
    ids: Ids, settings: "ContextSettings", shapes: Shapes | None = None
) -> Iterator[LabelledPairs]:
    """Yield the window pairs for `settings` in bounded batches.

    `ids` and `shapes` are the result of `select_tokens`.
    """
    window = settings.window
    distance_weights = compute_distance_weights(settings)
    label_names = pa.array([f"{offset:+}" for offset in range(-window, window + 1)])
    label_weights = np.concatenate([distance_weights[::-1], [0], distance_weights]).astype(np.int32)
    write_pairs = partial(_write_pairs, ids) if shapes is None else partial(_write_lattice_pairs, ids, shapes)
    start = 0
    while start < len(ids):
        words, starts = np.empty((2, PAIR_BATCH_SIZE // (2 * window) + 1), np.int32)
        contexts, pair_weights, labels = np.empty((3, PAIR_BATCH_SIZE + 2 * MAX_PHRASE_SPAN), np.int32)
        token_count, start = write_pairs(start, label_weights, Pairs(words, starts, contexts, pair_weights), labels)
        pair_count = starts[token_count]
        pairs = Pairs(words[:token_count], starts[: token_count + 1], contexts[:pair_count], pair_weights[:pair_count])
        yield LabelledPairs(pairs, labels[:pair_count], label_names)


def _extract_pairs(
    documents: pa.RecordBatch, vocabulary: Vocabulary, settings: "ContextSettings"
) -> Iterator[LabelledPairs]:
    ids, *shapes = select_tokens(documents, vocabulary, settings)
    return extract_window_pairs(ids, settings, *shapes)


KIND = ContextKind(
    stage="tokens",
    columns=lambda vocabulary: ["hash", "sentences", "joints"] if vocabulary.phrases else ["hash", "sentences"],
    extract_pairs=_extract_pairs,
    compute_weights=compute_distance_weights,
    specific_settings=frozenset({"window", "weighting", "positional"}),
    subsample=None,
    is_plain=lambda settings: not settings.positional,
)


@kernel
def compact_sentences(ids: Ids, sentence_starts: Ids, document_starts: Ids) -> Ids:
    """Remove dropped tokens, closing their gaps, and put a `BOUNDARY` after each sentence.

    Args:
        ids: The word id of each token. Dropped tokens are negative.
        sentence_starts: The Arrow list offsets of the sentences in `ids`.
        document_starts: The Arrow list offsets of the documents in the sentences.

    Returns:
        The remaining ids and the boundaries.
    """
    compacted = np.empty(len(ids) + len(sentence_starts), np.int32)
    pair_count = 0
    for sentence in range(document_starts[0], document_starts[-1]):
        for word in ids[sentence_starts[sentence] : sentence_starts[sentence + 1]]:
            # Always written and conditionally counted, as a branch would be mispredicted.
            compacted[np.uint64(pair_count)] = word
            pair_count += word >= 0
        compacted[pair_count] = BOUNDARY
        pair_count += 1
    return compacted[:pair_count]


@kernel
def _write_pairs(ids: Ids, start: int, label_weights: Ids, out: Pairs, labels: Ids) -> tuple[int, int]:
    """Fill `out` and `labels` with the pairs from position `start`. Returns the token count and the next position."""
    window = len(label_weights) // 2
    end = min(start + len(out.words) - 1, len(ids))
    token_count = pair_count = out.starts[0] = 0
    for center in range(start, end):
        if ids[center] == BOUNDARY:
            continue
        left = center
        while left > max(center - window, 0) and ids[left - 1] != BOUNDARY:
            left -= 1
        for position in range(left, min(center + window + 1, len(ids))):
            # Unsigned indices avoid numba's check for negative indices.
            context = ids[np.uint64(position)]
            label = np.uint64(position - center + window)
            pair_index = np.uint64(pair_count)
            if context == BOUNDARY:
                break
            if position != center:
                out.contexts[pair_index] = context
                out.weights[pair_index] = label_weights[label]
                labels[pair_index] = label
                pair_count += 1
        out.words[token_count] = ids[center]
        out.starts[token_count + 1] = pair_count
        token_count += 1
    return token_count, end


@kernel
def _write_lattice_pairs(
    ids: Ids, shapes: Shapes, center: int, label_weights: Ids, out: Pairs, labels: Ids
) -> tuple[int, int]:
    """Fill `out` and `labels` like `_write_pairs`, from position `center` of a token lattice."""
    window = len(label_weights) // 2
    token_count = pair_count = out.starts[0] = 0
    while center < len(ids) and token_count + 1 < len(out.starts) and pair_count + 2 * MAX_PHRASE_SPAN < len(labels):
        if ids[center] != BOUNDARY:
            pair_count = write_window_contexts(ids, shapes, center, window, out.contexts, labels, pair_count)
            out.words[token_count] = ids[center]
            out.starts[token_count + 1] = pair_count
            token_count += 1
        center += 1
    for pair in range(pair_count):
        labels[pair] += window
        out.weights[pair] = label_weights[labels[pair]]
    return token_count, center
