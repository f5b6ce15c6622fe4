"""The parameters of a skip-gram or CBOW model: initialization, checkpoints and post-processing."""

from dataclasses import dataclass, field
from typing import IO

import numpy as np
from numpy.typing import NDArray

from corpusvec.linalg import Float32Matrix
from corpusvec.linalg.normalization import compute_inverse_norms, normalize_rows
from corpusvec.linalg.whitening import PrincipalAxes
from corpusvec.native.simd import allocate_aligned_zeros
from corpusvec.train.hash_rng import Keys, draw_uniform_rows
from corpusvec.train.sgns.settings import SgnsSettings
from corpusvec.train.svd import Svd

_WHITENING_WORD_COUNT = 30_000
"""Whitening is fitted on the most frequent words, whose vectors are well trained."""

_SVD_NORM_SCALE = 2.0
_SVD_SHIFT = 1.0
"""Subtracted from scores in addition to ln k, because PPMI overestimates the many pairs with negative PMI."""


@dataclass
class SgnsModel:
    """The word and context vectors of a model in training."""

    table: Float32Matrix
    """The word rows followed by the context rows. Columns beyond `dim` are padding, and stay zero."""
    dim: int
    """The number of dimensions."""
    trained: NDArray[np.bool_]
    """Whether each word has occurred in a training pair."""
    losses: list[float] = field(default_factory=list)
    """The mean loss of each finished epoch."""

    @classmethod
    def allocate(cls, word_count: int, context_count: int, dim: int) -> "SgnsModel":
        """Create a model of `word_count` words and `context_count` contexts, with zero vectors of `dim` dimensions."""
        return cls(allocate_aligned_zeros(word_count + context_count, dim), dim, np.zeros(word_count, np.bool_))

    @property
    def words(self) -> Float32Matrix:
        """A view of the word vectors."""
        return self.table[: len(self.trained), : self.dim]

    @property
    def contexts(self) -> Float32Matrix:
        """A view of the context vectors."""
        return self.table[len(self.trained) :, : self.dim]

    def initialize_randomly(self, keys: Keys) -> None:
        """Set the word vectors to uniform values within 1 / dim of zero, seeded by the words' `keys`."""
        np.multiply(draw_uniform_rows(keys, self.dim), 2 / self.dim, out=self.words)

    def initialize_from_svd(self, svd: Svd, negatives: int) -> None:
        """Initialize from `svd`, the SVD of the PPMI matrix, for training with k = `negatives`.

        The optimal scores are PMI - ln k, so the last dimension is replaced by a constant shift. The SVD gives rare
        words much smaller norms than skip-gram does, so each norm is replaced by a multiple of its square root.
        """
        for rows, factor in (self.words, svd.left), (self.contexts, svd.right):
            np.multiply(factor, np.sqrt(svd.values), out=rows)
            rows *= _SVD_NORM_SCALE * np.sqrt(compute_inverse_norms(rows))[:, None]
        self._shift_scores(np.log(negatives) + _SVD_SHIFT)

    def initialize_from_vectors(self, words: Float32Matrix, contexts: Float32Matrix, excess: float) -> None:
        """Initialize from `words` and `contexts`, using the last dimension to subtract `excess` from every score."""
        self.words[:], self.contexts[:] = words, contexts
        self._shift_scores(excess)

    def _shift_scores(self, excess: float) -> None:
        self.words[:, -1] = np.sqrt(max(excess, 0))
        self.contexts[:, -1] = -self.words[0, -1]

    def save(self, stream: IO[bytes]) -> None:
        """Write a checkpoint to `stream`."""
        for array in self.table, self.trained, np.array(self.losses):
            np.save(stream, array)

    def restore(self, stream: IO[bytes]) -> None:
        """Load a checkpoint that `save` wrote for a model of the same shape from `stream`."""
        self.table[:], self.trained[:], self.losses = np.load(stream), np.load(stream), np.load(stream).tolist()

    def extract_vectors(
        self, settings: SgnsSettings, *, contexts_are_words: bool
    ) -> tuple[Float32Matrix, Float32Matrix]:
        """Return post-processed copies of the word and context vectors. Untrained words get zero vectors.

        Args:
            settings: Provides `add_contexts`, `center` and `whiten`.
            contexts_are_words: Whether word i and context i are the same word, which `add_contexts` requires.
        """
        words = self.words + self.contexts if settings.add_contexts and contexts_are_words else self.words.copy()
        if settings.center:
            words -= words.mean(axis=0, where=self.trained[:, None], dtype=np.float64).astype(np.float32)
        words[~self.trained] = 0
        if settings.whiten:
            return _whiten_jointly(words, self.contexts, settings.whiten)
        return words, np.ascontiguousarray(self.contexts)


def _whiten_jointly(words: Float32Matrix, contexts: Float32Matrix, power: float) -> tuple[Float32Matrix, Float32Matrix]:
    """Whiten `words` and apply the inverse scaling to `contexts`, which preserves every score w . c."""
    frequent_words = normalize_rows(words[:_WHITENING_WORD_COUNT])
    principal = PrincipalAxes.from_gram(frequent_words.T @ frequent_words)
    # The weakest axes contain mostly noise and the score shift, so they are not amplified further.
    floor = max(np.quantile(principal.variances, 0.05), principal.variances[-1] * 1e-4, 1e-30)
    word_map = principal.build_pca_matrix(power, unit=floor, floor=floor)
    context_map = principal.build_pca_matrix(-power, unit=floor, floor=floor)
    return words @ word_map.astype(np.float32), contexts @ context_map.astype(np.float32)


def estimate_peak_memory_bytes(word_count: int, context_count: int, dim: int) -> int:
    """Return the size of a table of `word_count` + `context_count` rows of `dim` dimensions, plus its saved copy."""
    return 2 * 4 * (word_count + context_count) * (dim + 16)
