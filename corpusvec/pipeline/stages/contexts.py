"""The contexts stage: the frequent labelled contexts, with ids by descending count and then by name."""

from collections.abc import Iterator, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.contexts.labelled import ContextCounter
from corpusvec.contexts.settings import ContextSettings
from corpusvec.errors import CorpusvecError
from corpusvec.pipeline.artifacts.pair_reader import (
    CONTEXTS_SCHEMA,
    get_pair_settings,
    get_text_stage,
    list_pair_parts,
    read_labelled_pairs,
)
from corpusvec.pipeline.artifacts.token_ids import group_parts, read_vocabulary
from corpusvec.pipeline.recipe import Recipe
from corpusvec.pipeline.stage import Counters, StageContext, StageSpec
from corpusvec.pipeline.stages.frequencies import COUNTS_SCHEMA, rank_by_frequency
from sparkutils.storage.location import Location
from sparkutils.storage.manifests import StageOutput, format_part_name
from sparkutils.storage.parquet import write_part

_MAX_BUFFERED_CONTEXTS = 3_000_000


def plan_stage(recipe: Recipe) -> StageSpec:
    """Plan the stage for `recipe`. Raises `CorpusvecError` if its contexts are plain windows."""
    if recipe.contexts.is_plain:
        raise CorpusvecError("plain windows have no contexts stage: their contexts are the words of the vocabulary")
    needs = [get_text_stage(recipe.contexts), "vocabulary"]
    return StageSpec(_build, version=1, needs=needs, settings=get_pair_settings(recipe.contexts))


def _build(stage: StageContext) -> Counters:
    settings = stage.recipe.contexts
    count_contexts = partial(_count_contexts, stage.outputs["vocabulary"], settings)
    groups = group_parts(list_pair_parts(stage), stage.executor.slots)
    table, distinct_count, max_count = rank_by_frequency(stage.executor, count_contexts, groups, settings.min_count)
    if not len(table):
        raise CorpusvecError(
            f"no context is frequent enough: contexts.min_count is {settings.min_count}, "
            f"and the count of the most frequent context is {max_count}"
        )
    table = table.rename_columns(CONTEXTS_SCHEMA.names).combine_chunks()
    context_count = write_part(stage.output_directory / format_part_name(0), CONTEXTS_SCHEMA, table.to_batches())
    return {
        "contexts": context_count,
        "pairs": pc.sum(table["count"]).as_py(),
        "rare_contexts": distinct_count - context_count,
    }


def _count_contexts(
    vocabulary_output: StageOutput, settings: ContextSettings, parts: Sequence[Location]
) -> Iterator[pa.Table]:
    vocabulary = read_vocabulary(vocabulary_output)
    counter = ContextCounter()
    for labelled in (labelled for part in parts for labelled in read_labelled_pairs(part, vocabulary, settings)):
        if len(counter) > _MAX_BUFFERED_CONTEXTS:
            yield pa.table(list(counter.get_counts(vocabulary.words)), schema=COUNTS_SCHEMA)
            counter = ContextCounter()
        counter.add(labelled)
    yield pa.table(list(counter.get_counts(vocabulary.words)), schema=COUNTS_SCHEMA)
