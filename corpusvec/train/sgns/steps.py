"""SGD kernels for skip-gram and CBOW with negative sampling.

Both score a hidden vector h against a few rows c of the table, with the label y = 1 for a positive (observed) row and
y = 0 for a negative sample:

    g = learning_rate * weight * (y - sigmoid(h . c))        h += sum(g * c)        c += g * h

Each positive has weight 1, and the negatives have a total weight of `negatives` per positive. The expected update
therefore equals word2vec's for any number of negatives. The negatives are a sliding window over `negative_ids`: most
are still in the CPU cache from the previous update, and the new ones are prefetched during it.

The table is a flat array of the word rows followed by the context rows, which are addressed by element offset.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpusvec.contexts.pair_arrays import Ids, Pairs
from corpusvec.linalg import Float32Matrix
from corpusvec.native.kernels import kernel
from corpusvec.native.simd import (
    SIMD_WIDTH,
    allocate_aligned_zeros,
    broadcast,
    load,
    multiply_add,
    prefetch,
    reduce_sum,
    store,
)

# How far the window of negatives advances per update. Each new row is a cache miss.
SKIP_GRAM_NEW_NEGATIVES = 2
CBOW_NEW_NEGATIVES = 4  # A CBOW update has so few negatives that most must be new.
BLOCK_ROWS = 4
"""The number of rows processed in one pass over h."""
MAX_POSITIVES = 10
"""The maximum number of contexts per update. A single update with more would overshoot."""

_PREFETCH_SLOTS = 8
_MAX_SCORE = 8
_BINS_PER_UNIT = 128
_SCORES = np.linspace(-_MAX_SCORE, _MAX_SCORE, 2 * _MAX_SCORE * _BINS_PER_UNIT + 1)
_SIGMOID_TABLE = np.stack([1 / (1 + np.exp(-_SCORES)), np.logaddexp(0, _SCORES)], axis=1).astype(np.float32)
"""For each score x: sigmoid(x), and softplus(x), which is the loss of a negative sample."""


class Workspace(NamedTuple):
    """Scratch arrays for one thread.

    Attributes:
        hidden: The hidden vector h.
        hidden_update: The change to h, in CBOW.
        row_offsets: The rows of the current update, positives first.
        coefficients: For each of those rows, the score h . c, which is then replaced by g.
        prefetch_offsets: The rows to prefetch for the next update.
    """

    hidden: Float32Matrix
    hidden_update: Float32Matrix
    row_offsets: NDArray[np.int64]
    coefficients: Float32Matrix
    prefetch_offsets: NDArray[np.int64]
    """The rows to fetch for the next step."""

    @classmethod
    def allocate(cls, width: int, max_noise: int) -> "Workspace":
        """Allocate arrays for vectors of `width` dimensions and up to `max_noise` negatives per update."""
        row_count = MAX_POSITIVES + max_noise + BLOCK_ROWS
        hidden, hidden_update = allocate_aligned_zeros(2, width)
        return cls(
            hidden,
            hidden_update,
            np.zeros(row_count, np.int64),
            np.zeros(row_count, np.float32),
            np.zeros(_PREFETCH_SLOTS, np.int64),
        )


def count_new_negatives(pairs: Pairs, method: str) -> NDArray[np.int32]:
    """Return how many new negative samples each token of `pairs` consumes when training with `method`."""
    if method == "cbow":
        return np.full_like(pairs.words, CBOW_NEW_NEGATIVES)
    return -(-np.diff(pairs.starts) // MAX_POSITIVES) * SKIP_GRAM_NEW_NEGATIVES


def count_reserved_negatives(max_noise: int) -> int:
    """Return how many extra samples must precede the new ones to fill the first window of `max_noise` negatives."""
    return max_noise + BLOCK_ROWS


@kernel
def _append_negatives(
    workspace: Workspace,
    positive_count: int,
    negative_count: int,
    negative_ids: Ids,
    step: int,
    new_count: int,
    first_context: int,
    width: int,
) -> int:
    """Append negatives to `workspace.row_offsets`, rounding up to a full block, and return the total row count."""
    row_count = positive_count + negative_count + -(positive_count + negative_count) % BLOCK_ROWS
    # The window is read backward, so that an update of any size includes the newest samples.
    newest = len(workspace.row_offsets) - MAX_POSITIVES + (step + 1) * new_count - 1
    for index in range(row_count - positive_count):
        workspace.row_offsets[positive_count + index] = (first_context + negative_ids[newest - index]) * width
    for index in range(new_count):
        workspace.prefetch_offsets[2 * index] = (
            first_context + negative_ids[min(newest + new_count - index, len(negative_ids) - 1)]
        ) * width
    return row_count


@kernel
def _apply_update(
    table: Float32Matrix,
    workspace: Workspace,
    target: Float32Matrix,
    offset: int,
    positive_count: int,
    row_count: int,
    negatives: int,
    learning_rate: float,
) -> float:
    """Apply one SGD update to the rows in `workspace`, add h's update to `target` at `offset`, and return the loss."""
    hidden, _, row_offsets, coefficients, prefetch_offsets = workspace
    width = len(hidden)
    for block in range(0, row_count, BLOCK_ROWS):
        offset_0, offset_1, offset_2, offset_3 = (
            row_offsets[block],
            row_offsets[block + 1],
            row_offsets[block + 2],
            row_offsets[block + 3],
        )
        prefetch_offset = prefetch_offsets[block // BLOCK_ROWS % _PREFETCH_SLOTS]
        dot_0 = dot_1 = dot_2 = dot_3 = broadcast(0)
        for lane in range(0, width, SIMD_WIDTH):
            prefetch(table, prefetch_offset + lane)
            hidden_values = load(hidden, lane)
            dot_0 = multiply_add(hidden_values, load(table, offset_0 + lane), dot_0)
            dot_1 = multiply_add(hidden_values, load(table, offset_1 + lane), dot_1)
            dot_2 = multiply_add(hidden_values, load(table, offset_2 + lane), dot_2)
            dot_3 = multiply_add(hidden_values, load(table, offset_3 + lane), dot_3)
        coefficients[block], coefficients[block + 1] = reduce_sum(dot_0), reduce_sum(dot_1)
        coefficients[block + 2], coefficients[block + 3] = reduce_sum(dot_2), reduce_sum(dot_3)

    loss = np.float32(0)
    noise_weight = np.float32(positive_count * negatives) / np.float32(row_count - positive_count)
    for row in range(row_count):
        sign, weight = (np.float32(-1), np.float32(1)) if row < positive_count else (np.float32(1), noise_weight)
        position = sign * coefficients[row] * np.float32(_BINS_PER_UNIT) + np.float32(_MAX_SCORE * _BINS_PER_UNIT + 0.5)
        position = position if position > 0 else np.float32(0)  # Also maps NaN to a valid index.
        index = np.uint32(min(position, np.float32(len(_SIGMOID_TABLE) - 1)))
        coefficients[row] = -sign * weight * np.float32(learning_rate) * _SIGMOID_TABLE[index, 0]
        loss += weight * _SIGMOID_TABLE[index, 1]

    for block in range(0, row_count, BLOCK_ROWS):
        offset_0, offset_1, offset_2, offset_3 = (
            row_offsets[block],
            row_offsets[block + 1],
            row_offsets[block + 2],
            row_offsets[block + 3],
        )
        scale_0, scale_1 = broadcast(coefficients[block]), broadcast(coefficients[block + 1])
        scale_2, scale_3 = broadcast(coefficients[block + 2]), broadcast(coefficients[block + 3])
        prefetch_offset = prefetch_offsets[(row_count + block) // BLOCK_ROWS % _PREFETCH_SLOTS]
        for lane in range(0, width, SIMD_WIDTH):
            prefetch(table, prefetch_offset + lane)
            hidden_values, updated_target = load(hidden, lane), load(target, offset + lane)
            for start, scale in ((offset_0, scale_0), (offset_1, scale_1), (offset_2, scale_2), (offset_3, scale_3)):
                row_values = load(table, start + lane)
                updated_target = multiply_add(scale, row_values, updated_target)
                store(table, start + lane, multiply_add(scale, hidden_values, row_values))
            store(target, offset + lane, updated_target)
    return float(loss)


@kernel
def update_skip_gram(
    table: Float32Matrix,
    first_context: int,
    pairs: Pairs,
    negative_ids: Ids,
    negatives: int,
    max_noise: int,
    learning_rate: float,
    workspace: Workspace,
) -> float:
    """Train skip-gram on a batch, with h a word's row and its contexts as the positives.

    Args:
        table: The flattened word and context rows, modified in place.
        first_context: The row index at which the contexts start.
        pairs: The tokens and their contexts.
        negative_ids: Context ids: `count_reserved_negatives` of them, then those of `count_new_negatives`.
        negatives: The total weight of the negatives per positive, k.
        max_noise: The maximum number of negatives per update, before rounding up to a block.
        learning_rate: The SGD step size.
        workspace: The calling thread's scratch arrays.

    Returns:
        The total loss.
    """
    words, starts, contexts, _ = pairs
    width = len(workspace.hidden)
    step = 0
    loss = 0.0
    for group in range(len(words)):
        next_group = min(group + 1, len(words) - 1)
        # Odd slots prefetch the next token's word and its last three contexts. Even slots are for negatives.
        workspace.prefetch_offsets[1] = words[next_group] * width
        for index in range(3):
            workspace.prefetch_offsets[3 + 2 * index] = (
                first_context + contexts[max(starts[next_group + 1] - 1 - index, 0)]
            ) * width
        offset = words[group] * width
        for start in range(starts[group], starts[group + 1], MAX_POSITIVES):
            positive_count = min(starts[group + 1] - start, MAX_POSITIVES)
            for index in range(positive_count):
                workspace.row_offsets[index] = (first_context + contexts[start + index]) * width
            negative_count = min(positive_count * negatives, max_noise)
            row_count = _append_negatives(
                workspace,
                positive_count,
                negative_count,
                negative_ids,
                step,
                SKIP_GRAM_NEW_NEGATIVES,
                first_context,
                width,
            )
            for lane in range(0, width, SIMD_WIDTH):
                store(workspace.hidden, lane, load(table, offset + lane))
            loss += _apply_update(table, workspace, table, offset, positive_count, row_count, negatives, learning_rate)
            step += 1
    return loss


@kernel
def update_cbow(
    table: Float32Matrix,
    first_context: int,
    pairs: Pairs,
    negative_ids: Ids,
    negatives: int,
    max_noise: int,
    learning_rate: float,
    workspace: Workspace,
) -> float:
    """Train CBOW on a batch, and return the total loss. The arguments are those of `update_skip_gram`.

    h is the mean of the window's word rows. As in word2vec, each of those rows receives the full update of h.
    """
    words, starts, contexts, _ = pairs
    hidden, hidden_update = workspace.hidden, workspace.hidden_update
    width = len(hidden)
    loss = 0.0
    for group in range(len(words)):
        start, end = starts[group], starts[group + 1]
        next_group = min(group + 1, len(words) - 1)
        if start == end:
            continue
        workspace.prefetch_offsets[1] = (first_context + words[next_group]) * width
        workspace.prefetch_offsets[3] = contexts[starts[next_group + 1] - 1] * width
        mean_weight = broadcast(1 / (end - start))
        workspace.row_offsets[0] = (first_context + words[group]) * width
        row_count = _append_negatives(
            workspace, 1, min(negatives, max_noise), negative_ids, group, CBOW_NEW_NEGATIVES, first_context, width
        )
        for lane in range(0, width, SIMD_WIDTH):
            # `_apply_update` prefetches only half of the next rows when it has this few blocks.
            prefetch(table, workspace.prefetch_offsets[4] + lane)
            prefetch(table, workspace.prefetch_offsets[6] + lane)
            store(hidden, lane, broadcast(0))
            store(hidden_update, lane, broadcast(0))
        for context in contexts[start:end]:
            for lane in range(0, width, SIMD_WIDTH):
                store(hidden, lane, multiply_add(mean_weight, load(table, context * width + lane), load(hidden, lane)))
        loss += _apply_update(table, workspace, hidden_update, 0, 1, row_count, negatives, learning_rate)
        for context in contexts[start:end]:
            for lane in range(0, width, SIMD_WIDTH):
                offset = context * width + lane
                store(table, offset, multiply_add(broadcast(1), load(hidden_update, lane), load(table, offset)))
    return loss
