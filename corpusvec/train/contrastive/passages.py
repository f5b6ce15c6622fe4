"""The training examples: passages of the corpus, kept on disk, and the queries that are drawn from them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from corpusvec.contexts.pair_arrays import Ids
from corpusvec.train.hash_rng import Keys, derive_keys, draw_uniform_rows

QUERIES_PER_PASSAGE = 4
_MAX_PASSAGE_TOKENS = 400
_MIN_PASSAGE_TOKENS = 2
_MIN_SPAN_TOKENS = 5
_MAX_SPAN_TOKENS = 16
_TITLE_PROBABILITY = 0.25


class DocumentBatch(NamedTuple):
    """Tokenized documents. Document i has the tokens `ids[offsets[i] : offsets[i + 1]]`.

    Attributes:
        ids: The word id of each token. The title of a document comes first.
        offsets: The start of each document in `ids`, and the end of the last one.
        title_lengths: The number of tokens in each document's title, or 0.
        keys: A hash of each document's content.
    """

    ids: Ids
    offsets: np.ndarray
    title_lengths: np.ndarray
    keys: Keys


class TrainingBatch(NamedTuple):
    """Passages and their queries. Query i belongs to passage i // `QUERIES_PER_PASSAGE`.

    Attributes:
        counts: The word counts of the passages, and below them those of the queries.
        passage_count: The number of passages.
        removal_draws: For each query, a uniform random number that decides whether it is removed from its passage.
    """

    counts: sparse.csr_array
    passage_count: int
    removal_draws: np.ndarray


@dataclass(frozen=True)
class PassageStore:
    """The corpus as passages of word ids. The ids are memory-mapped, so memory is about 30 bytes for each passage."""

    ids: Ids
    starts: np.ndarray
    lengths: np.ndarray
    title_lengths: np.ndarray
    keys: Keys
    word_count: int

    @classmethod
    def from_documents(cls, batches: Iterable[DocumentBatch], word_count: int, path: Path) -> Self:
        """Split long documents into passages of equal length, and drop passages that are too short for a query.

        Args:
            batches: The corpus.
            word_count: The size of the vocabulary.
            path: The file to create for the ids.

        Returns:
            The passages.
        """
        columns = []
        token_count = 0
        with path.open("wb") as file:
            for batch in batches:
                file.write(batch.ids.astype(np.int32, copy=False).tobytes())
                starts, *other_columns = _split_documents(batch)
                columns.append((starts + token_count, *other_columns))
                token_count += len(batch.ids)
        starts, lengths, title_lengths, keys = map(np.concatenate, zip(*columns, strict=True))
        return cls(np.memmap(path, np.int32, "r"), starts, lengths, title_lengths, keys, word_count)

    def __len__(self) -> int:
        return len(self.starts)

    def iter_word_counts(self, batch_size: int) -> Iterator[sparse.csr_array]:
        """Yield matrices of passages by words, each with at most `batch_size` passages."""
        for start in range(0, len(self), batch_size):
            selection = slice(start, start + batch_size)
            yield self._count_words(self.starts[selection], self.lengths[selection])

    def iter_batches(self, epoch: int, batch_size: int) -> Iterator[TrainingBatch]:
        """Yield one epoch of batches of at most `batch_size` passages.

        The order of the passages and their queries depend only on `epoch` and on each passage's key, so they do not
        depend on the order of the input, and hardly change when documents are added.
        """
        keys = derive_keys(self.keys, epoch)
        for indices in np.array_split(np.argsort(keys, kind="stable"), -(-len(self) // batch_size)):
            yield self._draw_batch(indices, keys[indices])

    def _draw_batch(self, indices: np.ndarray, keys: Keys) -> TrainingBatch:
        draws = (draw_uniform_rows(keys, 4 * QUERIES_PER_PASSAGE) + 0.5).reshape(-1, 4).astype(np.float64)
        length_draws, start_draws, title_draws, removal_draws = np.minimum(draws, np.nextafter(1, 0)).T
        parents = np.repeat(indices, QUERIES_PER_PASSAGE)
        passage_lengths = self.lengths[parents]
        title_lengths = self.title_lengths[parents]
        lengths = _MIN_SPAN_TOKENS + (length_draws * (_MAX_SPAN_TOKENS - _MIN_SPAN_TOKENS + 1)).astype(np.int64)
        # A passage without a title has its opening words as a substitute.
        is_title = title_draws < _TITLE_PROBABILITY
        lengths = np.where(is_title & (title_lengths > 0), title_lengths, lengths)
        lengths = np.minimum(lengths, passage_lengths // 2)
        offsets = np.where(is_title, 0, start_draws * (passage_lengths - lengths + 1)).astype(np.int64)
        counts = self._count_words(
            np.concatenate([self.starts[indices], self.starts[parents] + offsets]),
            np.concatenate([self.lengths[indices], lengths]),
        )
        return TrainingBatch(counts, len(indices), removal_draws)

    def _count_words(self, starts: np.ndarray, lengths: np.ndarray) -> sparse.csr_array:
        """Return a row for each range of tokens. A repeated word has several entries, which count as their sum."""
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        ids = self.ids[np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])]
        values = np.ones(len(ids), np.float32)
        return sparse.csr_array((values, ids, offsets.astype(np.int32)), shape=(len(starts), self.word_count))


def _split_documents(batch: DocumentBatch) -> tuple[np.ndarray, np.ndarray, np.ndarray, Keys]:
    """Return the start in `batch.ids`, the length, the title's length and the key of each passage."""
    document_lengths = np.diff(batch.offsets).astype(np.int64)
    passage_counts = -(-document_lengths // _MAX_PASSAGE_TOKENS) * (document_lengths >= _MIN_PASSAGE_TOKENS)
    parents = np.repeat(np.arange(len(passage_counts)), passage_counts)
    positions = np.arange(len(parents)) - (np.cumsum(passage_counts) - passage_counts)[parents]
    starts, ends = (document_lengths[parents] * (positions + end) // passage_counts[parents] for end in (0, 1))
    title_lengths = np.where(positions == 0, batch.title_lengths[parents], 0)
    keys = derive_keys(batch.keys[parents] + positions.astype(np.uint64), 0)
    return batch.offsets[parents] + starts, (ends - starts).astype(np.int32), title_lengths.astype(np.int32), keys
