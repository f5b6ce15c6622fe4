"""Computes the mean contexts of the words in each group. The tokens are sorted into a temporary file per group."""

import threading
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.contexts import counting, window
from corpusvec.contexts.pair_arrays import BOUNDARY
from corpusvec.contexts.settings import ContextSettings
from corpusvec.linalg import Float32Matrix
from corpusvec.linalg.normalization import center_rows
from corpusvec.linalg.row_sums import add_weighted_sums
from corpusvec.native.kernels import map_in_threads
from corpusvec.pipeline.artifacts import matrices
from corpusvec.pipeline.artifacts.token_ids import Vocabulary, read_vocabulary
from corpusvec.pipeline.stage import StageContext
from corpusvec.pipeline.stages.frequencies import concatenate_batches
from corpusvec.vectors import Vectors
from corpusvec.vectors.groups import MeanContexts, finish_groups, write_group
from corpusvec.vectors.words import get_word_index
from sparkutils.storage.location import Location
from sparkutils.storage.parquet import read_part
from sparkutils.temporary import open_temporary_directory

VERSION = 1

_TOKEN_BATCH_SIZE = 8_000_000


def write_groups(stage: StageContext, vectors: Vectors, directory: Path) -> None:
    """Write the mean contexts of each group in the corpus of `stage` to the new `directory`, in terms of `vectors`."""
    settings = stage.recipe.contexts if stage.recipe.contexts.is_plain else ContextSettings()
    names = list(stage.outputs["documents"].counters["groups"])
    vocabulary = read_vocabulary(stage.outputs["vocabulary"])
    words = vocabulary.words.to_pylist()
    index = get_word_index(vectors).index
    rows = np.array([index.get(word, -1) for word in words])
    features = center_rows(vectors.matrix[rows])
    features[rows < 0] = 0
    directory.mkdir()
    with open_temporary_directory() as scratch_directory:
        files = _GroupFiles(scratch_directory, names, vocabulary, settings)
        map_in_threads(files.add_part, stage.outputs["tokens"].list_parts())
        average = partial(_average_contexts, files, window.compute_distance_weights(settings), features)
        map_in_threads(lambda group: write_group(directory, group, average(group)), range(len(names) + 1))
    finish_groups(directory, names, words)


class _GroupFiles:
    """A file of token ids for each of `names`, and a last one for the documents without a group."""

    def __init__(self, directory: Path, names: list[str], vocabulary: Vocabulary, settings: ContextSettings) -> None:
        self._directory = directory
        self._names = pa.array(names)
        self._vocabulary = vocabulary
        self._settings = settings
        self._lock = threading.Lock()

    def add_part(self, part: Location) -> None:
        """Append the tokens of `part` to the files, both with and without subsampling."""
        unsampled = self._settings.model_copy(update={"subsample": 0})
        for documents in read_part(part, [*window.KIND.columns(self._vocabulary), "group"]):
            groups = pc.index_in(documents["group"], self._names).fill_null(len(self._names)).to_numpy()
            for kind, settings in (("sampled", self._settings), ("all", unsampled)):
                arrays = window.select_tokens(documents, self._vocabulary, settings)
                token_groups = window.repeat_per_token(groups.astype(np.int16), documents, arrays[0])
                order = np.argsort(token_groups, kind="stable")
                ends = np.cumsum(np.bincount(token_groups))
                for group, positions in enumerate(np.split(order, ends[:-1])):
                    if len(positions):
                        self._append(kind, group, [array[positions] for array in arrays])

    def _append(self, kind: str, group: int, arrays: list[np.ndarray]) -> None:
        with self._lock, (self._directory / f"{group}.{kind}").open("ab") as file:
            for array in arrays:
                np.save(file, array)

    def read_batches(self, kind: str, group: int) -> Iterator[list[np.ndarray]]:
        """Yield the results of `select_tokens` for the index `group`. `kind` is `sampled` or `all`."""
        path = self._directory / f"{group}.{kind}"
        path.touch()
        with path.open("rb") as file:
            while file.tell() < path.stat().st_size:
                yield [np.load(file) for _ in range(2 if self._vocabulary.phrases else 1)]


def _average_contexts(
    files: _GroupFiles, distance_weights: np.ndarray, features: Float32Matrix, group: int
) -> MeanContexts:
    word_count = len(features)
    counts = np.zeros(word_count, np.int64)
    for ids, *_ in concatenate_batches(files.read_batches("all", group), _TOKEN_BATCH_SIZE):
        counts += np.bincount(ids[ids != BOUNDARY], minlength=word_count)
    blocks = (
        block
        for ids, *shapes in concatenate_batches(files.read_batches("sampled", group), _TOKEN_BATCH_SIZE)
        for block in counting.count_windows(ids, distance_weights, np.array([0, word_count]), *shapes)
    )
    cooccurrences = counting.sum_blocks(blocks, word_count, word_count)
    rows = np.flatnonzero(counts)
    weights = np.zeros(len(rows))
    sums = np.zeros((len(rows), features.shape[1]), np.float32)
    present_rows = cooccurrences._replace(cell_counts=cooccurrences.cell_counts[rows])
    for first_row, offsets, columns, values in counting.unpack_rows(present_rows, matrices.CELLS_PER_ROW_GROUP):
        span = slice(first_row, first_row + len(offsets) - 1)
        weights[span] = np.diff(np.r_[0, np.cumsum(values)][offsets])
        add_weighted_sums(offsets, columns, values.astype(np.float32), features, sums[span])
    sums /= np.maximum(weights, 1).astype(np.float32)[:, None]
    return MeanContexts(rows, counts[rows], weights, sums)
