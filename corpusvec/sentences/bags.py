"""Represents sentences as bags of distinct words, with the word features that the similarity signals need."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.errors import CorpusvecError
from corpusvec.text.tokenizer import Tokenizer
from corpusvec.vectors import Vectors
from corpusvec.vectors.words import get_word_index

_EXCERPT_LENGTH = 60
MAX_WORDS = 5000
"""The maximum sentence length. The cost of an alignment is the product of the two lengths."""


@dataclass(frozen=True)
class WordBags:
    """Sentences in CSR layout, with one entry for each distinct word of a sentence, in order of first occurrence.

    Attributes:
        offsets: Sentence s has the entries `offsets[s]:offsets[s + 1]`.
        sentence_ids: The sentence index of each entry.
        counts: The number of occurrences of each entry in its sentence.
        words: The distinct words of all sentences.
        is_number: Whether each of `words` contains a digit.
    """

    offsets: np.ndarray
    sentence_ids: np.ndarray
    word_ids: np.ndarray
    """The index in `words` of each entry."""
    counts: np.ndarray
    is_name: np.ndarray
    """Whether each entry is capitalized at a position other than the start of its sentence."""

    words: list[str]
    rows: np.ndarray
    """For each of `words`, its row in the vectors, or -1."""
    is_number: np.ndarray

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @classmethod
    def from_texts(cls, texts: pa.Array, tokenizer: Tokenizer, vectors: Vectors) -> "WordBags":
        """Split `texts` with `tokenizer`, and look up their words in `vectors`.

        Raises:
            CorpusvecError: A sentence has more than `MAX_WORDS` words.
        """
        surface = tokenizer.tokenize_surface(texts)
        tokens = surface.values.values
        lengths = np.diff(surface.values.offsets.to_numpy()[surface.offsets.to_numpy()])
        normalized = tokenizer.to_words(tokens.dictionary).dictionary_encode()
        token_ids = tokens.indices.to_numpy()
        word_ids = normalized.indices.fill_null(-1).to_numpy()[token_ids]
        is_word = word_ids >= 0
        token_ids = token_ids[is_word]
        word_ids = word_ids[is_word]
        sentence_ids = np.repeat(np.arange(len(texts)), lengths)[is_word]
        if (word_counts := np.bincount(sentence_ids, minlength=1)).max() > MAX_WORDS:
            excerpt = texts[int(word_counts.argmax())].as_py()[:_EXCERPT_LENGTH]
            raise CorpusvecError(
                f"a sentence may have at most {MAX_WORDS:,} words, got {word_counts.max():,}: {excerpt!r}"
            )
        is_name = _match_pattern(tokens.dictionary, r"^\p{Lu}")[token_ids] & (np.diff(sentence_ids, prepend=-1) == 0)

        # Dictionary encoding numbers the distinct (sentence, word) keys by first appearance, with no sort.
        vocabulary_size = max(len(normalized.dictionary), 1)
        entries = pa.array(sentence_ids * vocabulary_size + word_ids).dictionary_encode()
        entry_ids = entries.indices.to_numpy()
        keys = entries.dictionary.to_numpy()
        words = normalized.dictionary.to_pylist()
        return cls(
            offsets=np.searchsorted(keys // vocabulary_size, np.arange(len(texts) + 1)),
            sentence_ids=keys // vocabulary_size,
            word_ids=keys % vocabulary_size,
            counts=np.bincount(entry_ids),
            is_name=np.bincount(entry_ids, is_name) > 0,
            words=words,
            rows=get_word_index(vectors).find_rows(words),
            is_number=_match_pattern(normalized.dictionary, r"\pN"),
        )


def _match_pattern(strings: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(strings, pattern).to_numpy(zero_copy_only=False))
