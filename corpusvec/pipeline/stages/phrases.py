"""The phrases stage: detects phrases from three exact counts, of words, links between words, and candidates."""

import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.errors import CorpusvecError
from corpusvec.pipeline.artifacts.token_ids import group_parts, read_tokens
from corpusvec.pipeline.recipe import Recipe
from corpusvec.pipeline.stage import Counters, StageContext, StageSpec
from corpusvec.pipeline.stages.frequencies import (
    concatenate_batches,
    count_part_words,
    rank_by_frequency,
    select_frequent,
)
from corpusvec.text.chunks import TokenIndex
from corpusvec.text.phrases import candidates
from corpusvec.text.phrases.candidates import NO_LINK, Links, LinkSet
from corpusvec.text.phrases.matching import PhraseTrie, build_phrase_keys
from corpusvec.text.phrases.selection import (
    PHRASES_SCHEMA,
    Counts,
    FrequentWords,
    infer_function_words,
    select_phrases,
    select_strong_links,
)
from corpusvec.text.rules import TextRules
from sparkutils.storage.location import Location
from sparkutils.storage.manifests import format_part_name
from sparkutils.storage.parquet import read_part, write_part

_MAX_TOKENS_PER_OCCURRENCE = 20_000_000
"""A phrase must occur at least once per this many tokens. This bounds the tables on the driver and in each task."""
_LINK_BATCH_SIZE = 16_000_000
_TOKENS_PER_BUCKET = 30_000_000
_DISAMBIGUATION_PATTERN = r" ?[(（][^(（]*[)）]$"  # As in "Mercury Records (label)".


def plan_stage(recipe: Recipe) -> StageSpec:
    """Plan the stage for `recipe`. Raises `CorpusvecError` unless `phrases.find` is true."""
    if not recipe.phrases.find:
        raise CorpusvecError("there is no phrases stage unless phrases.find is true")
    settings = recipe.phrases.model_dump(mode="json", exclude={"find"})
    return StageSpec(_build, version=1, needs=["documents", "tokens"], settings=settings)


def _build(stage: StageContext) -> Counters:
    executor = stage.executor
    settings = stage.recipe.phrases
    rules = stage.recipe.text
    tokens = stage.outputs["tokens"]
    token_count = max(tokens.counters["tokens"], 1)
    groups = group_parts(tokens.list_parts(), executor.slots)
    min_count = max(settings.min_count, token_count // _MAX_TOKENS_PER_OCCURRENCE)
    count_frequent = partial(
        select_frequent, executor, items=groups, min_count=min_count, bucket_count=token_count // _TOKENS_PER_BUCKET
    )

    table, _, _ = rank_by_frequency(executor, count_part_words, tokens.list_parts(), min_count)
    if not len(table):
        return {"phrases": write_part(stage.output_directory / format_part_name(0), PHRASES_SCHEMA, [])}
    word_strings = table["name"].combine_chunks()
    counts = table["count"].to_numpy()
    words = FrequentWords(word_strings, counts, candidates.classify_words(word_strings, rules.language), token_count)

    def count_links(words: FrequentWords) -> tuple[Links, Counts]:
        table, _, _ = count_frequent(partial(_count_links, words), name_type=pa.int64())
        return table["name"].to_numpy(), table["count"].to_numpy()

    if not rules.language.stop_words:
        words = infer_function_words(words, *count_links(words))
    links, counts = count_links(words)
    strong_links = select_strong_links(links, counts, words, settings.threshold)

    documents = stage.outputs["documents"]
    title_parts = [
        *documents.list_parts(),
        *(documents.folder / "_redirects").list_children(),
        *(documents.folder / "_topics").list_children(),
    ]
    title_keys = executor.map(
        partial(_collect_title_keys, rules, words, links), group_parts(title_parts, executor.slots)
    )
    title_keys = pa.concat_arrays(title_keys).unique()

    table, _, _ = count_frequent(partial(_count_candidates, words, strong_links, title_keys), name_type=pa.binary())
    phrases = select_phrases(
        candidates.from_binary(table["name"]), table["count"].to_numpy(), words, settings.threshold
    )
    phrases = _drop_rare_phrases(phrases, token_count / _MAX_TOKENS_PER_OCCURRENCE)
    write_part(stage.output_directory / format_part_name(0), PHRASES_SCHEMA, phrases.to_batches())
    return {"phrases": len(phrases), "from": dict(sorted(Counter(phrases["source"].to_pylist()).items()))}


def _drop_rare_phrases(phrases: pa.Table, min_count: float) -> pa.Table:
    """Apply `min_count` with stochastic rounding by hash, so that a small corpus change drops only a few phrases."""
    fractions = np.array([zlib.crc32(key.encode()) for key in phrases["key"].to_pylist()]) / 2**32
    return phrases.filter(phrases["count"].to_numpy() + fractions >= min_count)


def _count_links(words: FrequentWords, parts: Sequence[Location]) -> Iterator[pa.Table]:
    index = TokenIndex(words.words)
    link_batches = (
        candidates.encode_links(index.find_indices(tokens), joints, words.roles)
        for tokens, joints in read_tokens(parts)
    )
    for (links,) in concatenate_batches(
        ([links.compress(links != NO_LINK)] for links in link_batches), _LINK_BATCH_SIZE
    ):
        links, counts = np.unique(links, return_counts=True)
        yield pa.table({"name": links, "count": counts})


def _count_candidates(
    words: FrequentWords, links: Links, title_keys: pa.Array, parts: Sequence[Location]
) -> Iterator[pa.Table]:
    index = TokenIndex(words.words)
    strong_links = LinkSet(links)
    title_trie = PhraseTrie(title_keys)
    starts_with_cased_letter = np.asarray(pc.match_substring_regex(words.words, r"^[\p{Ll}\p{Lu}]"))
    is_cased = starts_with_cased_letter & (words.roles == candidates.CONTENT)
    for tokens, joints in read_tokens(parts):
        ids = index.find_indices(tokens)
        spans = title_trie.find_all(tokens, joints)
        rows = candidates.extract_candidates(ids, joints, words.roles, is_cased, strong_links, spans)
        yield pa.table({"name": candidates.to_binary(rows), "count": np.ones(len(rows), np.int64)})


def _collect_title_keys(rules: TextRules, words: FrequentWords, links: Links, parts: Sequence[Location]) -> pa.Array:
    """Return the phrase keys of the titles, redirects and topics whose words and links are all frequent."""
    from corpusvec.text.tokenizer import get_cached_tokenizer

    frequent_links = LinkSet(links)
    title_keys = pa.array([], pa.string())
    for part in parts:
        titles = pa.chunked_array([batch["title"] for batch in read_part(part, ["title"])], pa.string()).drop_null()
        titles = pc.replace_substring_regex(titles, _DISAMBIGUATION_PATTERN, "").unique()
        if not len(titles):
            continue
        keys = build_phrase_keys(*get_cached_tokenizer(rules).tokenize_with_joints(titles))
        keys = keys.filter(candidates.may_be_frequent(keys, words.words, words.roles, frequent_links))
        title_keys = pa.concat_arrays([title_keys, keys]).unique()
    return title_keys
