"""Embeds a text as the normalized sum of one row per word."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import count, islice, repeat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.linalg.row_sums import add_weighted_sums, compute_normalized_sums
from corpusvec.native.kernels import prefetch_items
from corpusvec.vectors.table import VectorTable
from corpusvec.vectors.texts import TextSplitter, split_batches, to_arrow
from corpusvec.vectors.word_rows import create_row_function
from sparkutils.machine import get_cpu_count

_PHRASE_WEIGHT = 0.5
_MAX_THREADS = 4  # More would wait for the GIL.
_BATCH_BYTES = 4 << 20
_CACHE_BYTES = 256 << 20
_CACHE_ENTRY_BYTES = 150  # A key and its dict entry, without the key's characters.
_MAX_CACHED_CHARACTERS = 16 << 20
_MAX_CHUNK_SIZE = 1 << 15
_ROW_BLOCK_SIZE = 1024  # A block stays in the processor's cache.


class Embedder:
    """Embeds texts with `vectors`. It is thread-safe, and its bounded cache of rows does not affect results."""

    def __init__(self, vectors: VectorTable) -> None:
        self._vectors = vectors
        self.splitter = TextSplitter(vectors)
        self._static_model = vectors.subwords if vectors.subwords and vectors.subwords.embeds_texts else None
        self._splitter_lock = threading.Lock()
        self._cache_lock = threading.Lock()
        self._slots: dict[str, int] = {}
        self._cached_characters = 0
        capacity = max(_CACHE_BYTES // (4 * vectors.dim + _CACHE_ENTRY_BYTES), 2)
        self._cache = np.empty((capacity, vectors.dim), np.float32)  # Memory is committed only as rows are written.

    def tokenize(self, text: str, markup: str | None = None) -> list[str]:
        """Return the tokens of `text`, which has the format `markup`. See `Vectors.tokenize`."""
        if self._static_model:
            return self._static_model.tokenize(self._to_strings(to_arrow([text]), markup)[0])
        return list(self._split_words(to_arrow([text]), markup).values.to_pylist())

    def embed(self, texts: Iterable[str | None] | pa.Array, markup: str | None = None) -> np.ndarray:
        """Return the embeddings of `texts`, which have the format `markup`. See `Vectors.embed`."""
        texts = to_arrow(texts)
        embeddings = np.zeros((len(texts), self._vectors.dim), np.float32)
        batches = list(split_batches(texts, _BATCH_BYTES))
        if self._static_model:
            for start, batch in batches:
                embeddings[start : start + len(batch)] = self._static_model.embed(self._to_strings(batch, markup))
            return embeddings
        tokenized = ((start, self._split_words(batch, markup)) for start, batch in batches)
        prefetched = prefetch_items(tokenized) if len(batches) > 1 else tokenized
        for start, words in prefetched:
            with self._cache_lock:
                self._sum_rows(words, embeddings[start : start + len(words)])
                if self._cached_characters > _MAX_CACHED_CHARACTERS:  # The words of a list may be of any length.
                    self._truncate_cache(0)
        return embeddings

    def compute_rows(self, words: Sequence[str]) -> np.ndarray:
        """Return the row that each of `words` adds to a text. A phrase includes its parts, as in training."""
        rows = self._word_rows(words)
        parts = self.splitter.phrase_parts
        if phrase_indices := [index for index, word in enumerate(words) if word in parts]:
            part_lists = pa.array([parts[words[index]] for index in phrase_indices])
            encoded = part_lists.values.dictionary_encode()
            part_rows = self._word_rows(encoded.dictionary.to_pylist())[encoded.indices.to_numpy()]
            rows[phrase_indices] = _PHRASE_WEIGHT * rows[phrase_indices] + np.add.reduceat(
                part_rows, part_lists.offsets.to_numpy()[:-1]
            )
        return rows

    def fill_rows(self, words: Sequence[str], out: np.ndarray) -> None:
        """Write `compute_rows(words)` to `out`, in blocks on several threads."""
        _map_blocks(lambda block: np.copyto(out[block], self.compute_rows(words[block])), len(out))

    @cached_property
    def _word_rows(self) -> Callable[[Sequence[str]], np.ndarray]:
        return create_row_function(self._vectors)

    def _split_words(self, texts: pa.Array, markup: str | None) -> pa.ListArray:
        with self._splitter_lock:
            return self.splitter.split_words(texts, markup)

    def _to_strings(self, texts: pa.Array, markup: str | None) -> list[str]:
        """Return plain strings, for a model that has its own tokenizer."""
        if pa.types.is_list(texts.type) or markup not in (None, "plain"):
            texts = pc.binary_join(self._split_words(texts, markup).cast(pa.list_(pa.string())), " ")
        return list(texts.to_pylist())

    def _sum_rows(self, texts: pa.ListArray, out: np.ndarray) -> None:
        """Write the normalized sum of each text's rows to `out`, which must be zero-initialized."""
        starts = texts.offsets.to_numpy().astype(np.int64)
        words = texts.values.dictionary
        tokens = texts.values.indices.to_numpy()
        if len(words) <= len(self._cache):
            slots = self._cache_rows(words.to_pylist()).take(tokens)
            _map_blocks(
                lambda block: compute_normalized_sums(starts[block.start :], slots, self._cache, out[block]), len(out)
            )
            return
        # The rows do not all fit the cache. Chunks of tokens add them in the same order, so the sums are identical.
        chunk_size = min(len(self._cache) // 2, _MAX_CHUNK_SIZE)
        for start in range(0, len(tokens), chunk_size):
            self._truncate_cache(chunk_size)
            distinct, chunk = np.unique(tokens[start : start + chunk_size], return_inverse=True)
            slots = self._cache_rows(words.take(distinct).to_pylist()).take(chunk)
            add_weighted_sums(np.clip(starts - start, 0, len(slots)), slots, None, self._cache, out)
        compute_normalized_sums(np.zeros_like(starts), slots, self._cache, out)  # Adds nothing, and normalizes.

    def _cache_rows(self, words: list[str]) -> np.ndarray:
        """Return the cache slot of each of `words`, which are distinct and fit the cache. Compute missing rows."""
        slots = np.fromiter(map(self._slots.get, words, repeat(-1)), np.int32, len(words))
        missing = np.flatnonzero(slots < 0)
        if len(self._slots) + len(missing) > len(self._cache):
            # The earliest entries are mostly frequent words, so up to half of the cache is retained.
            self._truncate_cache(min(len(self._cache) // 2, len(self._cache) - len(words)))
            missing = np.flatnonzero((slots < 0) | (slots >= len(self._slots)))
        if len(missing):
            new_words = [words[index] for index in missing.tolist()]
            first_slot = len(self._slots)
            self.fill_rows(new_words, self._cache[first_slot : first_slot + len(missing)])
            self._slots.update(zip(new_words, count(first_slot)))
            self._cached_characters += sum(map(len, new_words))
            slots[missing] = np.arange(first_slot, first_slot + len(missing))
        return slots

    def _truncate_cache(self, word_count: int) -> None:
        self._slots = dict(islice(self._slots.items(), word_count))
        self._cached_characters = sum(map(len, self._slots))


def _map_blocks(function: Callable[[slice], None], row_count: int) -> None:
    first_block, *other_blocks = (
        slice(start, start + _ROW_BLOCK_SIZE) for start in range(0, row_count, _ROW_BLOCK_SIZE)
    )
    function(first_block)  # Runs before the threads start, because it may initialize shared state.
    if other_blocks:
        # Spark allocates one core to each task, and sets this variable accordingly.
        thread_count = 1 if os.environ.get("OMP_NUM_THREADS") == "1" else min(get_cpu_count(), _MAX_THREADS)
        with ThreadPoolExecutor(thread_count) as pool:
            list(pool.map(function, other_blocks))
