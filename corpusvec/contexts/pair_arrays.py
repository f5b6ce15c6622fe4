"""The array representation of (word, context) pairs, shared by counting, exports and trainers."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpusvec.native.kernels import kernel

Ids = NDArray[np.int32]

BOUNDARY = -1
"""The id that follows each sentence in a token array. Windows do not cross it."""


class Pairs(NamedTuple):
    """Pairs in CSR form: token i has the contexts `contexts[starts[i] : starts[i + 1]]`, which may be empty."""

    words: Ids
    starts: Ids
    contexts: Ids
    weights: Ids

    def flatten(self) -> tuple[Ids, Ids, Ids]:
        """Return the word id, context id and weight of each pair."""
        return np.repeat(self.words, np.diff(self.starts)), self.contexts, self.weights

    def iter_batches(self, batch_size: int) -> Iterator["Pairs"]:
        """Yield the pairs in batches of at most `batch_size` tokens."""
        for start in range(0, len(self.words), batch_size):
            starts = self.starts[start : start + batch_size + 1]
            span = slice(starts[0], starts[-1])
            yield Pairs(
                self.words[start : start + batch_size], starts - starts[0], self.contexts[span], self.weights[span]
            )

    def filter(self, mask: NDArray[np.bool_]) -> "Pairs":
        """Return the same tokens with only the pairs for which `mask` is true."""
        selected_before = np.zeros(len(mask) + 1, np.int32)
        np.cumsum(mask, out=selected_before[1:])
        return Pairs(
            self.words, selected_before.take(self.starts), self.contexts.compress(mask), self.weights.compress(mask)
        )

    def sample_by_weight(self, bits: NDArray[np.uint64], full_weight: int) -> "Pairs":
        """Keep each pair with probability weight / `full_weight`, and drop the tokens that have no pair left.

        `bits` has one random number per token, shared by all its pairs. With linear weights, this is word2vec's dynamic
        window. The returned pairs have weight 1.
        """
        sampled = Pairs(*map(np.empty_like, self))
        thresholds = ((bits >> 32) * full_weight >> 32).astype(np.int32)  # Uniform in [0, full_weight).
        token_count = _select_pairs_above(self, thresholds, sampled)
        pair_count = sampled.starts[token_count]
        return Pairs(
            sampled.words[:token_count],
            sampled.starts[: token_count + 1],
            sampled.contexts[:pair_count],
            np.ones(pair_count, np.int32),
        )


@kernel
def _select_pairs_above(pairs: Pairs, thresholds: Ids, out: Pairs) -> int:
    """Write to `out` the pairs whose weight exceeds their token's threshold, and return the token count."""
    token_count = pair_count = out.starts[0] = 0
    for token in range(len(pairs.words)):
        for pair in range(pairs.starts[token], pairs.starts[token + 1]):
            out.contexts[np.uint64(pair_count)] = pairs.contexts[np.uint64(pair)]
            pair_count += pairs.weights[np.uint64(pair)] > thresholds[token]
        out.words[token_count] = pairs.words[token]
        out.starts[token_count + 1] = pair_count
        token_count += pair_count > out.starts[token_count]
    return token_count
