"""Labelled contexts, written `word/label`, where the label is a dependency relation or a window offset."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from corpusvec.contexts.pair_arrays import Ids, Pairs
from corpusvec.text.chunks import StringInterner
from corpusvec.text.strings import from_bytes, to_bytes

SEPARATOR = "/"
"""Separates the word from the label. It may occur in words, but never in labels."""

_KEY_BYTES = 8  # An int32 word id and an int32 label id.


class LabelledPairs(NamedTuple):
    """Pairs with a label for each context."""

    pairs: Pairs
    """The pairs, whose `contexts` are word ids."""
    labels: Ids
    """The index of each pair's label in `label_names`."""
    label_names: pa.Array


class ContextCounter:
    """Counts contexts by (word id, label id), so that each context string is built only once."""

    def __init__(self) -> None:
        self._label_names = StringInterner()
        self._keys = StringInterner()
        self._counts = np.zeros(0, np.int64)

    def __len__(self) -> int:
        return len(self._keys) - 1

    def add(self, labelled: LabelledPairs) -> None:
        """Count the context of each pair in `labelled`."""
        labels = self._label_names.intern(labelled.label_names, add=True).take(labelled.labels)
        context_ids = self._keys.intern(_pack_keys(labelled.pairs.contexts, labels), add=True)
        if len(self._counts) < len(self._keys):
            self._counts = np.pad(self._counts, (0, len(self._keys)))
        np.add.at(self._counts, context_ids, 1)

    def get_counts(self, words: pa.Array) -> tuple[pa.Array, NDArray[np.int64]]:
        """Return the context strings and their pair counts. `words` lists the vocabulary by id."""
        key_bytes = to_bytes(self._keys.get_strings())[0][: _KEY_BYTES * len(self)]
        ids, labels = key_bytes.view(np.int32).reshape(-1, 2).T
        names = self._label_names.get_strings().take(labels).cast(words.type)
        return pc.binary_join_element_wise(words.take(ids), names, SEPARATOR), self._counts[1 : len(self._keys)]


class ContextIndex:
    """Maps (word id, label) to an index in `contexts` without building strings. `words` is the vocabulary."""

    def __init__(self, contexts: pa.Array, words: pa.Array) -> None:
        words_and_labels = pc.split_pattern(contexts, SEPARATOR, max_splits=1, reverse=True)
        ids = pc.index_in(pc.list_element(words_and_labels, 0), value_set=words).to_numpy()
        labels = pc.list_element(words_and_labels, 1).dictionary_encode()
        self._label_names = labels.dictionary
        self._keys = StringInterner()
        self._keys.intern(_pack_keys(ids, labels.indices.to_numpy()), add=True)

    def encode_pairs(self, labelled: LabelledPairs) -> Pairs:
        """Return the pairs of `labelled` with context ids, omitting those whose context is not in the index."""
        labels = (
            pc.index_in(labelled.label_names, value_set=self._label_names)
            .fill_null(-1)
            .to_numpy()
            .take(labelled.labels)
        )
        ids = self._keys.intern(_pack_keys(labelled.pairs.contexts, labels), add=False) - 1
        return labelled.pairs._replace(contexts=ids).filter(ids >= 0)


def _pack_keys(words: Ids, labels: Ids) -> pa.Array:
    """Pack each (word id, label id) into a binary string that a `StringInterner` can intern."""
    keys = np.stack([words, labels], axis=1, dtype=np.int32)
    return from_bytes(keys, np.arange(0, keys.nbytes + 1, _KEY_BYTES))
