"""Combines trained word vectors with the offsets from the morphology and character models."""

from collections.abc import Sequence

import numpy as np

from corpusvec.linalg import Float32Matrix
from corpusvec.linalg.normalization import compute_inverse_norms, normalize_rows
from corpusvec.native.kernels import map_in_threads
from corpusvec.train.subwords.characters import CharacterModel
from corpusvec.train.subwords.morphology import MorphologyModel
from corpusvec.train.subwords.settings import SubwordSettings

_WORD_BATCH_SIZE = 2048


def mix_subwords(words: Sequence[str], matrix: Float32Matrix, counts: np.ndarray, settings: SubwordSettings) -> None:
    """Move each vector toward those of the words that share its subwords, preserving its norm.

    Args:
        words: The vocabulary, in descending order of frequency.
        matrix: The word vectors, modified in place.
        counts: The count of each word. Rare words move further.
        settings: The weight of subwords, and the lengths of stems and affixes.
    """
    if not settings.weight:
        return
    centered = normalize_rows(matrix)
    is_empty = ~centered.any(axis=1)
    centered -= centered.mean(axis=0)
    centered[is_empty] = 0
    centered *= compute_inverse_norms(centered)[:, None]
    characters = CharacterModel(words, centered, counts)
    morphology = MorphologyModel(words, centered, counts, settings, skipped=characters.has_any)
    weights = (settings.weight * settings.half_count / (settings.half_count + counts)).astype(np.float32)

    def mix_block(start: int) -> None:
        block = slice(start, start + _WORD_BATCH_SIZE)
        offsets = morphology.compute_offsets(block)
        if characters.has_any[block].any():
            offsets += characters.compute_offsets(block)
        rows = matrix[block]
        norms = np.sqrt(np.vecdot(rows, rows))
        rows[:] = normalize_rows(normalize_rows(rows) + weights[block, None] * offsets) * norms[:, None]

    map_in_threads(mix_block, range(0, len(words), _WORD_BATCH_SIZE))
