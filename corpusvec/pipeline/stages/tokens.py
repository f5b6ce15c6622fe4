"""The tokens stage: splits documents into sentences of words, with the same parts and row groups as the documents."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.errors import CorpusvecError
from corpusvec.pipeline.recipe import Recipe
from corpusvec.pipeline.stage import Counters, StageContext, StageSpec
from corpusvec.readers.groups import GROUP_FIELD
from corpusvec.text.rules import TextRules
from corpusvec.text.scripts import JAPANESE, SOUTHEAST_ASIAN
from corpusvec.text.segmenters import get_segmenter_versions
from corpusvec.text.strings import from_bytes
from sparkutils.storage.location import Location
from sparkutils.storage.parquet import read_part, write_part

VERSION = 3

_IDENTITY_SCHEMA = pa.schema([("source", pa.string()), ("id", pa.string()), ("hash", pa.int64())])
# Character runs that are too long to be words. Southeast Asian scripts are checked only under the default language,
# because minority languages also use them.
_CLAUSE_PATTERN = f"[{JAPANESE}]{{5,}}"
_DEFAULT_LANGUAGE_CLAUSE_PATTERN = f"{_CLAUSE_PATTERN}|[{SOUTHEAST_ASIAN}]{{15,}}"
_SAMPLE_DOCUMENT_COUNT = 200
_SAMPLE_CHARS = 200
_MIN_UNSEGMENTED_CHARS = 2000
_MAX_UNSEGMENTED_FRACTION = 0.5


def plan_stage(recipe: Recipe) -> StageSpec:
    """Plan the stage for `recipe`."""
    settings = get_token_settings(recipe.text) | {"joints": recipe.phrases.find}
    return StageSpec(_build, version=VERSION, needs=["documents"], settings=settings)


def get_token_settings(rules: TextRules) -> dict[str, object]:
    """Return the text `rules` and segmenter versions. Together with `VERSION`, they determine the tokenization."""
    return rules.model_dump(mode="json") | {"libraries": get_segmenter_versions(rules)}


def _build(stage: StageContext) -> Counters:
    recipe = stage.recipe
    task = partial(
        _tokenize_part, recipe.text, recipe.phrases.find, recipe.documents.has_groups, stage.output_directory
    )
    counters = stage.executor.map(task, stage.outputs["documents"].list_parts())
    totals = sum(counters, Counter())
    if totals["unsegmented"] > max(_MIN_UNSEGMENTED_CHARS, _MAX_UNSEGMENTED_FRACTION * totals["sampled"]):
        raise CorpusvecError(
            f"the corpus is mostly written without spaces, but its language is set to {stage.recipe.text.lang}, "
            "so entire clauses would become words: pass --lang zh, ja, th, km, lo or my"
        )
    return {name: totals[name] for name in ("documents", "sentences", "tokens")}


def _tokenize_part(
    rules: TextRules, with_joints: bool, has_groups: bool, directory: Location, part: Location
) -> Counter[str]:
    # Imported lazily, so that planning a run does not load numba.
    from corpusvec.text.tokenizer import SENTENCES_TYPE, get_cached_tokenizer, get_word_offsets

    schema = pa.schema([*_IDENTITY_SCHEMA, ("sentences", SENTENCES_TYPE)])
    if with_joints:
        schema = schema.append(pa.field("joints", pa.binary()))
    group_columns = [GROUP_FIELD.name] if has_groups else []
    if has_groups:
        schema = schema.append(GROUP_FIELD)
    tokenizer = get_cached_tokenizer(rules)
    counters: Counter[str] = Counter()

    def iter_batches() -> Iterator[pa.RecordBatch]:
        for documents in read_part(part, [*_IDENTITY_SCHEMA.names, "text", "markup", *group_columns]):
            if with_joints:
                sentences, joints = tokenizer.tokenize_with_joints(documents["text"], documents["markup"])
                columns = [sentences, from_bytes(joints, get_word_offsets(sentences).astype("int64")).cast(pa.binary())]
            else:
                sentences = tokenizer.tokenize_documents(documents["text"], documents["markup"])
                columns = [sentences]
            columns += documents.select(group_columns).columns
            counters.update(documents=len(sentences), sentences=len(sentences.values))
            counters.update(tokens=len(sentences.values.values))
            if rules.language.segmenter == "spaces" and not rules.segmented:
                counters.update(_count_unsegmented_chars(documents["text"], rules.lang))
            yield pa.record_batch([*documents.select(_IDENTITY_SCHEMA.names).columns, *columns], schema=schema)

    write_part(
        directory / part.name,
        schema,
        iter_batches(),
        compression="none",  # Compression would save a seventh of the size and add 50% to the write time.
        use_dictionary=["sentences.list.element.list.element"],
        dictionary_pagesize_limit=1 << 30,
        write_batch_size=1 << 16,
    )
    return counters


def _count_unsegmented_chars(texts: pa.Array, lang: str) -> dict[str, int]:
    """Sample `texts`, and count the sampled characters and those in clauses without spaces."""
    sample = "\n".join(pc.utf8_slice_codeunits(texts[:_SAMPLE_DOCUMENT_COUNT], 0, _SAMPLE_CHARS).to_pylist())
    clauses = re.findall(_DEFAULT_LANGUAGE_CLAUSE_PATTERN if lang == "en" else _CLAUSE_PATTERN, sample)
    return {"sampled": len(sample), "unsegmented": sum(map(len, clauses))}
