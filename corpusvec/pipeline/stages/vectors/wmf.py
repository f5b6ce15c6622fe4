"""The trainer for weighted matrix factorization (WMF) of PMI, which is computed from the counts on the fly."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from corpusvec.errors import CorpusvecError
from corpusvec.linalg import Float32Matrix
from corpusvec.linalg.normalization import subtract_mean
from corpusvec.native.kernels import map_in_threads
from corpusvec.pipeline.artifacts import matrices
from corpusvec.pipeline.artifacts.token_ids import read_vocabulary
from corpusvec.pipeline.recipe import Recipe
from corpusvec.pipeline.stage import StageContext
from corpusvec.pipeline.stages.vectors.memory import check_memory_limit, get_memory_budget_bytes
from corpusvec.pipeline.stages.vectors.trainer import TrainedMatrices, Trainer
from corpusvec.train.hash_rng import hash_names
from corpusvec.train.svd import Svd
from corpusvec.train.wmf.fit import CountMatrix, estimate_peak_memory_bytes, extract_vectors, fit_wmf
from corpusvec.train.wmf.steps import CsrBlock
from sparkutils.machine import get_cpu_count
from sparkutils.storage.location import Location
from sparkutils.storage.manifests import StageOutput
from sparkutils.storage.parquet import count_stored_values

_BYTES_PER_CELL = 6
_BYTES_PER_THREAD = 40 * matrices.CELLS_PER_ROW_GROUP  # Buffers to read and convert one row group.


def create_trainer(recipe: Recipe) -> Trainer:
    """Configure WMF for `recipe`. Raises `CorpusvecError` unless the contexts are plain windows."""
    if not recipe.contexts.is_plain:
        raise CorpusvecError("wmf supports only plain windows: for other contexts, set train.method=svd or sgns")
    settings = recipe.train.wmf.model_dump(mode="json")
    # The SPPMI matrix is not read here, but every count-based run outputs it, and its settings define PMI.
    needs = ["cooccurrence", "sppmi"]
    return Trainer(
        _train_vectors, version=1, needs=needs, settings=settings, check_early=partial(_check_memory, recipe)
    )


def compute_wmf(stage: StageContext, start: Svd | None = None) -> Svd:
    """Factorize the count matrix of `stage`. Parts that do not fit in memory are re-read in each iteration.

    `start` is a fit to similar counts, from which to continue.

    Raises:
        CorpusvecError: If the dense arrays exceed the memory limit.
    """
    _check_memory(stage.recipe, stage.outputs)
    recipe = stage.recipe
    output = stage.outputs["cooccurrence"]
    parts = output.list_parts()
    in_memory_count = _count_in_memory_parts(stage)
    in_memory_blocks = [
        block
        for part in map_in_threads(lambda part: list(_read_blocks(part)), parts[:in_memory_count])
        for block in part
    ]
    counts = CountMatrix(
        blocks=[
            *(partial(_read_blocks, part) for part in parts[in_memory_count:]),
            *([block].copy for block in in_memory_blocks),
        ],
        totals=matrices.read_context_totals(output.folder),
        pair_weight=float(recipe.contexts.definition.compute_weights(recipe.contexts).mean()),
    )
    keys = hash_names(read_vocabulary(stage.outputs["vocabulary"]).words, recipe.train.seed)
    train = recipe.train
    return fit_wmf(
        counts,
        keys,
        train.dim,
        train.wmf,
        recipe.sppmi,
        lambda fraction: stage.progress(fraction, "factorising"),
        start,
    )


def _check_memory(recipe: Recipe, outputs: Mapping[str, StageOutput]) -> None:
    if "vocabulary" in outputs:
        word_count = outputs["vocabulary"].counters["words"]
        dim = recipe.train.dim
        check_memory_limit(
            recipe, _estimate_dense_bytes(recipe, word_count), f"factorising {word_count:,} words at {dim} dimensions"
        )


def _estimate_dense_bytes(recipe: Recipe, word_count: int) -> int:
    """Return the memory of the dense arrays. While a replicate is fitted, the overall fit and vectors are kept too."""
    return estimate_peak_memory_bytes(word_count, recipe.train.dim) * (2 if recipe.train.replicates else 1)


def _read_blocks(part: Location) -> Iterator[CsrBlock]:
    return (CsrBlock.from_csr(*group) for group in matrices.read_rows(part))


def _count_in_memory_parts(stage: StageContext) -> int:
    """Return the number of leading parts that fit in the memory budget alongside the dense arrays."""
    output = stage.outputs["cooccurrence"]
    dense_bytes = _estimate_dense_bytes(stage.recipe, output.counters["words"]) + get_cpu_count() * _BYTES_PER_THREAD
    cumulative_cells = np.cumsum([count_stored_values(part, "values.list.element") for part in output.list_parts()])
    return int(
        np.searchsorted(
            cumulative_cells, (get_memory_budget_bytes(stage.recipe) - dense_bytes) / _BYTES_PER_CELL, side="right"
        )
    )


def _train_vectors(stage: StageContext) -> TrainedMatrices:
    fitted = compute_wmf(stage)
    singular_values = fitted.values
    words, contexts = extract_vectors(fitted)
    refit = partial(_refit_words, fitted) if stage.recipe.train.replicates else None
    del fitted
    in_memory = _count_in_memory_parts(stage) == len(stage.outputs["cooccurrence"].list_parts())
    counters = {"matrix": "in memory" if in_memory else "streamed"}
    return TrainedMatrices(subtract_mean(words), contexts, counters, singular_values, refit)


def _refit_words(fitted: Svd, resample: StageContext) -> Float32Matrix:
    words, _ = extract_vectors(compute_wmf(resample, fitted))
    return subtract_mean(words)
