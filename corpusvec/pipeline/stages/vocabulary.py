"""The vocabulary stage: the frequent words and phrases, with ids by descending count and then by word."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.errors import CorpusvecError
from corpusvec.pipeline.artifacts.token_ids import (
    PHRASE_KEYS_SCHEMA,
    PHRASES_FILE,
    VOCABULARY_SCHEMA,
    group_parts,
    read_tokens,
)
from corpusvec.pipeline.recipe import Recipe
from corpusvec.pipeline.stage import Counters, StageContext, StageSpec
from corpusvec.pipeline.stages.frequencies import COUNTS_SCHEMA, count_part_words, count_tokens, rank_by_frequency
from corpusvec.text.phrases.matching import PhraseTrie, format_phrases
from sparkutils.storage.location import Location
from sparkutils.storage.manifests import format_part_name
from sparkutils.storage.parquet import read_table, write_part


def plan_stage(recipe: Recipe) -> StageSpec:
    """Plan the stage for `recipe`."""
    needs = ["tokens", "phrases"] if recipe.phrases.find else ["tokens"]
    return StageSpec(_build, version=1, needs=needs, settings=recipe.vocabulary.model_dump(mode="json"))


def _build(stage: StageContext) -> Counters:
    settings = stage.recipe.vocabulary
    parts = stage.outputs["tokens"].list_parts()
    if stage.recipe.phrases.find:
        phrase_keys = read_table(stage.outputs["phrases"].list_parts(), PHRASE_KEYS_SCHEMA)["key"].combine_chunks()
        groups = group_parts(parts, stage.executor.slots)
        table, distinct_count, max_count = rank_by_frequency(
            stage.executor, partial(_count_words_and_phrases, phrase_keys), groups, settings.min_count
        )
    else:
        table, distinct_count, max_count = rank_by_frequency(
            stage.executor, count_part_words, parts, settings.min_count
        )
    if not len(table):
        raise CorpusvecError(
            f"the vocabulary is empty: vocabulary.min_count is {settings.min_count}, "
            f"and the count of the most frequent word is {max_count}"
        )
    table = table.slice(0, settings.max_size).rename_columns(VOCABULARY_SCHEMA.names).combine_chunks()
    word_count = write_part(stage.output_directory / format_part_name(0), VOCABULARY_SCHEMA, table.to_batches())
    counters = {
        "words": word_count,
        "tokens": pc.sum(table["count"]).as_py(),
        "rare_words": distinct_count - word_count,
    }
    if stage.recipe.phrases.find:
        frequent_keys = pa.record_batch(
            [phrase_keys.filter(pc.is_in(format_phrases(phrase_keys), table["word"]))], schema=PHRASE_KEYS_SCHEMA
        )
        phrase_counts = table["count"].filter(pc.is_in(table["word"], format_phrases(phrase_keys)))
        counters["tokens"] -= pc.sum(phrase_counts, min_count=0).as_py()
        counters["phrases"] = write_part(stage.output_directory / PHRASES_FILE, PHRASE_KEYS_SCHEMA, [frequent_keys])
    return counters


def _count_words_and_phrases(phrase_keys: pa.Array, parts: Sequence[Location]) -> Iterator[pa.Table]:
    """Yield word counts and then phrase counts. A phrase occurrence also counts for each of its words."""
    phrases = PhraseTrie(phrase_keys)
    counts = np.zeros(len(phrase_keys), np.int64)
    for tokens, joints in read_tokens(parts):
        counts += np.bincount(phrases.find_all(tokens, joints).phrases, minlength=len(phrase_keys))
        yield count_tokens(tokens)
    yield pa.table([phrases.words, counts], schema=COUNTS_SCHEMA).filter(counts > 0)
