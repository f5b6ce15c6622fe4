"""Dependency-based contexts (Levy and Goldberg 2014).

An arc from head h to modifier m with label r gives h the context `m/r`, and m the context `h/r-1`. Prepositions are
collapsed into the label of the arc that they mediate, as in `prep_with`, and occur in no pair themselves.
"""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from corpusvec.contexts.kind import ContextKind
from corpusvec.contexts.labelled import SEPARATOR, LabelledPairs
from corpusvec.contexts.pair_arrays import Ids, Pairs
from corpusvec.contexts.subsampling import is_phrase_kept, subsample_tokens
from corpusvec.contexts.vocabulary import Vocabulary
from corpusvec.native.kernels import kernel
from corpusvec.text.phrases.matching import ADJACENT, BREAK, HYPHEN, PhraseSpans
from corpusvec.text.sentence_breaks import renumber_ids

if TYPE_CHECKING:
    from corpusvec.contexts.settings import ContextSettings

_NO_INDEX = -1

_TREE_COLUMNS = ("heads", "words", "labels", "tags")
_MAX_PREPOSITION_CHAIN = 8  # Also bounds the loop if a treebank's arcs form a cycle.

# Bit flags for a token's roles, which are set by the patterns that its word, label and tag match.
_NO_WORD, _CASE, _NOUN, _POSSESSOR, _PARTICLE, _LIKE_PARTICLE, _MEDIATOR, _OBJECT = (1 << bit for bit in range(8))
_WORD_ROLES = {_NO_WORD: "^$", _LIKE_PARTICLE: "^(?:['’]s?|s|的|之|地|得)$"}
_TAG_ROLES = {_NO_WORD: "^PUNCT$", _PARTICLE: "^PART$"}
_LABEL_ROLES = {
    _NO_WORD: "^punct$",
    _CASE: "^case(?::|$)",
    _NOUN: "^(?:obl|nmod)(?::|$)",
    _POSSESSOR: "^nmod:poss$",
    _MEDIATOR: "^(?:prep|agent|dative)$",
    _OBJECT: "^pobj$",
}


def _match_patterns(column: pa.DictionaryArray, patterns: Mapping[int, str]) -> NDArray[np.uint8]:
    """Return, for each token of `column`, the sum of the flags whose `patterns` it matches."""
    flags = np.zeros(len(column.dictionary), np.uint8)
    for flag, pattern in patterns.items():
        flags[np.asarray(pc.match_substring_regex(column.dictionary, pattern, ignore_case=True))] += flag
    return np.asarray(pc.take(flags, column.indices))


def collapse_arcs(
    sentence_starts: Ids, heads: Ids, words: pa.DictionaryArray, labels: pa.DictionaryArray, tags: pa.DictionaryArray
) -> tuple[Ids, Ids, Ids, pa.Array]:
    """Collapse prepositions and remove the arcs that yield no pairs.

    Args:
        sentence_starts: The offsets of the sentences in the token arrays.
        heads: The 1-based index of each token's head within its sentence, or 0 for a root.
        words: The word of each token. Non-words, such as punctuation, are empty strings.
        labels: The dependency label of each token.
        tags: The part-of-speech tag of each token.

    Returns:
        The head position, modifier position and label index of each arc, and the label names.
    """
    roles = (
        _match_patterns(words, _WORD_ROLES) | _match_patterns(labels, _LABEL_ROLES) | _match_patterns(tags, _TAG_ROLES)
    )
    label_count = len(labels.dictionary)
    arc_heads, arc_modifiers, arc_labels = _collapse_prepositions(
        sentence_starts, heads, roles, labels.indices.to_numpy(), words.indices.to_numpy() + label_count
    )
    used_labels = renumber_ids(arc_labels, label_count + len(words.dictionary))
    label_names = pa.concat_arrays([labels.dictionary, words.dictionary]).take(used_labels)
    label_names = pc.if_else(
        used_labels < label_count, label_names, pc.binary_join_element_wise("prep", label_names, "_")
    )
    return arc_heads, arc_modifiers, arc_labels, pc.replace_substring_regex(label_names, rf"[{SEPARATOR}\s]", "_")


def extract_dependency_pairs(
    ids: Ids, heads: Ids, modifiers: Ids, labels: Ids, label_names: pa.Array, spans: PhraseSpans | None = None
) -> LabelledPairs:
    """Return the forward and inverse pair of each collapsed arc.

    Args:
        ids: The word id of each token. Rare and subsampled tokens are negative, and their arcs are skipped.
        heads: The position of each arc's head.
        modifiers: The position of each arc's modifier.
        labels: The index of each arc's label in `label_names`.
        label_names: The distinct labels.
        spans: The phrase occurrences. A phrase gets those contexts of its words that lie outside it.

    Returns:
        The pairs, with `-1` appended to the labels of inverse arcs.
    """
    positions = np.arange(len(ids) + 1, dtype=np.int32)
    target_spans = PhraseSpans(positions[:-1], positions[1:], ids)
    if spans is not None:
        target_spans = PhraseSpans(*map(np.concatenate, zip(target_spans, spans, strict=True)))
    adjacency = _build_adjacency_lists(len(ids), heads, modifiers, labels, len(label_names))
    words, starts, contexts, pair_labels = _collect_outgoing_arcs(target_spans, ids, *adjacency)
    return LabelledPairs(
        Pairs(words, starts, contexts, np.ones(len(contexts), np.int32)),
        pair_labels,
        pa.concat_arrays([label_names, pc.binary_join_element_wise(label_names, "-1", "")]),
    )


@kernel
def _collapse_prepositions(
    sentence_starts: Ids, head_numbers: Ids, roles: NDArray[np.uint8], labels: Ids, words: Ids
) -> tuple[Ids, Ids, Ids]:
    """Return the head, modifier and label of each arc.

    A collapsed arc's label is its preposition's entry in `words`.
    """
    heads = np.empty_like(head_numbers)
    prepositions = np.full(len(head_numbers), _NO_INDEX, np.int32)
    is_dropped = roles & _NO_WORD > 0
    for sentence in range(len(sentence_starts) - 1):
        for token in range(sentence_starts[sentence], sentence_starts[sentence + 1]):
            heads[token] = sentence_starts[sentence] + head_numbers[token] - 1 if head_numbers[token] else _NO_INDEX

    is_collapsed = np.zeros(len(heads), np.bool_)
    for token, head in enumerate(heads):
        if head == _NO_INDEX or not roles[token] & (_CASE | _OBJECT):
            continue
        # In Universal Dependencies, the preposition is a dependent of its noun.
        if roles[token] & (_CASE | _NO_WORD | _PARTICLE) == _CASE and roles[head] & (_NOUN | _POSSESSOR) == _NOUN:
            # A particle follows its noun, which distinguishes English `s` from the Slavic preposition.
            if not (roles[token] & _LIKE_PARTICLE and token > head):
                is_collapsed[token] = True
                if prepositions[head] == _NO_INDEX:
                    prepositions[head] = token
        # In spaCy's English scheme, the noun is a dependent of its preposition.
        elif roles[token] & _OBJECT and roles[head] & (_MEDIATOR | _NO_WORD) == _MEDIATOR and heads[head] != _NO_INDEX:
            is_collapsed[head] = True
            prepositions[token] = head

    is_dropped |= is_collapsed
    arcs = np.empty((3, len(heads)), np.int32)
    arc_count = 0
    for token, head in enumerate(heads):
        label = labels[token]
        if prepositions[token] != _NO_INDEX:
            label = words[prepositions[token]]
            # In "from 1990 to 2000", `to` is a dependent of `from`.
            for _ in range(_MAX_PREPOSITION_CHAIN if roles[token] & _OBJECT else 0):
                if not is_collapsed[head]:
                    break
                head = heads[head]
        arcs[0, arc_count] = head
        arcs[1, arc_count] = token
        arcs[2, arc_count] = label
        arc_count += (head != _NO_INDEX) & (head != token) & ~is_dropped[token] & ~is_dropped[head]
    return arcs[0, :arc_count], arcs[1, :arc_count], arcs[2, :arc_count]


@kernel
def _build_adjacency_lists(
    token_count: int, heads: Ids, modifiers: Ids, labels: Ids, inverse_label_offset: int
) -> tuple[Ids, Ids, Ids]:
    """Return both directions of each arc in CSR form: the offsets by token, the neighbors and the labels."""
    starts = np.zeros(token_count + 2, np.int32)
    for arc in range(len(heads)):
        starts[heads[arc] + 2] += 1
        starts[modifiers[arc] + 2] += 1
    for token in range(token_count):
        starts[token + 2] += starts[token + 1]
    neighbors = np.empty(2 * len(heads), np.int32)
    directed_labels = np.empty(2 * len(heads), np.int32)
    for sources, targets, label_offset in ((heads, modifiers, 0), (modifiers, heads, inverse_label_offset)):
        for arc, source in enumerate(sources):
            neighbors[starts[source + 1]] = targets[arc]
            directed_labels[starts[source + 1]] = labels[arc] + label_offset
            starts[source + 1] += 1
    return starts[:-1], neighbors, directed_labels


@kernel
def _collect_outgoing_arcs(
    spans: PhraseSpans, ids: Ids, arc_starts: Ids, neighbors: Ids, labels: Ids
) -> tuple[Ids, Ids, Ids, Ids]:
    """Return the nonnegative span ids, and the CSR offsets, context words and labels of the arcs that leave them."""
    span_starts, span_ends, span_ids = spans
    capacity = 0
    for span in range(len(span_ids)):
        capacity += arc_starts[span_ends[span]] - arc_starts[span_starts[span]]
    words = np.empty(len(span_ids), np.int32)
    starts = np.zeros(len(span_ids) + 1, np.int32)
    contexts = np.empty(capacity, np.int32)
    pair_labels = np.empty(capacity, np.int32)
    word_count = 0
    pair_count = 0
    for span, span_id in enumerate(span_ids):
        if span_id < 0:
            continue
        for arc in range(arc_starts[span_starts[span]], arc_starts[span_ends[span]]):
            neighbor = neighbors[arc]
            contexts[pair_count] = ids[neighbor]
            pair_labels[pair_count] = labels[arc]
            pair_count += (ids[neighbor] >= 0) & ((neighbor < span_starts[span]) | (neighbor >= span_ends[span]))
        words[word_count] = span_id
        starts[word_count + 1] = pair_count
        word_count += 1
    return words[:word_count], starts[: word_count + 1], contexts[:pair_count], pair_labels[:pair_count]


def _find_phrase_spans(documents: pa.RecordBatch, vocabulary: Vocabulary) -> PhraseSpans:
    """Find the phrases in parsed text. Parses store no whitespace, so any `-` between two words is a hyphen."""
    words = documents["words"].values.values
    forms = documents["forms"].values.values
    positions = np.flatnonzero(_match_patterns(words, {1: "^$"}) == 0)
    gaps = np.diff(positions, prepend=-1)
    is_hyphenated = (gaps == 2) & (_match_patterns(forms, {1: "^-$"})[positions - 1] > 0)
    joints = np.select([gaps == 1, is_hyphenated], [ADJACENT, HYPHEN], BREAK).astype(np.uint8)
    sentence_indices = np.searchsorted(documents["words"].values.offsets.to_numpy(), positions, side="right")
    joints[np.diff(sentence_indices, prepend=0) > 0] = BREAK
    matches = vocabulary.find_phrase_spans(words.take(positions), joints)
    return PhraseSpans(
        positions[matches.starts].astype(np.int32), positions[matches.ends - 1].astype(np.int32) + 1, matches.phrases
    )


def _extract_pairs(
    documents: pa.RecordBatch, vocabulary: Vocabulary, settings: "ContextSettings"
) -> Iterator[LabelledPairs]:
    heads, words, labels, tags = (documents[name].values.values for name in _TREE_COLUMNS)
    sentence_starts = documents["words"].values.offsets.to_numpy()
    ids = vocabulary.lookup_ids(words)
    spans = _find_phrase_spans(documents, vocabulary) if vocabulary.phrases else None
    if settings.subsample:
        document_starts = documents["words"].offsets.to_numpy()
        sampling_arguments = (
            documents["hash"].to_numpy(),
            vocabulary.compute_keep_probabilities(settings.subsample),
            settings.seed,
        )
        ids = subsample_tokens(ids, sentence_starts, document_starts, *sampling_arguments, False)
        if spans is not None:
            _subsample_phrases(spans, sentence_starts[document_starts], *sampling_arguments)
    yield extract_dependency_pairs(ids, *collapse_arcs(sentence_starts, heads.to_numpy(), words, labels, tags), spans)


KIND = ContextKind(
    stage="parses",
    columns=lambda vocabulary: ["hash", *_TREE_COLUMNS, "forms"] if vocabulary.phrases else ["hash", *_TREE_COLUMNS],
    extract_pairs=_extract_pairs,
)


@kernel
def _subsample_phrases(
    spans: PhraseSpans,
    document_starts: Ids,
    hashes: NDArray[np.int64],
    keep_probabilities: NDArray[np.float64],
    seed: int,
) -> None:
    """Set `spans.phrases` to -1, in place, for each phrase occurrence that subsampling removes."""
    for span, start in enumerate(spans.starts):
        document = np.searchsorted(document_starts, start, side="right") - 1
        position = start - document_starts[document]
        word_count = spans.ends[span] - start
        if not is_phrase_kept(keep_probabilities[spans.phrases[span]], seed, hashes[document], position, word_count):
            spans.phrases[span] = _NO_INDEX
