"""Extracts the runs of one script for a word segmenter, without creating Python strings for the other text."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.native.kernels import inline_kernel, kernel
from corpusvec.text.chunks import StringInterner
from corpusvec.text.strings import from_bytes, to_bytes

UNSEGMENTED = "\x01"
"""Text between two of these markers is not segmented. Like any control character, it separates tokens."""

_UNSEGMENTED_BYTE = ord(UNSEGMENTED)
_THREE_BYTE_CODE_POINTS = range(0x800, 0x10000)
_RUN_BATCH_SIZE = 200  # Small enough that a batch's words stay in the CPU cache.


class ScriptRunSegmenter:
    """Applies a word segmenter once to each distinct run of a script.

    Args:
        script: The contents of a character class whose characters take three bytes in UTF-8.
        segment: Inserts spaces between the words of newline-separated runs.
        max_length: Longer runs are split after this many characters.
    """

    def __init__(self, script: str, segment: Callable[[str], str], max_length: int = 2**31) -> None:
        characters = re.findall(f"[{script}]", "".join(map(chr, _THREE_BYTE_CODE_POINTS)))
        self._in_script = np.zeros(_THREE_BYTE_CODE_POINTS.stop, np.bool_)
        self._in_script[list(map(ord, characters))] = True
        self._segment = segment
        self._max_length = max_length

    def __call__(self, texts: pa.Array) -> pa.Array:
        """Return `texts` with spaces between the words of the script."""
        data, offsets = to_bytes(texts)
        boundaries, text_offsets = _find_runs(data, offsets, self._in_script, self._max_length)
        pieces = from_bytes(data, boundaries)
        order = np.arange(len(boundaries) - 1)
        runs = StringInterner()
        order[1::2] = len(pieces) + runs.intern(pieces.take(order[1::2]), add=True)
        segmented = pa.concat_arrays([pieces, self._segment_runs(runs.get_strings())]).take(order)
        return pc.binary_join(pa.LargeListArray.from_arrays(text_offsets, segmented), pa.scalar(" ", pa.large_string()))

    def _segment_runs(self, runs: pa.Array) -> pa.Array:
        groups = pa.LargeListArray.from_arrays(np.r_[: len(runs) : _RUN_BATCH_SIZE, len(runs)], runs)
        lines = pc.binary_join(groups, pa.scalar("\n", pa.large_string())).to_pylist()
        return pc.split_pattern(pa.array(map(self._segment, lines), pa.large_string()), "\n").values


@kernel
def _find_runs(
    data: np.ndarray, offsets: np.ndarray, in_script: np.ndarray, max_length: int
) -> tuple[np.ndarray, np.ndarray]:
    """Split the texts into pieces that alternate between other text and a run. Either may be empty.

    Returns the byte offsets of the pieces, and the index of each text's first piece.
    """
    boundaries = np.empty(2 * ((offsets[-1] - offsets[0]) // 3 + len(offsets)), np.int64)
    text_offsets = np.zeros(len(offsets), np.int64)
    piece_count = 0
    boundaries[0] = offsets[0]
    for text in range(len(offsets) - 1):
        offset = offsets[text]
        end = offsets[text + 1]
        is_protected = False
        while offset < end:
            while offset < end and (is_protected or not _is_script_character(data, offset, in_script)):
                is_protected ^= data[offset] == _UNSEGMENTED_BYTE
                offset += 1
            boundaries[piece_count + 1] = start = offset
            while offset < min(end, start + 3 * max_length) and _is_script_character(data, offset, in_script):
                offset += 3
            boundaries[piece_count + 2] = offset
            piece_count += 2
        text_offsets[text + 1] = piece_count
    return boundaries[: piece_count + 1], text_offsets


@inline_kernel
def _is_script_character(data: np.ndarray, offset: int, in_script: np.ndarray) -> bool:
    return (
        data[offset] >> 4 == 0xE
        and in_script[(data[offset] & 15) << 12 | (data[offset + 1] & 63) << 6 | data[offset + 2] & 63]
    )
