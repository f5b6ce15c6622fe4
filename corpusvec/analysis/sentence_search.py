"""Counts and samples the sentences that contain words, in one pass over the output of the tokens stage."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkutils.machine import get_cpu_count
from sparkutils.storage.manifests import StageOutput
from sparkutils.storage.parquet import count_row_groups, read_part

Spellings = tuple[tuple[str, ...], ...]
"""The token sequences that count as an occurrence of one word."""

GroupLabeler = Callable[[str | None], str | None]
"""Maps a document's group to the label under which it is reported, or to None to exclude the document."""

_MIN_PREFERRED_TOKENS = 5  # Shorter sentences are mostly headings, and are sampled last.


@dataclass(frozen=True)
class SearchResult:
    """The matches of a list of queries.

    Attributes:
        occurrence_counts: The number of matches by (query index, label).
        document_counts: The number of documents with a match, by the same key.
        sample: The sampled sentences, ordered by `query`, `label` and preference. The other columns are `tokens`,
            `part`, `row_group`, `row`, `id`, `source` and `group`. None if nothing matches.
    """

    occurrence_counts: Counter[tuple[int, str]]
    document_counts: Counter[tuple[int, str]]
    sample: pa.Table | None


def search_sentences(
    tokens: StageOutput, queries: Sequence[Sequence[Spellings]], count: int, label_group: GroupLabeler
) -> SearchResult:
    """Find the sentences that contain all words of each query. Memory is bounded by one row group per thread.

    Args:
        tokens: The output of the tokens stage.
        queries: The words of each query. A query of several words matches once per sentence.
        count: The sample size for each query and label. The sample does not depend on the partitioning.
        label_group: Assigns each document its label.

    Returns:
        The counts and the sample.
    """
    search = partial(_search_row_group, tokens, _QueryIndex(queries), count, label_group)
    row_groups = [
        (part_index, row_group)
        for part_index, part in enumerate(tokens.list_parts())
        for row_group in range(count_row_groups(part))
    ]
    with ThreadPoolExecutor(get_cpu_count()) as pool:
        return reduce(partial(_merge_results, count), pool.map(search, row_groups), _create_empty_result())


class _QueryIndex:
    """Matches all queries against dictionary-encoded tokens."""

    def __init__(self, queries: Sequence[Sequence[Spellings]]) -> None:
        distinct = dict.fromkeys(token for query in queries for word in query for token in chain(*word))
        token_ids = {token: index for index, token in enumerate(distinct)}
        self._tokens = pa.array(distinct, pa.string())
        self._queries = [
            [[[token_ids[token] for token in spelling] for spelling in word] for word in query] for query in queries
        ]
        digests = b"".join(hashlib.sha256(repr(query).encode()).digest()[:8] for query in queries)
        self.hash_multipliers = np.frombuffer(digests, "<u8") | np.uint64(1)

    def match_sentences(self, sentences: pa.ListArray) -> list[np.ndarray]:
        """Return for each query the sorted index in `sentences` of each of its matches."""
        tokens = sentences.values
        offsets = sentences.offsets.to_numpy()
        dictionary_ids = pc.index_in(tokens.dictionary, self._tokens).fill_null(-1).to_numpy()
        ids = dictionary_ids.take(tokens.indices.to_numpy())
        positions = np.flatnonzero(ids >= 0)
        positions = positions[np.argsort(ids[positions], kind="stable")]
        bounds = np.searchsorted(ids[positions], np.arange(len(self._tokens) + 1)).tolist()
        sentence_indices = np.searchsorted(offsets, positions.astype(offsets.dtype), side="right") - 1

        def match_spelling(spelling: list[int]) -> np.ndarray:
            first = slice(bounds[spelling[0]], bounds[spelling[0] + 1])
            starts, indices = positions[first], sentence_indices[first]
            for distance, token_id in enumerate(spelling[1:], 1):
                if not len(starts):
                    break
                is_match = (starts + distance < offsets[indices + 1]) & (
                    ids.take(starts + distance, mode="clip") == token_id
                )
                starts, indices = starts[is_match], indices[is_match]
            return indices

        def match_word(word: list[list[int]]) -> np.ndarray:
            return np.sort(np.concatenate([match_spelling(spelling) for spelling in word]))

        return [reduce(np.intersect1d, map(match_word, query)) for query in self._queries]


def _search_row_group(
    tokens: StageOutput, index: _QueryIndex, count: int, label_group: GroupLabeler, location: tuple[int, int]
) -> SearchResult:
    part_index, row_group = location
    (documents,) = read_part(tokens.list_parts()[part_index], groups=[row_group])
    has_groups = "group" in documents.schema.names
    groups = documents["group"] if has_groups else pa.nulls(len(documents), pa.string())
    encoded_groups = groups.dictionary_encode(null_encoding="encode")
    labels = pa.array(map(label_group, encoded_groups.dictionary.to_pylist()), pa.string()).dictionary_encode()
    label_ids = labels.indices.fill_null(-1).to_numpy()[encoded_groups.indices.to_numpy()]
    if not len(labels.dictionary):
        return _create_empty_result()

    sentences = documents["sentences"].values
    document_offsets = documents["sentences"].offsets.to_numpy()
    matches = index.match_sentences(sentences)
    queries = np.repeat(np.arange(len(matches)), [len(indices) for indices in matches])
    sentence_indices = np.concatenate(matches)
    rows = np.repeat(np.arange(len(documents)), np.diff(document_offsets))[sentence_indices]
    is_included = label_ids[rows] >= 0
    queries, sentence_indices, rows = queries[is_included], sentence_indices[is_included], rows[is_included]
    if not len(rows):
        return _create_empty_result()

    keys = queries * len(labels.dictionary) + label_ids[rows]
    document_keys = queries * len(documents) + rows
    label_names = labels.dictionary.to_pylist()
    occurrence_counts = _count_keys(keys, label_names)
    document_counts = _count_keys(keys[_rank_within_runs(document_keys) == 0], label_names)

    # A multiplicative hash of the document's content and the sentence's index orders the sentences pseudorandomly.
    sentence_keys = documents["hash"].to_numpy()[rows] + (sentence_indices - document_offsets[rows])
    priorities = sentence_keys.view(np.uint64) * index.hash_multipliers[queries]
    is_short = np.diff(sentences.offsets.to_numpy())[sentence_indices] < _MIN_PREFERRED_TOKENS
    selected = np.flatnonzero(_rank_within_runs(queries * len(sentences) + sentence_indices) == 0)
    selected = selected[np.lexsort((priorities[selected], is_short[selected], document_keys[selected]))]
    ranks = np.zeros(len(rows), np.int64)
    ranks[selected] = _rank_within_runs(document_keys[selected])
    selected = selected[ranks[selected] < count]
    # The first sentence of a document is the minimum of many hashes, so documents are ordered by a hash of their own.
    priorities = documents["hash"].to_numpy()[rows].view(np.uint64) * index.hash_multipliers[queries]
    selected = selected[np.lexsort((priorities[selected], ranks[selected], is_short[selected], keys[selected]))]
    selected = selected[_rank_within_runs(keys[selected]) < count]

    sample_rows = rows[selected]
    sample = pa.table(
        {
            "query": queries[selected],
            "label": labels.dictionary.take(label_ids[sample_rows]),
            "is_short": is_short[selected],
            "rank": ranks[selected],
            "priority": priorities[selected],
            "tokens": sentences.take(sentence_indices[selected]).cast(pa.list_(pa.string())),
            "part": np.full(len(selected), part_index),
            "row_group": np.full(len(selected), row_group),
            "row": sample_rows,
            "id": documents["id"].take(sample_rows),
            "source": documents["source"].take(sample_rows),
            "group": groups.take(sample_rows),
        }
    )
    return SearchResult(occurrence_counts, document_counts, _select_top_rows(sample, count))


def _create_empty_result() -> SearchResult:
    return SearchResult(Counter(), Counter(), None)


def _merge_results(count: int, total: SearchResult, result: SearchResult) -> SearchResult:
    if result.sample is None:
        return total
    if total.sample is None:
        return result
    total.occurrence_counts.update(result.occurrence_counts)
    total.document_counts.update(result.document_counts)
    sample = _select_top_rows(pa.concat_tables([total.sample, result.sample]), count)
    return SearchResult(total.occurrence_counts, total.document_counts, sample)


def _select_top_rows(sample: pa.Table, count: int) -> pa.Table:
    """Sort `sample`, and keep the `count` preferred rows of each query and label."""
    sample = sample.sort_by([(name, "ascending") for name in ("query", "label", "is_short", "rank", "priority")])
    label_ids = sample["label"].combine_chunks().dictionary_encode().indices.to_numpy()
    return sample.filter(_rank_within_runs(sample["query"].to_numpy() * len(sample) + label_ids) < count)


def _count_keys(keys: np.ndarray, labels: list[str]) -> Counter[tuple[int, str]]:
    """Count `keys`, each of which is query index * len(labels) + label index."""
    distinct, counts = np.unique(keys, return_counts=True)
    pairs = zip(distinct.tolist(), counts.tolist(), strict=True)
    return Counter({(key // len(labels), labels[key % len(labels)]): count for key, count in pairs})


def _rank_within_runs(keys: np.ndarray) -> np.ndarray:
    """Return the index of each element within its run of equal `keys`, which are non-negative."""
    indices = np.arange(len(keys))
    return indices - np.maximum.accumulate(np.where(np.diff(keys, prepend=-1) != 0, indices, 0))
