"""The trainer that computes a truncated SVD of the SPPMI matrix."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from corpusvec.linalg import Float32Matrix
from corpusvec.linalg.normalization import normalize_rows
from corpusvec.linalg.orthonormalization import RANK_TOLERANCE
from corpusvec.native.kernels import map_in_threads, prefetch_items
from corpusvec.pipeline.artifacts import matrices
from corpusvec.pipeline.artifacts.pair_reader import read_context_names
from corpusvec.pipeline.artifacts.token_ids import read_vocabulary
from corpusvec.pipeline.recipe import Recipe
from corpusvec.pipeline.stage import StageContext
from corpusvec.pipeline.stages.vectors.memory import check_memory_limit, get_memory_budget_bytes
from corpusvec.pipeline.stages.vectors.trainer import TrainedMatrices, Trainer
from corpusvec.train.hash_rng import Keys, draw_uniform_rows, hash_names
from corpusvec.train.svd import RowBlock, Svd, compute_blockwise_svd, estimate_peak_memory_bytes, extract_vectors
from sparkutils.storage.location import Location
from sparkutils.storage.manifests import StageOutput

_BYTES_PER_CELL = 24  # An index and a value in both the block and its transpose, plus read buffers.
_MAX_BLOCK_CELLS = 32_000_000
_MIN_BLOCK_COLUMNS = 20_000


def create_trainer(recipe: Recipe) -> Trainer:
    """Configure the truncated SVD for `recipe`."""
    settings = recipe.train.svd.model_dump(mode="json")
    return Trainer(
        _train_vectors, version=3, needs=["sppmi"], settings=settings, check_early=partial(_check_memory, recipe)
    )


def compute_svd(stage: StageContext) -> Svd:
    """Compute the SVD of the SPPMI matrix of `stage`, which is re-read in each pass if it does not fit in memory.

    Raises:
        CorpusvecError: If the dense arrays exceed the memory limit.
    """
    _check_memory(stage.recipe, stage.outputs)
    output = stage.outputs["sppmi"]
    train = stage.recipe.train
    shape = matrices.get_matrix_shape(output)
    word_keys, context_keys = compute_matrix_keys(stage)
    read_block = partial(_read_block, shape[1])
    decompose = partial(
        compute_blockwise_svd,
        rank=train.dim,
        iterations=train.svd.iterations,
        progress=lambda fraction: stage.progress(fraction, "SVD"),
    )
    if not _can_load_matrix(stage):
        # One block is in use, one is being read, and the last is still being freed.
        max_cells = min(_compute_cell_budget(stage) / 3, _MAX_BLOCK_CELLS)
        return decompose(lambda: prefetch_items(_stream_blocks(output, max_cells)), shape, keys=context_keys)
    if shape[1] <= 2 * shape[0]:
        return decompose(map_in_threads(read_block, output.list_parts()).copy, shape, keys=context_keys)
    # Dense arrays scale with the column count, so a wide matrix is decomposed as its transpose.
    right, values, left = decompose(_read_column_blocks(output).copy, shape[::-1], keys=word_keys)
    return Svd(left, values, right)


def fill_zero_rows(stage: StageContext, words: Float32Matrix) -> None:
    """Give a random projection of its SPPMI row to each word that has contexts but a zero vector.

    A truncated SVD drops whole components of a disconnected co-occurrence graph, as a small corpus often has.

    Args:
        stage: Provides the SPPMI matrix.
        words: The word vectors, which are modified in place.
    """
    sppmi = stage.outputs["sppmi"]
    norms = np.sqrt(np.vecdot(words, words))
    is_zero = norms <= RANK_TOLERANCE * norms.max()
    if is_zero.sum() <= sppmi.counters["empty_rows"]:
        return
    projection = draw_uniform_rows(compute_matrix_keys(stage)[1], words.shape[1])
    target_norm = 1 if is_zero.all() else np.median(norms[~is_zero])
    for group in (group for part in sppmi.list_parts() for group in matrices.read_rows(part)):
        block = matrices.to_csr([group], len(projection))
        rows = np.flatnonzero(is_zero[group.first_row : group.first_row + block.shape[0]] & (np.diff(block.indptr) > 0))
        projected = normalize_rows(block[rows] @ projection)
        if stage.recipe.contexts.is_plain:  # As with W + C, words that co-occur become similar.
            projected += normalize_rows(projection[group.first_row + rows]) / 2
        words[group.first_row + rows] = target_norm * normalize_rows(projected)


def _read_column_blocks(output: StageOutput) -> list[RowBlock]:
    """Read the transpose, in blocks whose dense products are about the size of the word matrix."""
    transposed = matrices.read_matrix(output).T.tocsr()
    context_count = transposed.shape[0]
    block_size = max(transposed.shape[1], _MIN_BLOCK_COLUMNS)
    return map_in_threads(
        lambda start: RowBlock.from_csr(transposed[start : start + block_size]), range(0, context_count, block_size)
    )


def compute_matrix_keys(stage: StageContext) -> tuple[Keys, Keys]:
    """Return the random-number keys of the rows and of the columns of the matrix of `stage`."""
    words = read_vocabulary(stage.outputs["vocabulary"]).words
    seed = stage.recipe.train.seed
    return hash_names(words, seed), hash_names(read_context_names(stage), seed)


def _check_memory(recipe: Recipe, outputs: Mapping[str, StageOutput]) -> None:
    if "vocabulary" in outputs:
        word_count = outputs["vocabulary"].counters["words"]
        dim = recipe.train.dim
        context_count = outputs["contexts"].counters["contexts"] if "contexts" in outputs else word_count
        description = f"an SVD of {word_count:,} words by {context_count:,} contexts at {dim} dimensions"
        check_memory_limit(recipe, estimate_peak_memory_bytes((word_count, context_count), dim), description)


def _compute_cell_budget(stage: StageContext) -> float:
    """Return the number of nonzeros that fit in the memory budget alongside the dense arrays."""
    dense_bytes = estimate_peak_memory_bytes(matrices.get_matrix_shape(stage.outputs["sppmi"]), stage.recipe.train.dim)
    return (get_memory_budget_bytes(stage.recipe) - dense_bytes) / _BYTES_PER_CELL


def _can_load_matrix(stage: StageContext) -> bool:
    return bool(stage.outputs["sppmi"].counters["cells"] <= _compute_cell_budget(stage))


def _read_block(column_count: int, part: Location) -> RowBlock:
    return _build_block(list(matrices.read_rows(part)), column_count)


def _stream_blocks(output: StageOutput, max_cells: float) -> Iterator[RowBlock]:
    groups: list[matrices.RowGroup] = []
    for group in (group for part in output.list_parts() for group in matrices.read_rows(part)):
        if groups and sum(len(buffered.values) for buffered in [*groups, group]) > max_cells:
            yield _build_block(groups, matrices.get_matrix_shape(output)[1])
        groups.append(group)
    yield _build_block(groups, matrices.get_matrix_shape(output)[1])


def _build_block(groups: list[matrices.RowGroup], column_count: int) -> RowBlock:
    """Merge `groups` into one block, clearing the list to free memory for the transpose."""
    rows = matrices.to_csr(groups, column_count)
    groups.clear()
    return RowBlock.from_csr(rows)


def _train_vectors(stage: StageContext) -> TrainedMatrices:
    svd = compute_svd(stage)
    words, contexts = extract_vectors(svd, stage.recipe.train.svd, contexts_are_words=stage.recipe.contexts.is_plain)
    fill_zero_rows(stage, words)
    return TrainedMatrices(
        words, contexts, {"matrix": "in memory" if _can_load_matrix(stage) else "streamed"}, svd.values
    )
