"""Decompresses a bzip2 file from any byte offset, without an index.

Blocks are independent of each other, but start at any bit. Each is located by its 48-bit magic number, shifted onto
a byte boundary and wrapped as a separate stream, whose checksum the decoder then verifies.
"""

import io
import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

_BLOCK_MAGIC = 0x314159265359
_END_MAGIC = 0x177245385090
_MAGIC_BITS = 48
_CRC_BITS = 32
_ORIGIN_BITS = 25  # The randomization flag, which is always 0, and the Burrows-Wheeler origin pointer.
_MAX_SYMBOLS = 900_000
_MAX_BLOCK_BYTES = 3 * 2**20  # No symbol's code is longer than 20 bits.
_NEXT_STREAM = re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)|\x00*\Z")
_SCAN_WINDOW_BYTES = 2**19
_LOOKAHEAD_BYTES = 32

# The two aligned byte pairs that a magic number covers, for each of its 16 possible bit shifts.
_MAGIC_PAIRS = (
    np.array([magic >> (16 - shift) & 0xFFFFFFFF for magic in (_BLOCK_MAGIC, _END_MAGIC) for shift in range(16)], ">u4")
    .view("<u2")
    .reshape(-1, 2)
)
_IS_FIRST_PAIR = np.bincount(_MAGIC_PAIRS[:, 0], minlength=2**16) > 0


def iter_blocks(file: pa.NativeFile, start: int) -> Iterator[tuple[int, bytes]]:
    """Decompress the blocks that begin at or after a byte offset.

    Args:
        file: The bzip2 file.
        start: The byte offset.

    Yields:
        The byte offset and the content of each block.

    Raises:
        EOFError: The file is truncated.
        OSError: A block is damaged.
    """
    start_bit = None
    has_stream_end = False
    for bit, is_block in _find_markers(file, start):
        if start_bit is not None:
            yield start_bit // 8, _decompress(file, start_bit, bit)
        start_bit = bit if is_block else None
        has_stream_end = not is_block
    if start_bit is not None or (start == 0 and not has_stream_end):
        raise EOFError


def _find_markers(file: pa.NativeFile, start: int) -> Iterator[tuple[int, bool]]:
    """Yield the bit offset of each block start (with True) and each stream end (with False)."""
    for offset in range(start, file.size(), _SCAN_WINDOW_BYTES):
        window = file.read_at(_SCAN_WINDOW_BYTES + _LOOKAHEAD_BYTES, offset)
        # Wherever a magic number starts, it covers two aligned pairs of bytes.
        pairs = np.frombuffer(window, "<u2", len(window) // 2)
        candidates = np.flatnonzero(_IS_FIRST_PAIR.take(pairs[:-1]))
        for pair in candidates[np.isin(pairs[candidates + 1], _MAGIC_PAIRS[:, 1])].tolist():
            for bit in range(max(0, 16 * pair - 15), min(16 * pair + 1, 8 * _SCAN_WINDOW_BYTES)):
                magic = _read_bits(window, bit, _MAGIC_BITS)
                if magic in (_BLOCK_MAGIC, _END_MAGIC) and _is_valid_marker(window, bit, magic):
                    yield 8 * offset + bit, magic == _BLOCK_MAGIC


def _is_valid_marker(window: bytes, bit: int, magic: int) -> bool:
    """Check the data after a magic number, since compressed data may contain one by chance."""
    next_bit = bit + _MAGIC_BITS + _CRC_BITS
    if magic == _BLOCK_MAGIC:
        return _read_bits(window, next_bit, _ORIGIN_BITS) < _MAX_SYMBOLS
    next_offset = (next_bit + 7) // 8
    return next_offset <= len(window) and bool(_NEXT_STREAM.match(window, next_offset))


def _read_bits(data: bytes, bit: int, bit_count: int) -> int:
    word = data[bit // 8 : bit // 8 + 8].ljust(8, b"\0")
    return int.from_bytes(word) >> (64 - bit % 8 - bit_count) & ((1 << bit_count) - 1)


def _decompress(file: pa.NativeFile, start_bit: int, end_bit: int) -> bytes:
    import indexed_bzip2

    byte_count, extra_bit_count = divmod(end_bit - start_bit, 8)
    shift = start_bit % 8
    if byte_count > _MAX_BLOCK_BYTES:
        raise OSError(f"the bzip2 block at byte {start_bit // 8} has no end")
    stored = np.frombuffer(file.read_at(byte_count + 2, start_bit // 8), np.uint8)
    aligned = (stored[:-1] << shift | stored[1:] >> (8 - shift)).tobytes()
    crc = _read_bits(aligned, _MAGIC_BITS, _CRC_BITS)
    trailer = ((aligned[byte_count] >> (8 - extra_bit_count) << _MAGIC_BITS | _END_MAGIC) << _CRC_BITS | crc) << (
        8 - extra_bit_count
    )
    stream = b"BZh9" + aligned[:byte_count] + trailer.to_bytes(11)[: 11 if extra_bit_count else 10]
    try:
        with indexed_bzip2.open(io.BytesIO(stream), parallelization=1) as decoder:
            return bytes(decoder.read())
    except (RuntimeError, ValueError):
        raise OSError(f"the bzip2 block at byte {start_bit // 8} cannot be decoded") from None
