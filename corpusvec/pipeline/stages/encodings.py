"""The encodings stage: the teacher's vectors for words and corpus snippets, in small parts so that it can resume."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.errors import CorpusvecError
from corpusvec.pipeline.artifacts.encodings import filter_encoded_rows, read_texts, write_encodings
from corpusvec.pipeline.artifacts.token_ids import group_parts, read_vocabulary
from corpusvec.pipeline.recipe import Recipe
from corpusvec.pipeline.stage import Counters, StageContext, StageSpec
from corpusvec.pipeline.stage_cache import read_cached_part
from corpusvec.train.hash_rng import hash_names
from corpusvec.train.teacher import snippets
from corpusvec.train.teacher.models import Teacher, find_teacher
from sparkutils.storage.location import Location
from sparkutils.storage.manifests import StageOutput, format_part_name
from sparkutils.storage.parquet import read_part

_VERSION = 1
_TEXTS_PER_PART = 4096
_OVERSAMPLING_FACTOR = 3  # Compensates for snippets that contain rare words or are duplicates.
_SNIPPETS_SCHEMA = pa.schema([("key", pa.uint64()), ("text", pa.string())])


def plan_stage(recipe: Recipe) -> StageSpec:
    """Plan the stage for `recipe`. Raises `CorpusvecError` if `train.teacher` is unset or cannot be loaded."""
    if not recipe.train.teacher:
        raise CorpusvecError("the encodings stage requires train.teacher: --set train.teacher=auto")
    teacher = find_teacher(recipe.train.teacher, recipe.text.lang)
    from corpusvec.train.teacher.encoder import check_teacher  # `find_teacher` has checked its optional dependencies.

    check_teacher(teacher)
    settings = {
        "teacher": teacher.name,
        "digest": teacher.digest,
        "snippets": recipe.train.distill.snippets,
        "seed": recipe.train.seed,
    }
    return StageSpec(partial(_build, teacher), _VERSION, ["tokens", "vocabulary"], settings, resumable=True)


def _build(teacher: Teacher, stage: StageContext) -> Counters:
    words = read_vocabulary(stage.outputs["vocabulary"]).words
    sample = _sample_snippets(stage)
    required_texts = pc.unique(pa.concat_arrays([words, sample]))
    for stale_file in stage.output_directory.list_children():
        if not (stale_file.name.startswith("part-") and stale_file.name.endswith(".parquet")):
            stale_file.delete()

    # A text's vector depends only on the text, so encodings from any run with this model are reusable.
    written_parts = sorted(stage.output_directory.list_children(), key=str)
    missing = required_texts.filter(pc.invert(pc.is_in(required_texts, read_texts(written_parts))))
    next_part_index = max(
        (int(part.name.removesuffix(".parquet").rpartition("-")[2]) + 1 for part in written_parts), default=0
    )
    previous_outputs = stage.cache.find_outputs(partial(_has_same_teacher, teacher))
    for part in (part for output in previous_outputs for part in output.list_parts()):
        if not len(missing):
            break
        for rows in read_cached_part(part):
            if len(cached_rows := filter_encoded_rows(rows, missing)):
                write_encodings(stage.output_directory / format_part_name(next_part_index), cached_rows)
                next_part_index = next_part_index + 1
                missing = missing.filter(pc.invert(pc.is_in(missing, cached_rows["text"])))

    starts = range(0, len(missing), _TEXTS_PER_PART)
    tasks = [
        (stage.output_directory / format_part_name(part_index), missing[start : start + _TEXTS_PER_PART].to_pylist())
        for part_index, start in enumerate(starts, next_part_index)
    ]
    stage.executor.map(partial(_encode_part, teacher), tasks)
    return {
        "words": len(words),
        "snippets": len(sample),
        "encoded": len(missing),
        "reused": len(required_texts) - len(missing),
    }


def _has_same_teacher(teacher: Teacher, output: StageOutput) -> bool:
    return bool(output.manifest["version"] == _VERSION and output.manifest["settings"]["digest"] == teacher.digest)


def _sample_snippets(stage: StageContext) -> pa.Array:
    """Take a bottom-k sample of the distinct snippets by hash, so that similar corpora give similar samples."""
    tokens = stage.outputs["tokens"]
    train = stage.recipe.train
    rate = _OVERSAMPLING_FACTOR * train.distill.snippets * snippets.MAX_SNIPPET_WORDS / tokens.counters["tokens"]
    task = partial(_sample_from_parts, stage.outputs["vocabulary"], train.seed, rate)
    sampled = pa.concat_tables(stage.executor.map(task, group_parts(tokens.list_parts(), stage.executor.slots)))
    ordered = sampled.sort_by([("key", "ascending"), ("text", "ascending")])
    return pc.unique(ordered["text"])[: train.distill.snippets]


def _sample_from_parts(vocabulary_output: StageOutput, seed: int, rate: float, parts: Sequence[Location]) -> pa.Table:
    vocabulary = read_vocabulary(vocabulary_output)
    batches = []
    word_keys = hash_names(vocabulary.words, seed)
    for documents in (batch for part in parts for batch in read_part(part, ["sentences"])):
        sentences = documents["sentences"].values
        ids = vocabulary.lookup_ids(sentences.values)
        starts = np.asarray(sentences.offsets)
        keys, sampled = snippets.sample_snippets(ids, starts, word_keys, rate)
        snippet_words = pa.ListArray.from_arrays(sampled.offsets, vocabulary.words.take(sampled.values))
        batches.append(pa.record_batch([keys, pc.binary_join(snippet_words, " ")], schema=_SNIPPETS_SCHEMA))
    return pa.Table.from_batches(batches, _SNIPPETS_SCHEMA)


def _encode_part(teacher: Teacher, task: tuple[Location, list[str]]) -> None:
    # Imported lazily, because its dependencies are optional.
    from corpusvec.train.teacher.encoder import get_cached_encoder

    part = task[0]
    texts = pa.array(task[1], pa.string())
    vectors = get_cached_encoder(teacher).encode(snippets.detokenize(texts)).astype(np.float16)
    vector_column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    write_encodings(part, pa.record_batch({"text": texts, "vector": vector_column}))
