"""The pairs stage: one row of strings per (word, context) pair, with a `weight` column if weights vary.

No other stage reads this output: counting and training generate the same pairs on the fly.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import pyarrow as pa

from corpusvec.contexts.settings import ContextSettings
from corpusvec.pipeline.artifacts.pair_reader import (
    PairReader,
    get_max_pair_weight,
    get_pair_settings,
    list_pair_parts,
    list_pair_stages,
    make_reader_factory,
)
from corpusvec.pipeline.artifacts.token_ids import group_parts
from corpusvec.pipeline.recipe import Recipe
from corpusvec.pipeline.stage import Counters, StageContext, StageSpec
from sparkutils.storage.location import Location
from sparkutils.storage.parquet import write_part


def plan_stage(recipe: Recipe) -> StageSpec:
    """Plan the stage for `recipe`."""
    return StageSpec(_build, version=1, needs=list_pair_stages(recipe), settings=get_pair_settings(recipe.contexts))


def _build(stage: StageContext) -> Counters:
    task = partial(_write_pairs, make_reader_factory(stage), stage.recipe.contexts, stage.output_directory)
    return {"pairs": sum(stage.executor.map(task, group_parts(list_pair_parts(stage), stage.executor.slots)))}


def _write_pairs(
    create_reader: Callable[[], PairReader], settings: ContextSettings, directory: Location, parts: Sequence[Location]
) -> int:
    reader = create_reader()
    weight_fields = [("weight", pa.int32())] if get_max_pair_weight(settings) > 1 else []
    schema = pa.schema([("word", pa.string()), ("context", pa.string()), *weight_fields])

    def iter_batches(part: Location) -> Iterator[pa.RecordBatch]:
        for pairs in reader.read(part, settings):
            words, contexts, weights = pairs.flatten()
            columns = [reader.words.words.take(words), reader.contexts.words.take(contexts), weights]
            yield pa.record_batch(columns[: len(schema)], schema=schema)

    return sum(write_part(directory / part.name, schema, iter_batches(part), use_dictionary=True) for part in parts)
