"""The vocabulary of a run, with lookup of its words and phrases in tokenized text."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from corpusvec.contexts.subsampling import compute_keep_probabilities
from corpusvec.text.chunks import TokenIndex
from corpusvec.text.phrases.matching import Joints, PhraseSpans, PhraseTrie


@dataclass(frozen=True)
class Vocabulary:
    """Words and their counts, indexed by id. Ids are ordered by descending count, then by word."""

    words: pa.Array
    counts: NDArray[np.int64]
    phrases: pa.Array | None = None
    """The keys of the entries that are phrases, or None if there are none."""

    def __len__(self) -> int:
        return len(self.counts)

    def lookup_ids(self, tokens: pa.DictionaryArray) -> NDArray[np.int32]:
        """Return the id of each of `tokens`, or -1 if it is out of vocabulary."""
        return self._index.find_indices(tokens)

    def find_phrase_spans(self, tokens: pa.DictionaryArray, joints: Joints) -> PhraseSpans:
        """Return every phrase occurrence in `tokens` with its vocabulary id. `joints` gives the token separators."""
        matches = self._matcher.find_all(tokens, joints)
        return matches._replace(phrases=self._phrase_ids.take(matches.phrases))

    def compute_keep_probabilities(self, threshold: float | None) -> NDArray[np.float64]:
        """Return each entry's keep probability for the subsampling `threshold`.

        Phrases do not add to the corpus length.
        """
        phrase_occurrence_count = self.counts[np.unique(self._phrase_ids)].sum() if self.phrases else 0
        return compute_keep_probabilities(self.counts, threshold, self.counts.sum() - phrase_occurrence_count)

    @cached_property
    def _index(self) -> TokenIndex:
        return TokenIndex(self.words)

    @cached_property
    def _matcher(self) -> PhraseTrie:
        return PhraseTrie(self.phrases)

    @cached_property
    def _phrase_ids(self) -> NDArray[np.int32]:
        return np.asarray(pc.index_in(self._matcher.words, value_set=self.words))
