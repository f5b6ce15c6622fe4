"""Dependency trees, and a parser for CoNLL-U, the format of Universal Dependencies."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from corpusvec.errors import CorpusvecError

_COLUMN_COUNT = 10
_ID = 0
_FORM = 1
_UPOS = 3
_HEAD = 6
_DEPREL = 7


@dataclass(frozen=True)
class Trees:
    """Parsed documents, stored as arrays with one entry per token."""

    document_starts: NDArray[np.int32]
    """The index of each document's first sentence, followed by the sentence count."""
    sentence_starts: NDArray[np.int32]
    """The index of each sentence's first token, followed by the token count."""
    forms: pa.DictionaryArray
    heads: NDArray[np.int32]
    """As in CoNLL-U, the 1-based index of the head within its sentence, or 0 for a root."""
    labels: pa.DictionaryArray
    tags: pa.DictionaryArray
    """Universal part-of-speech tags if a treebank provides them, otherwise `_`."""

    def nest_values(self, values: pa.Array) -> pa.Array:
        """Group `values`, which has one entry per token, into a list of sentences for each document."""
        return pa.ListArray.from_arrays(self.document_starts, pa.ListArray.from_arrays(self.sentence_starts, values))


def _check_lines(is_valid: NDArray[np.bool_], problem: str) -> None:
    """Raise an error that states `problem` unless every line `is_valid`. Lines may be private, so none is quoted."""
    if not is_valid.all():
        raise CorpusvecError(f"a CoNLL-U line {problem}")


@dataclass(frozen=True)
class _WordLines:
    document_starts: NDArray[np.int32]
    sentence_starts: NDArray[np.int32]
    fields: pa.Array

    def get_column(self, index: int) -> pa.Array:
        """Return the field at `index` of every line."""
        return pc.list_element(self.fields, index).cast(pa.string())

    def parse_integers(self, index: int) -> NDArray[np.int32]:
        """Parse the column at `index` as non-negative integers, with -1 for any other value."""
        column = self.get_column(index)
        return np.asarray(pc.if_else(pc.match_substring_regex(column, r"^\d{1,9}$"), column, "-1").cast(pa.int32()))


def _parse_word_lines(texts: pa.Array) -> _WordLines:
    """Parse the lines of syntactic words, skipping comments, multiword ranges (`1-2`) and empty nodes (`1.1`)."""
    documents = pc.split_pattern(texts, "\n")
    is_word = pc.invert(pc.match_substring_regex(documents.flatten(), r"^(?:#|\d+[-.]\d+\t|\s*$)"))
    lines = documents.flatten().filter(is_word)
    document_indices = np.asarray(pc.list_parent_indices(documents).filter(is_word))
    empty = np.zeros(0, np.int32)
    words = _WordLines(empty, empty, pc.split_pattern(pc.utf8_rtrim_whitespace(lines), "\t"))
    _check_lines(
        np.asarray(pc.list_value_length(words.fields)) == _COLUMN_COUNT, "does not have 10 tab-separated columns"
    )

    ids = words.parse_integers(_ID)
    is_consecutive = (np.diff(ids, prepend=0) == 1) & (np.diff(document_indices, prepend=-1) == 0)
    _check_lines((ids == 1) | is_consecutive, "has an ID that is neither 1 nor the previous ID plus 1")
    sentence_starts = np.flatnonzero(ids == 1)
    document_starts = np.searchsorted(document_indices[sentence_starts], np.arange(len(texts) + 1)).astype(np.int32)
    return _WordLines(document_starts, np.append(sentence_starts, len(ids)).astype(np.int32), words.fields)


def parse_forms(texts: pa.Array) -> pa.Array:
    """Read the word forms of CoNLL-U documents.

    Args:
        texts: CoNLL-U strings, each consisting of complete sentences.

    Returns:
        For each text, a list of sentences, each a list of unnormalized word forms.

    Raises:
        CorpusvecError: A line has the wrong column count or a non-consecutive ID.
    """
    words = _parse_word_lines(texts)
    sentences = pa.ListArray.from_arrays(words.sentence_starts, words.get_column(_FORM))
    return pa.ListArray.from_arrays(words.document_starts, sentences)


def parse_trees(texts: pa.Array) -> Trees:
    """Read the dependency trees of CoNLL-U documents.

    Args:
        texts: CoNLL-U strings, each consisting of complete sentences.

    Returns:
        The trees of the sentences that `parse_forms` returns.

    Raises:
        CorpusvecError: A line has the wrong column count, a non-consecutive ID or an invalid head.
    """
    words = _parse_word_lines(texts)
    heads = words.parse_integers(_HEAD)
    lengths = np.diff(words.sentence_starts)
    has_valid_head = (heads >= 0) & (heads <= np.repeat(lengths, lengths)) & (heads != words.parse_integers(_ID))
    _check_lines(has_valid_head, "has no head in its sentence, which dependency contexts require")
    forms, labels, tags = (words.get_column(index).dictionary_encode() for index in (_FORM, _DEPREL, _UPOS))
    return Trees(words.document_starts, words.sentence_starts, forms, heads, labels, tags)
