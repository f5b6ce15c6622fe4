"""The cooccurrence stage: the word-by-context count matrix.

Tasks count corpus slices, and a shuffle sums row ranges.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from corpusvec.contexts import counting
from corpusvec.contexts.counting import PackedRows
from corpusvec.contexts.settings import NO_CONTEXT_MESSAGE, ContextSettings
from corpusvec.contexts.window import compute_distance_weights
from corpusvec.errors import CorpusvecError
from corpusvec.pipeline.artifacts import matrices
from corpusvec.pipeline.artifacts.pair_reader import (
    get_pair_settings,
    list_pair_parts,
    list_pair_stages,
    make_pair_iterator,
)
from corpusvec.pipeline.artifacts.token_ids import read_resampled_tokens, read_vocabulary, read_window_tokens
from corpusvec.pipeline.recipe import Recipe
from corpusvec.pipeline.stage import Counters, StageContext, StageSpec
from corpusvec.pipeline.stages.frequencies import concatenate_batches
from sparkutils.storage.location import Location
from sparkutils.storage.manifests import StageOutput, format_part_name

RowEdges = NDArray[np.int64]

_ITEM_BATCH_SIZE = 16_000_000
"""The number of tokens or pairs that a task counts at a time. Larger batches reduce the shuffle volume."""
_CELLS_PER_PART = 24_000_000
_HEAPS_COEFFICIENT = 1.5
_HEAPS_EXPONENT = 0.8


def plan_stage(recipe: Recipe) -> StageSpec:
    """Plan the stage for `recipe`."""
    settings = (
        get_pair_settings(recipe.contexts) if recipe.contexts.is_plain else recipe.contexts.model_dump(mode="json")
    )
    return StageSpec(count_cooccurrences, version=1, needs=list_pair_stages(recipe), settings=settings)


def count_cooccurrences(stage: StageContext, resample_seed: int | None = None) -> Counters:
    """Write the count matrix of `stage`, and return its counters.

    A `resample_seed` selects a bootstrap resample of the documents, which needs plain windows.
    """
    settings = stage.recipe.contexts
    slot_count = stage.executor.slots
    parts = list_pair_parts(stage)
    vocabulary = read_vocabulary(stage.outputs["vocabulary"])
    sampled_counts = vocabulary.counts * vocabulary.compute_keep_probabilities(settings.subsample)
    if settings.is_plain:
        column_count = len(vocabulary)
        item_count = sampled_counts.sum()
        count_task: Callable[..., Any] = partial(_count_windows, stage.outputs["vocabulary"], settings, resample_seed)
    else:
        column_count = stage.outputs["contexts"].counters["contexts"]
        item_count = sampled_counts.sum() * settings.pairs_per_token
        count_task = partial(_count_pairs, make_pair_iterator(stage), column_count)

    row_edges = _choose_row_edges(sampled_counts * settings.pairs_per_token, column_count, slot_count)
    task_count = min(len(parts), slot_count * math.ceil(item_count / _ITEM_BATCH_SIZE / slot_count))
    groups = [parts[task::task_count] for task in range(task_count)]
    write_task = partial(_write_row_range, stage.output_directory, row_edges, column_count)
    sums = stage.executor.shuffle_sum(partial(count_task, row_edges), groups, write_task, len(row_edges) - 1)
    totals = sums[:-1]
    cell_count = int(sums[-1])
    if not cell_count:
        raise CorpusvecError(NO_CONTEXT_MESSAGE)
    matrices.write_context_totals(stage.output_directory, totals)
    return {"words": len(vocabulary), "contexts": column_count, "cells": cell_count, "total": int(totals.sum())}


def _choose_row_edges(pair_counts: NDArray[np.float64], column_count: int, slot_count: int) -> RowEdges:
    """Split the rows into ranges with similar numbers of nonzeros, so that frequent words do not skew the tasks."""
    # Heaps' law estimates a row's number of distinct contexts from its number of pairs.
    cumulative_cells = np.cumsum(np.minimum(_HEAPS_COEFFICIENT * pair_counts**_HEAPS_EXPONENT, column_count))
    range_count = slot_count * math.ceil(cumulative_cells[-1] / _CELLS_PER_PART / slot_count)
    split_rows = np.searchsorted(cumulative_cells, np.linspace(0, cumulative_cells[-1], range_count + 1)[1:-1])
    return np.unique(np.concatenate([[0], split_rows, [len(cumulative_cells)]]))


def _count_windows(
    vocabulary_output: StageOutput,
    settings: ContextSettings,
    resample_seed: int | None,
    row_edges: RowEdges,
    parts: Sequence[Location],
) -> Iterator[tuple[int, PackedRows]]:
    vocabulary = read_vocabulary(vocabulary_output)
    read_tokens = read_window_tokens if resample_seed is None else partial(read_resampled_tokens, seed=resample_seed)
    batches = (batch for part in parts for batch in read_tokens(part, vocabulary, settings))
    for ids, *arrays in concatenate_batches(batches, _ITEM_BATCH_SIZE):
        token_weights = None if resample_seed is None else arrays.pop()
        shapes = arrays.pop() if arrays else None
        yield from enumerate(
            counting.count_windows(ids, compute_distance_weights(settings), row_edges, shapes, token_weights)
        )


def _count_pairs(
    read_pairs: Callable[[Location], Iterable[Sequence[NDArray[np.int32]]]],
    column_count: int,
    row_edges: RowEdges,
    parts: Sequence[Location],
) -> Iterator[tuple[int, PackedRows]]:
    batches = (batch for part in parts for batch in read_pairs(part))
    for words, contexts, pair_weights in concatenate_batches(batches, _ITEM_BATCH_SIZE):
        yield from enumerate(counting.count_pairs(words, contexts, pair_weights, row_edges, column_count))


def _write_row_range(
    directory: Location, row_edges: RowEdges, column_count: int, bucket: int, blocks: Iterator[PackedRows]
) -> NDArray[np.int64]:
    """Sum and write one row range, and return its column sums with its nonzero count appended."""
    block = counting.sum_blocks(blocks, row_edges[bucket + 1] - row_edges[bucket], column_count)
    sums = np.zeros(column_count + 1, np.int64)

    def iter_row_groups() -> Iterator[matrices.RowGroup]:
        for rows in counting.unpack_rows(block, matrices.CELLS_PER_ROW_GROUP):
            counting.accumulate_columns(sums, rows.columns, rows.values)
            sums[-1] += len(rows.values)
            yield matrices.RowGroup(row_edges[bucket] + rows.first_row, *rows[1:])

    matrices.write_rows(directory / format_part_name(bucket), iter_row_groups(), pa.int64())
    return sums
