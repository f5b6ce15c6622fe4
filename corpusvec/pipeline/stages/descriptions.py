"""The descriptions stage: the title and opening text of each article."""

from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.pipeline.recipe import Recipe
from corpusvec.pipeline.stage import Counters, StageContext, StageSpec
from sparkutils.storage.location import Location
from sparkutils.storage.parquet import read_part, write_part

_OPENINGS_SCHEMA = pa.schema([("source", pa.string()), ("title", pa.string()), ("text", pa.string())])

_MAX_OPENING_CHARS = 600
_MIN_OPENING_CHARS = 80  # Lines are added up to this length, as the first may only repeat the title.


def plan_stage(recipe: Recipe) -> StageSpec:
    """Plan the stage, which does not depend on any setting of `recipe`."""
    return StageSpec(_build, version=1, needs=["documents"])


def _build(stage: StageContext) -> Counters:
    task = partial(_write_openings, stage.output_directory)
    return {"openings": sum(stage.executor.map(task, stage.outputs["documents"].list_parts()))}


def _write_openings(directory: Location, part: Location) -> int:
    def extract_openings(documents: pa.RecordBatch) -> pa.RecordBatch:
        articles = documents.filter(documents["title"].is_valid())
        prefixes = pc.utf8_slice_codeunits(articles["text"], 0, _MAX_OPENING_CHARS)
        texts = pc.extract_regex(prefixes, rf"(?s)^(?P<opening>.{{0,{_MIN_OPENING_CHARS}}}[^\n]*)").field("opening")
        return pa.record_batch([articles["source"], articles["title"], texts], names=_OPENINGS_SCHEMA.names).cast(
            _OPENINGS_SCHEMA
        )

    return write_part(
        directory / part.name, _OPENINGS_SCHEMA, map(extract_openings, read_part(part, _OPENINGS_SCHEMA.names))
    )
