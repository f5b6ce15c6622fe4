"""The sentences behind a word or a pair of words, by group."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Any

import pyarrow as pa

from corpusvec.analysis.excerpts import ExcerptBuilder
from corpusvec.analysis.sentence_search import GroupLabeler, Spellings, search_sentences
from corpusvec.errors import CorpusvecError
from corpusvec.files.run_layout import AnyPath, RunLayout
from corpusvec.group_names import resolve_groups, sort_groups
from corpusvec.text.rules import TextRules
from corpusvec.vectors.words import split_compound
from sparkutils.storage.manifests import StageOutput
from sparkutils.storage.parquet import read_part

_MIN_UNSPACED_PHRASE_LENGTH = 3
_MAX_UNSPACED_PHRASE_TOKENS = 4
_MAX_UNSPACED_PHRASE_LENGTH = 12
_FIRST_CJK_CHARACTER = "\u2e80"


@dataclass(frozen=True)
class Example:
    """A sentence of the corpus that matches a query.

    Attributes:
        text: The sentence as plain text, without personal identifiers. A long one is truncated around the match.
        spans: The (start, end) character offsets of the query's words in `text`.
        document_id: The id of its document.
        source: The file that the document was read from.
        group: The document's group, or None if it has none.
    """

    text: str
    spans: list[tuple[int, int]]
    document_id: str
    source: str
    group: str | None


@dataclass(frozen=True)
class Evidence:
    """The matches of a query in one group of documents.

    Attributes:
        occurrence_count: The number of occurrences of a word, or of sentences that contain both words of a pair.
        document_count: The number of documents that contain them.
        examples: A reproducible random sample of the sentences, from different documents where possible.
    """

    occurrence_count: int
    document_count: int
    examples: list[Example]


def concordance(
    run: AnyPath, word: str, other: str | None = None, *, count: int = 5, groups: Sequence[str] = ()
) -> dict[str, Evidence]:
    """Find the sentences of a run's corpus that contain a word, or a pair of words.

    Args:
        run: A run directory.
        word: A word or phrase, which is normalized as the corpus was. It need not be in the vocabulary.
        other: A second word or phrase that the sentences must also contain.
        count: The maximum number of sentences for each group.
        groups: Search only these groups, in this order. A range such as `1954..1978` is reported as one group.

    Returns:
        The counts and sentences of each group that has a match. Documents without a group are under `""`.

    Raises:
        CorpusvecError: `run` has no tokens, a word is empty, `count` is less than 1, or `groups` are unknown or
            overlap.

    Example:
        ```python
        for group, evidence in corpusvec.concordance("runs/news", "cloud", "rain").items():
            print(group, evidence.occurrence_count, evidence.examples[0].text)
        ```
    """
    layout = RunLayout.parse(run)
    outputs = layout.read_current_outputs()
    if "tokens" not in outputs:
        raise CorpusvecError(f"{layout}: the last run has no tokens stage, which a concordance reads")
    labels: dict[str | None, str] = {}
    for name in [groups] if isinstance(groups, str) else groups:
        for group in resolve_groups(name, outputs["documents"].counters.get("groups", ())):
            if labels.setdefault(group, name) != name:
                raise CorpusvecError(f"the groups {labels[group]} and {name} overlap: both contain {group}")
    query = word if other is None else (word, other)
    (evidence,) = find_examples(outputs["tokens"], [query], count=count, label_group=labels.get if labels else None)
    return {name: evidence[name] for name in labels.values() if name in evidence} if labels else evidence


def find_examples(
    tokens: StageOutput,
    queries: Sequence[str | Sequence[str]],
    *,
    count: int = 5,
    label_group: GroupLabeler | None = None,
) -> list[dict[str, Evidence]]:
    """Find example sentences for many queries in one pass over a corpus.

    Args:
        tokens: The output of the tokens stage.
        queries: Words or phrases, or sequences of them that must occur in one sentence.
        count: The maximum number of sentences for each query and label.
        label_group: Maps a document's group to a label, or to None to exclude it. The default label is the group.

    Returns:
        For each query, the evidence under each label that has a match, in sorted order.

    Raises:
        CorpusvecError: A word is empty, or `count` is less than 1.
    """
    if count < 1:
        raise CorpusvecError(f"count must be at least 1, got {count}")
    if not queries:
        return []
    settings = tokens.manifest["settings"]
    rules = TextRules.from_stored({name: settings[name] for name in TextRules.model_fields if name in settings})
    query_words = [
        [_list_spellings(word, rules) for word in ([query] if isinstance(query, str) else query)] for query in queries
    ]
    result = search_sentences(tokens, query_words, count, label_group or (lambda group: group or ""))
    sample = [] if result.sample is None else result.sample.to_pylist()
    for sentences, text in _read_documents(tokens, sample):
        builder = ExcerptBuilder(text, rules)
        for sentence in sentences:
            excerpt, spans = builder.build_excerpt(sentence["tokens"], query_words[sentence["query"]])
            sentence["example"] = Example(excerpt, spans, sentence["id"], sentence["source"], sentence["group"])
    evidence: list[dict[str, Evidence]] = [{} for _ in queries]
    for sentence in sample:
        query, label = key = sentence["query"], sentence["label"]
        empty = Evidence(result.occurrence_counts[key], result.document_counts[key], [])
        evidence[query].setdefault(label, empty).examples.append(sentence["example"])
    return [{label: by_label[label] for label in sort_groups(by_label)} for by_label in evidence]


def _list_spellings(word: str, rules: TextRules) -> Spellings:
    """Return `word` as a token, as typed and normalized, and as the tokens of a phrase."""
    normalized = rules.normalize(word)
    if not normalized:
        raise CorpusvecError(f"a query word must not be empty, got {word!r}")
    parts = tuple(rules.normalize_all(split_compound(word))) or (normalized,)
    spellings = [(word,), (normalized,), ("_".join(parts),), parts]
    if not "".join(parts).isalnum():
        # Imported here, so that a query without punctuation does not load numba.
        from corpusvec.text.tokenizer import get_cached_tokenizer

        word_tokens = get_cached_tokenizer(rules).tokenize(pa.array([word])).values.values.to_pylist()
        if len(word_tokens) > 1:
            spellings.append(tuple(word_tokens))
    # The tokens of a Chinese or Japanese phrase have no separator, so every segmentation is a candidate.
    is_unspaced = len(parts) == 1 and max(normalized) >= _FIRST_CJK_CHARACTER
    if is_unspaced and _MIN_UNSPACED_PHRASE_LENGTH <= len(normalized) <= _MAX_UNSPACED_PHRASE_LENGTH:
        spellings += [
            tuple(normalized[start:end] for start, end in pairwise((0, *boundaries, len(normalized))))
            for boundary_count in range(1, _MAX_UNSPACED_PHRASE_TOKENS)
            for boundaries in combinations(range(1, len(normalized)), boundary_count)
        ]
    return tuple(sorted(set(spellings)))


def _read_documents(tokens: StageOutput, sample: list[dict[str, Any]]) -> Iterator[tuple[list[dict[str, Any]], str]]:
    """Yield the rows of `sample` that belong to each document, with its text. Each row group is read once."""
    documents_directory = RunLayout.from_output_directory(tokens.folder).root / tokens.manifest["needs"]["documents"]
    parts = tokens.list_parts()
    row_groups: dict[tuple[int, int], dict[int, list[dict[str, Any]]]] = defaultdict(lambda: defaultdict(list))
    for sentence in sample:
        row_groups[sentence["part"], sentence["row_group"]][sentence["row"]].append(sentence)
    for (part_index, row_group), sentences_by_row in row_groups.items():
        (documents,) = read_part(documents_directory / parts[part_index].name, ["text"], [row_group])
        for row, sentences in sentences_by_row.items():
            yield sentences, documents["text"][row].as_py()
