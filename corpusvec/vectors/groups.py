"""Stores each group's mean contexts, and estimates a group's word vectors from them.

As in embedding regression (Khodak et al. 2018; Rodriguez, Spirling and Stewart 2023), a linear map A predicts a word's
unit vector from the mean m of its context words' vectors. With n occurrences in a group g, the word's vector w becomes

    w + |w| * n / (n + SHRINKAGE_COUNT) * (m_g - m) A

Means combine exactly, so any range of groups can be selected afterwards. A is fitted when a group is loaded, so the
same files serve rotated and retrofitted vectors.
"""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from corpusvec.errors import CorpusvecError
from corpusvec.group_names import resolve_groups
from corpusvec.linalg import Float32Matrix
from corpusvec.linalg.normalization import normalize_rows
from corpusvec.vectors.table import VectorTable
from corpusvec.vectors.words import get_word_index

GROUPS_DIRECTORY = "groups"
SHRINKAGE_COUNT = 50
"""The count in a group at which a word moves half of its estimated distance from its overall vector."""

_NAMES_FILE = "names.json"
_WORDS_FILE = "words.json"
_OVERALL_FILE = "overall.npz"
_MAX_REGRESSION_WORDS = 20_000
_RELATIVE_RIDGE = 0.01

Table = TypeVar("Table", bound=VectorTable)


class MeanContexts(NamedTuple):
    """The words that occur in some documents, with the mean of their contexts' vectors there."""

    rows: NDArray[np.int64]
    """The ids of the words in the corpus's vocabulary, in ascending order."""
    counts: NDArray[np.int64]
    weights: NDArray[np.float64]
    """The total weight of each word's contexts."""
    means: NDArray[np.floating]


def write_group(directory: Path, index: int, contexts: MeanContexts) -> None:
    """Write the `contexts` of the group with this `index` to `directory`."""
    _write_contexts(directory / f"{index}.npz", contexts)


def finish_groups(directory: Path, names: Sequence[str], words: Sequence[str]) -> None:
    """Write the overall means and the index files.

    Args:
        directory: Contains a result of `write_group` for each of `names`, and then one for the ungrouped documents.
        names: The groups.
        words: The corpus's vocabulary, in descending order of frequency.
    """
    files = [directory / f"{index}.npz" for index in range(len(names) + 1)]
    _write_contexts(directory / _OVERALL_FILE, _combine_contexts(map(_read_contexts, files), len(words)))
    files[-1].unlink()
    (directory / _WORDS_FILE).write_text(json.dumps(list(words)))
    (directory / _NAMES_FILE).write_text(json.dumps(list(names)))


def read_group_names(directory: Path) -> tuple[str, ...]:
    """Return the names of the groups in `directory`, or none if it does not exist."""
    return tuple(json.loads((directory / _NAMES_FILE).read_bytes())) if directory.exists() else ()


def estimate_group_vectors(vectors: Table, directory: Path, name: str) -> Table:
    """Estimate the vectors of a group.

    Args:
        vectors: The overall vectors.
        directory: Their groups directory.
        name: A group or a range, as `resolve_groups` takes it.

    Returns:
        Vectors with the same words, and with the group's counts.

    Raises:
        CorpusvecError: There is no such group, or a file is damaged.
    """
    try:
        indices = {group: index for index, group in enumerate(read_group_names(directory))}
        files = [directory / f"{indices[group]}.npz" for group in resolve_groups(name, indices)]
        words = json.loads((directory / _WORDS_FILE).read_bytes())
        overall = _read_contexts(directory / _OVERALL_FILE)
        group = _combine_contexts(map(_read_contexts, files), len(words))
    except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
        raise CorpusvecError(f"{directory} is damaged: {error}") from None
    index = get_word_index(vectors).index
    vector_rows = np.array([index.get(word, -1) for word in words])
    anchors = np.flatnonzero((overall.weights > 0) & (vector_rows[overall.rows] >= 0))[:_MAX_REGRESSION_WORDS]
    projection = _fit_projection(
        overall.means[anchors], vectors.matrix[vector_rows[overall.rows[anchors]]], overall.counts[anchors]
    )

    group = MeanContexts._make(array[vector_rows[group.rows] >= 0] for array in group)
    rows = vector_rows[group.rows]
    matrix = np.array(vectors.matrix)
    scales = np.linalg.norm(matrix, axis=1)[rows] * _compute_reliability(group.counts) * (group.weights > 0)
    offsets = (group.means - overall.means[np.searchsorted(overall.rows, group.rows)]) @ projection
    matrix[rows] += scales[:, None].astype(np.float32) * offsets
    counts = np.zeros(len(vectors), np.int64)
    counts[rows] = group.counts
    return vectors.replace(matrix=matrix, counts=counts)


def _compute_reliability(counts: NDArray[np.int64]) -> Float32Matrix:
    return (counts / (counts + SHRINKAGE_COUNT)).astype(np.float32)


def _fit_projection(means: np.ndarray, rows: Float32Matrix, counts: NDArray[np.int64]) -> Float32Matrix:
    """Regress the directions of `rows` on `means` by weighted ridge regression, and return the slopes."""
    weights = _compute_reliability(counts)
    centered = means.astype(np.float32)
    centered -= weights @ centered / weights.sum()
    weighted = centered * weights[:, None]
    gram = (weighted.T @ centered).astype(np.float64)
    ridge = _RELATIVE_RIDGE * np.trace(gram) / len(gram) + np.finfo(np.float32).eps
    return np.linalg.solve(gram + ridge * np.eye(len(gram)), weighted.T @ normalize_rows(rows)).astype(np.float32)


def _combine_contexts(groups: Iterable[MeanContexts], word_count: int) -> MeanContexts:
    counts = np.zeros(word_count, np.int64)
    weights = np.zeros(word_count)
    sums = np.zeros((0, 0), np.float32)
    for group in groups:
        if not len(sums):
            sums = np.zeros((word_count, group.means.shape[1]), np.float32)
        counts[group.rows] += group.counts
        weights[group.rows] += group.weights
        sums[group.rows] += group.means * group.weights[:, None].astype(np.float32)
    rows = np.flatnonzero(counts)
    divisors = np.maximum(weights[rows, None], 1).astype(np.float32)
    return MeanContexts(rows, counts[rows], weights[rows], sums[rows] / divisors)


def _write_contexts(file: Path, contexts: MeanContexts) -> None:
    np.savez(file, **contexts._replace(means=contexts.means.astype(np.float16, copy=False))._asdict())


def _read_contexts(file: Path) -> MeanContexts:
    with np.load(file) as arrays:
        return MeanContexts(*(arrays[name] for name in MeanContexts._fields))
