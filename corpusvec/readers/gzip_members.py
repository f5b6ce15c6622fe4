"""Finds the members of a multi-member gzip file from any byte offset, without an index."""

import zlib

import pyarrow as pa

_MEMBER_MAGIC = b"\x1f\x8b\x08"
_GZIP_WINDOW_BITS = 16 + zlib.MAX_WBITS
_SEARCH_BYTES = 2**18
_INFLATE_STEP_BYTES = 2**13
# A gzip file inside a member is copied verbatim into stored blocks, but those end after at most 64 kB.
_VERIFIED_BYTES = 2**17


def inflate_prefix(data: bytes, size: int) -> bytes:
    """Return up to `size` decompressed bytes of the gzip member with which `data` starts, or none if it is invalid."""
    try:
        return zlib.decompressobj(_GZIP_WINDOW_BITS).decompress(data, size)
    except zlib.error:
        return b""


def find_member(stored: pa.NativeFile, start: int, end: int, prefix: bytes) -> int:
    """Find the first gzip member at or after `start` whose content begins with `prefix`.

    Args:
        stored: The gzip file.
        start: The offset at which the search begins.
        end: The offset at which the search ends.
        prefix: The required first bytes of the decompressed member.

    Returns:
        The member's offset, or `end` if there is none.
    """
    for offset in range(start, end, _SEARCH_BYTES):
        window = stored.read_at(_SEARCH_BYTES + _INFLATE_STEP_BYTES, offset)
        index = -1
        while 0 <= (index := window.find(_MEMBER_MAGIC, index + 1)) < min(_SEARCH_BYTES, end - offset):
            has_prefix = inflate_prefix(window[index : index + _INFLATE_STEP_BYTES], len(prefix)) == prefix
            if has_prefix and _is_member_chain(stored, offset + index):
                return offset + index
    return end


def _is_member_chain(stored: pa.NativeFile, offset: int) -> bool:
    """Whether valid members follow each other from `offset` for `_VERIFIED_BYTES`, or to the end of the file."""
    verified_end = min(offset + _VERIFIED_BYTES, stored.size())
    while offset < verified_end:
        decoder = zlib.decompressobj(_GZIP_WINDOW_BITS)
        while not decoder.eof:
            if not (data := stored.read_at(_INFLATE_STEP_BYTES, offset)):
                return False
            try:
                decoder.decompress(data)
            except zlib.error:
                return False
            offset += len(data) - len(decoder.unused_data)
    return True
