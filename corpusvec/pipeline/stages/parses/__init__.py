"""The parses stage: dependency trees, with one part per row group of documents so that it can resume."""

import json
import logging
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.errors import CorpusvecError
from corpusvec.pipeline.recipe import Recipe
from corpusvec.pipeline.stage import Counters, StageContext, StageSpec
from corpusvec.pipeline.stage_cache import read_cached_part
from corpusvec.pipeline.stages import tokens
from corpusvec.pipeline.stages.parses.parse_cache import CachedRows, Shard, map_with_cached_rows
from corpusvec.pipeline.stages.parses.rows import (
    PARSES_SCHEMA,
    build_parse_rows,
    parse_missing_sentences,
    renormalize_words,
    take_rows,
)
from corpusvec.readers.formats import is_conllu_corpus
from corpusvec.text import conllu
from corpusvec.text.conllu import Trees
from corpusvec.text.parser.models import compute_model_digest
from corpusvec.text.parser.parsing import get_cached_parser
from corpusvec.text.rules import TextRules
from corpusvec.text.tokenizer import get_cached_tokenizer
from sparkutils.storage.location import Location
from sparkutils.storage.manifests import StageOutput, format_part_name
from sparkutils.storage.parquet import count_row_groups, read_part, write_part

logger = logging.getLogger(__name__)

_IDENTITY_COLUMNS = ["source", "id", "hash"]
_COUNTER_NAMES = ("documents", "parsed", "reused", "sentences", "tokens")


def plan_stage(recipe: Recipe) -> StageSpec:
    """Plan the stage for `recipe`. Raises `CorpusvecError` if a parser model is needed but not installed."""
    # The parser uses the same tokenization, so the token settings are part of this fingerprint.
    settings: dict[str, object] = {"text": tokens.get_token_settings(recipe.text), "tokens_version": tokens.VERSION}
    model = digest = ""
    if not is_conllu_corpus(recipe.inputs, recipe.documents):
        model = recipe.parser.resolve_model(recipe.text.lang)
        digest = compute_model_digest(model)
        settings |= {"model": model, "model_digest": digest, "max_tokens": recipe.parser.max_tokens}
    parser = _DocumentParser(recipe.text, model, digest, recipe.parser.max_tokens)
    return StageSpec(partial(_build, parser), version=1, needs=["documents"], settings=settings, resumable=True)


@dataclass(frozen=True)
class _DocumentParser:
    rules: TextRules
    model: str
    digest: str
    max_tokens: int

    def can_reuse(self, output: StageOutput) -> bool:
        """Return whether `output` was made by the same parser. Text rules may differ, because tokens are compared."""
        settings = output.manifest["settings"]
        same_model = settings.get("model_digest", "") == self.digest
        return same_model and settings.get("max_tokens", self.max_tokens) == self.max_tokens

    def parse_documents(
        self, documents: pa.RecordBatch, cached: pa.RecordBatch
    ) -> Iterator[tuple[pa.RecordBatch, np.ndarray]]:
        """Yield batches of rows for `documents`, each with a mask of those fully reused from `cached`.

        Treebank documents contain their trees, so they are converted and not parsed.
        """
        tokenizer = get_cached_tokenizer(self.rules)
        in_treebank = pc.equal(documents["markup"], "conllu")
        from_treebank = pc.is_in(cached["hash"], documents["hash"].filter(in_treebank))
        if len(texts := documents.filter(pc.invert(in_treebank))):
            surface = tokenizer.tokenize_surface(texts["text"])
            trees, reused = parse_missing_sentences(surface, cached.filter(pc.invert(from_treebank)), self._parse)
            reused |= np.asarray(pc.is_in(texts["hash"], cached["hash"])) & (np.diff(trees.document_starts) == 0)
            yield build_parse_rows(texts["hash"], trees, tokenizer), reused
        is_cached_treebank = pc.and_(in_treebank, pc.is_in(documents["hash"], cached["hash"]))
        if is_cached_treebank.true_count:
            rows = take_rows(
                [cached], pc.index_in(documents["hash"].filter(is_cached_treebank), cached["hash"]).to_numpy()
            )
            yield renormalize_words(rows, tokenizer), np.ones(len(rows), np.bool_)
        treebanks = documents.filter(pc.and_not(in_treebank, is_cached_treebank))
        for source in treebanks["source"].unique():
            texts = treebanks.filter(pc.equal(treebanks["source"], source))
            try:
                rows = build_parse_rows(texts["hash"], conllu.parse_trees(texts["text"]), tokenizer, is_treebank=True)
                yield rows, np.zeros(len(texts), np.bool_)
            except CorpusvecError as error:
                raise CorpusvecError(f"{source}: {error}") from None

    def _parse(self, documents: pa.Array) -> Trees:
        return get_cached_parser(self.model, self.digest).parse(documents, self.max_tokens)


def _build(parser: _DocumentParser, stage: StageContext) -> Counters:
    documents = stage.outputs["documents"]
    shards = [Shard(part, group) for part in documents.list_parts() for group in range(count_row_groups(part))]
    expected_parts = {stage.output_directory / format_part_name(shard_index) for shard_index in range(len(shards))}
    for stale_file in set(stage.output_directory.list_children()) - expected_parts:
        stale_file.delete()
    previous_outputs = stage.cache.find_outputs(parser.can_reuse)
    same_settings_directories = {output.folder for output in previous_outputs if stage.cache.has_same_settings(output)}
    task = partial(_write_shard, parser, shards, stage.output_directory, same_settings_directories)
    if previous_outputs:
        previous_parts = [part for output in previous_outputs for part in output.list_parts()]
        document_count = documents.counters["kept"] + sum(output.counters["documents"] for output in previous_outputs)
        results = map_with_cached_rows(
            stage.executor, task, shards, previous_parts, document_count, stage.output_directory / "_routes"
        )
    else:
        results = stage.executor.map(task, range(len(shards)))
    if any(counters.get("in_spacy") for counters in results):
        logger.info("%s used the slower spaCy implementation: see the worker log for the reason", parser.model)
    return {name: sum(counters[name] for counters in results) for name in _COUNTER_NAMES}


def _write_shard(
    parser: _DocumentParser,
    shards: Sequence[Shard],
    directory: Location,
    same_settings_directories: Container[Location],
    shard_index: int,
    cached_rows: Iterable[CachedRows] = (),
) -> dict[str, int]:
    """Write one part and return its counters. Rows from `same_settings_directories` are copied without changes."""
    cached_rows = list(cached_rows)
    (source, group) = shards[shard_index]
    part = directory / format_part_name(shard_index)
    [documents] = read_part(source, [*_IDENTITY_COLUMNS, "text", "markup"], [group])
    if counters := _read_counters_if_complete(part, documents):
        return counters

    reusable_batches = [rows for part, rows in cached_rows if part.parent in same_settings_directories]
    # A text with tabs may be a treebank in only one of the two runs, so its row is never copied as is.
    is_copied = pc.and_not(
        pc.is_in(documents["hash"], _concatenate_hashes(reusable_batches)), pc.match_substring(documents["text"], "\t")
    )
    remaining_documents = documents.filter(pc.invert(is_copied))
    copied_hashes = documents["hash"].filter(is_copied)
    cached = [rows.filter(pc.invert(pc.is_in(rows["hash"], copied_hashes))) for _, rows in cached_rows]
    parsed_batches = list(
        parser.parse_documents(
            remaining_documents, pa.concat_batches([pa.RecordBatch.from_pylist([], PARSES_SCHEMA), *cached])
        )
    )
    batches = [*(rows for rows, _ in parsed_batches), *reusable_batches]
    rows = take_rows(batches, pc.index_in(documents["hash"], _concatenate_hashes(batches)).to_numpy())
    sentences = rows["heads"].values
    reused_count = is_copied.true_count + sum(int(flags.sum()) for _, flags in parsed_batches)
    counts = len(rows), len(rows) - reused_count, reused_count, len(sentences), len(sentences.values)
    counters = dict(zip(_COUNTER_NAMES, counts, strict=True))
    if parser.model and counters["parsed"]:
        counters["in_spacy"] = not get_cached_parser(parser.model, parser.digest).network
    rows = rows.add_column(0, "id", documents["id"]).add_column(0, "source", documents["source"])
    write_part(
        part,
        rows.schema.with_metadata({"counters": json.dumps(counters)}),
        [rows],
        use_dictionary=[f"{name}.list.element.list.element" for name in PARSES_SCHEMA.names[1:]],
        dictionary_pagesize_limit=1 << 30,
        write_batch_size=1 << 16,
    )
    return counters


def _concatenate_hashes(batches: Iterable[pa.RecordBatch]) -> pa.Array:
    return pa.chunked_array([batch["hash"] for batch in batches], pa.int64()).combine_chunks()


def _read_counters_if_complete(part: Location, documents: pa.RecordBatch) -> dict[str, int] | None:
    """Return the counters stored in `part` if an interrupted run completed it for the same documents."""
    for written in read_cached_part(part, _IDENTITY_COLUMNS):
        if written.columns == documents.select(_IDENTITY_COLUMNS).columns:
            return dict(json.loads(written.schema.metadata[b"counters"]))
    return None
