"""Greedy decoding in spaCy's non-monotonic arc-eager transition system (Honnibal and Johnson 2015).

A move shifts the next word onto the stack, reduces the top word, adds a left or right arc between the two, or marks a
sentence break. A word that is reduced before it has a head returns to the buffer (unshift).
"""

import numpy as np
from numpy.typing import NDArray

from corpusvec.native.kernels import kernel
from corpusvec.native.simd import SIMD_WIDTH, broadcast, load, maximum, multiply_add, store
from corpusvec.text.parser.layers import DenseLayer, FloatArray

MOVES = "SDLRB"
"""spaCy's letter for each move type."""
SHIFT, REDUCE, LEFT, RIGHT, BREAK = range(len(MOVES))

FEATURE_COUNT = 8
MAXOUT_PIECES = 2
NONE = -1


@kernel
def _score_moves(
    contributions: FloatArray,
    row_offset: int,
    features: tuple[int, ...],
    bias: FloatArray,
    upper: DenseLayer,
    hidden: FloatArray,
    scores: FloatArray,
) -> None:
    """Compute `scores = upper(maxout(bias + sum of the feature words' contributions))`, with `hidden` as scratch space.

    The last row of `contributions` represents an empty feature slot.
    """
    width = upper.input_size
    ones = broadcast(1)
    for unit in range(0, width, SIMD_WIDTH):
        sum0 = load(bias, unit)
        sum1 = load(bias, width + unit)
        for slot in range(FEATURE_COUNT):
            row = row_offset + features[slot] if features[slot] != NONE else len(contributions) - 1
            offset = (row * FEATURE_COUNT + slot) * MAXOUT_PIECES * width + unit
            sum0 = multiply_add(ones, load(contributions, offset), sum0)
            sum1 = multiply_add(ones, load(contributions, offset + width), sum1)
        store(hidden, unit, maximum(sum0, sum1))
    for panel in range(0, upper.output_size, SIMD_WIDTH):
        offset = panel * (width + 1)
        sum0 = load(upper.weights, offset)
        sum1 = broadcast(0)
        for unit in range(0, width, 2):
            sum0 = multiply_add(
                broadcast(hidden[np.uint64(unit)]), load(upper.weights, offset + (unit + 1) * SIMD_WIDTH), sum0
            )
            sum1 = multiply_add(
                broadcast(hidden[np.uint64(unit + 1)]), load(upper.weights, offset + (unit + 2) * SIMD_WIDTH), sum1
            )
        store(scores, panel, multiply_add(ones, sum0, sum1))


@kernel
def decode_greedy(
    contributions: FloatArray,
    row_offsets: NDArray[np.int64],
    starts: NDArray[np.int64],
    bias: FloatArray,
    upper: DenseLayer,
    move_types: NDArray[np.int64],
    heads: NDArray[np.int32],
    moves: NDArray[np.int32],
) -> None:
    """Parse a batch of sentences, writing to `heads` and `moves`. The entries of roots are not modified.

    Args:
        contributions: Each token's input to the hidden layer for each feature slot, and a last row for empty slots.
        row_offsets: The first row of each sentence in `contributions`.
        starts: The offsets of the sentences in `heads` and `moves`, with the final end.
        bias: The bias of the hidden layer.
        upper: The output layer, which scores the moves.
        move_types: The index in `MOVES` of each move.
        heads: Initially zero. Receives each token's 1-based head index within its sentence.
        moves: Receives the move that attached each token.
    """
    hidden = np.empty(upper.input_size, np.float32)
    scores = np.empty(upper.output_size, np.float32)
    # The extra last column is a sentinel: indexing with NONE returns NONE.
    state = np.empty((7, len(contributions) + 1), np.int32)
    stack = state[0]
    buffer = state[1]
    last_left = state[2]
    last_right = state[3]
    previous_right = state[4]
    was_unshifted = state[5]
    starts_sentence = state[6]
    state[:, -1] = NONE
    for sentence in range(len(row_offsets)):
        start = starts[sentence]
        length = starts[sentence + 1] - starts[sentence]
        for word in range(length):
            buffer[word] = length - 1 - word
            last_left[word] = last_right[word] = NONE
            was_unshifted[word] = starts_sentence[word] = 0
        stack_size = 0
        buffer_size = length
        while stack_size or buffer_size:
            top = stack[max(stack_size - 1, NONE)]
            front = buffer[max(buffer_size - 1, NONE)]
            buffer_second = buffer[max(buffer_size - 2, NONE)]
            stack_second = stack[max(stack_size - 2, NONE)]
            stack_third = stack[max(stack_size - 3, NONE)]
            features = (
                front,
                buffer_second,
                top,
                stack_second,
                stack_third,
                last_left[front],
                last_left[top],
                last_right[top],
            )
            _score_moves(contributions, row_offsets[sentence], features, bias, upper, hidden, scores)

            can_link = stack_size > 0 and buffer_size > 0 and starts_sentence[front] == 0
            can_shift = stack_size == 0 or (can_link and buffer_size > 1 and was_unshifted[front] == 0)
            can_break = buffer_size > 1 and buffer_second == front + 1 and starts_sentence[buffer_second] == 0
            valid_mask = can_shift << SHIFT | (stack_size > 0) << REDUCE | can_link << LEFT | can_link << RIGHT
            valid_mask |= can_break << BREAK
            move = NONE
            best_score = np.float32(0)
            for candidate in range(len(move_types)):
                if valid_mask >> move_types[candidate] & 1 and (move == NONE or scores[candidate] > best_score):
                    move = candidate
                    best_score = scores[candidate]

            move_type = move_types[move]
            if move_type == BREAK:
                starts_sentence[buffer_second] = 1
            elif move_type == LEFT:
                if heads[start + top]:
                    last_right[stack_second] = previous_right[top]
                heads[start + top] = front + 1
                moves[start + top] = move
                last_left[front] = top
                was_unshifted[front] = 0
                stack_size -= 1
            elif move_type == REDUCE:
                if stack_size > 1 and not heads[start + top]:
                    buffer[buffer_size] = top
                    was_unshifted[top] = 1
                    buffer_size += 1
                stack_size -= 1
            else:
                if move_type == RIGHT:
                    heads[start + front] = top + 1
                    moves[start + front] = move
                    previous_right[front] = last_right[top]
                    last_right[top] = front
                stack[stack_size] = front
                stack_size = stack_size + 1
                buffer_size = buffer_size - 1
