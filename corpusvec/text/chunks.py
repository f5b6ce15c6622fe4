"""Whitespace splitting and string interning without Python strings. A chunk is a run of non-whitespace bytes."""

from typing import Any

import numpy as np
import pyarrow as pa
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from corpusvec.errors import CorpusvecError
from corpusvec.native.hash_table import EMPTY, HashTable, create_table, get_home_slot, get_next_slot, grow_table
from corpusvec.native.hashing import GOLDEN_GAMMA
from corpusvec.native.kernels import kernel
from corpusvec.native.simd import prefetch_read
from corpusvec.text.strings import from_bytes, to_bytes

LINE_BREAK = 0
"""The id of a line break, which is interned as the empty string."""

_INITIAL_CAPACITY = 2000
_ALL_BITS = np.uint64(2**64 - 1)
_PREFETCH_BLOCK_SIZE = 64
_MAX_BATCH_BYTES = 2**31
_SPACE, _NEWLINE = b" \n"
_int: Any = np.int64


class StringInterner:
    """Assigns each distinct string an id that is stable across batches."""

    def __init__(self) -> None:
        self._slots = create_table(_INITIAL_CAPACITY)
        self._bytes = np.empty(0, np.uint8)
        self._starts = np.zeros(len(self._slots) // 2 + 1, np.int64)
        self._size = 1

    def __len__(self) -> int:
        return self._size

    @property
    def nbytes(self) -> int:
        """The size in bytes of the hash table and the interned strings."""
        return self._slots.nbytes + int(self._starts[self._size])

    def get_strings(self, start_id: int = 0) -> pa.Array:
        """Return the interned strings in id order, from `start_id` on."""
        return from_bytes(self._bytes, self._starts[start_id : self._size + 1])

    def split_texts(self, texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """Split `texts` at ASCII whitespace and control characters, and intern the chunks.

        Returns:
            The ids of all chunks and line breaks in order, and the offsets of the texts in those ids.

        Raises:
            CorpusvecError: `texts` exceeds 2 GB.
        """
        data, byte_offsets = _to_padded_bytes(texts)
        starts = np.empty(byte_offsets[-1] + 1, np.int32)
        lengths = np.empty(byte_offsets[-1] + 1, np.int32)
        offsets = np.zeros(len(byte_offsets), np.int64)
        chunk_count = _find_chunks(data, byte_offsets, starts, lengths, offsets)
        return self._assign_ids(data, starts[:chunk_count], lengths, add=True), offsets

    def intern(self, chunks: pa.Array, *, add: bool) -> np.ndarray:
        """Return the id of each of `chunks`, without splitting them.

        If `add` is false, an unknown string gets id 0 and the call is thread-safe.
        """
        data, byte_offsets = _to_padded_bytes(chunks)
        return self._assign_ids(
            data, byte_offsets[:-1].astype(np.int32), np.diff(byte_offsets).astype(np.int32), add=add
        )

    def _assign_ids(self, data: np.ndarray, ids: np.ndarray, lengths: np.ndarray, *, add: bool) -> np.ndarray:
        """Replace the byte offsets in `ids` with the chunks' ids, growing the table as needed."""
        stored_size = self._starts[self._size]
        processed_count = 0
        if add and stored_size + len(data) > len(self._bytes):
            self._bytes = _grow_array(self._bytes[:stored_size], 2 * (stored_size + len(data)))
        while True:
            processed_count, self._size = _intern_chunks(
                data, ids, lengths, processed_count, self._slots, self._bytes, self._starts, self._size, add
            )
            if processed_count == len(ids):
                return ids
            self._slots = grow_table(self._slots)
            self._starts = _grow_array(self._starts, len(self._slots) // 2 + 1)


class TokenIndex:
    """A reusable index of distinct `words`. Arrow's `index_in` would rehash them on every call."""

    def __init__(self, words: pa.Array) -> None:
        self._interner = StringInterner()
        ids = self._interner.intern(words, add=True)
        self._word_indices = np.full(len(self._interner), -1, np.int32)
        self._word_indices[ids] = np.arange(len(words))
        self._word_indices[LINE_BREAK] = -1

    def find_indices(self, tokens: pa.DictionaryArray) -> np.ndarray:
        """Return the index of each of `tokens` in the words, or -1."""
        return self._word_indices.take(self._interner.intern(tokens.dictionary, add=False)).take(
            tokens.indices.to_numpy()
        )


def _to_padded_bytes(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return the bytes and offsets of `texts`, with trailing padding because keys are read eight bytes at a time."""
    data, byte_offsets = to_bytes(texts)
    length = byte_offsets[-1] - byte_offsets[0]
    if length >= _MAX_BATCH_BYTES:
        raise CorpusvecError("the tokenizer received more than 2 GB of text in one batch: pass smaller batches")
    return _grow_array(data[byte_offsets[0] : byte_offsets[-1]], length + 8), byte_offsets - byte_offsets[0]


def _grow_array(array: np.ndarray, size: int) -> np.ndarray:
    grown = np.empty(size, array.dtype)
    grown[: len(array)] = array
    return grown


def _define_load_uint64(_: Any, array: Any, position: Any) -> Any:
    """Define an intrinsic for an unaligned little-endian 64-bit load from `array` at byte `position`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
        return builder.load(builder.bitcast(pointer, ir.IntType(64).as_pointer()), align=1)

    return types.uint64(array, types.intp), generate_code


_load_uint64: Any = intrinsic(_define_load_uint64)


@kernel
def _find_chunks(
    data: np.ndarray, byte_offsets: np.ndarray, starts: np.ndarray, lengths: np.ndarray, offsets: np.ndarray
) -> int:
    """Fill `starts` and `lengths` for the chunks and `offsets` for the texts, and return the chunk count.

    A line break has length 0. Spaces are handled without a branch, which would be mispredicted.
    """
    chunk_count = np.uint64(0)
    for text in range(len(byte_offsets) - 1):
        length = 0
        for position in range(byte_offsets[text], byte_offsets[text + 1]):
            byte = data[np.uint64(position)]
            starts[chunk_count] = position - length
            lengths[chunk_count] = length
            chunk_count += np.uint64((byte <= _SPACE) & (length > 0))
            if byte == _NEWLINE:
                starts[chunk_count] = position
                lengths[chunk_count] = 0
                chunk_count += np.uint64(1)
            length = (length + 1) * (byte > _SPACE)
        starts[chunk_count] = byte_offsets[text + 1] - length
        lengths[chunk_count] = length
        chunk_count += np.uint64(length > 0)
        offsets[text + 1] = chunk_count
    return int(chunk_count)


@kernel
def _compute_key(data: np.ndarray, start: int, length: int) -> np.uint64:
    """Return the bytes of a chunk of up to 8 bytes, or else a hash whose low byte is 0, which no chunk starts with."""
    if length <= 8:
        return _load_uint64(data, start) & (_ALL_BITS >> np.uint64(64 - 8 * max(length, 1)))
    key = _load_uint64(data, start + length - 8)
    for position in range(start, start + length - 8, 8):
        key = (key ^ (key >> np.uint64(32))) * GOLDEN_GAMMA + _load_uint64(data, position)
    return ((key ^ (key >> np.uint64(32))) * GOLDEN_GAMMA) & (_ALL_BITS << np.uint64(8))


@kernel
def _intern_chunks(
    data: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    processed_count: int,
    slots: HashTable,
    stored_bytes: np.ndarray,
    stored_starts: np.ndarray,
    string_count: int,
    add: bool,
) -> tuple[int, int]:
    """Overwrite `starts` with ids from `processed_count` on, until all are processed or the table is half full.

    Each of `slots` contains a key and an id. Slots are prefetched a block at a time, because most rare chunks miss the
    CPU cache. Returns the new `processed_count` and `string_count`.
    """
    keys = np.empty(_PREFETCH_BLOCK_SIZE, np.int64)
    while processed_count < len(starts) and not (add and string_count + _PREFETCH_BLOCK_SIZE >= len(stored_starts)):
        block_size = min(_PREFETCH_BLOCK_SIZE, len(starts) - processed_count)
        for index in range(block_size):
            keys[index] = _compute_key(
                data, _int(starts[processed_count + index]), _int(lengths[processed_count + index])
            )
            prefetch_read(slots, 2 * _int(get_home_slot(slots, keys[index])))
        for index in range(block_size):
            start = _int(starts[processed_count + index])
            length = _int(lengths[processed_count + index])
            key = keys[index]
            slot = get_home_slot(slots, key)
            chunk_id = _int(LINE_BREAK)
            while length:
                chunk_id = slots[slot, 1]
                if chunk_id == EMPTY:
                    if not add:
                        chunk_id = _int(LINE_BREAK)
                        break
                    chunk_id = _int(string_count)
                    string_count = string_count + 1
                    slots[slot, 0], slots[slot, 1] = key, chunk_id
                    for byte_offset in range(length):
                        stored_bytes[stored_starts[chunk_id] + byte_offset] = data[start + byte_offset]
                    stored_starts[string_count] = stored_starts[chunk_id] + length
                    break
                if slots[slot, 0] == key:
                    if length <= 8:
                        break
                    stored_start = stored_starts[chunk_id]
                    differs = np.uint64(stored_starts[chunk_id + 1] - stored_start != length)
                    if not differs:
                        differs = _load_uint64(stored_bytes, stored_start + length - 8) ^ _load_uint64(
                            data, start + length - 8
                        )
                        for byte_offset in range(0, length - 8, 8):
                            differs |= _load_uint64(stored_bytes, stored_start + byte_offset) ^ _load_uint64(
                                data, start + byte_offset
                            )
                    if not differs:
                        break
                slot = get_next_slot(slots, slot)
            starts[processed_count + index] = chunk_id
        processed_count += block_size
    return processed_count, string_count
