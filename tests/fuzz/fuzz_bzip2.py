"""Fuzzes the bzip2 block splitter against the standard library's decoder.

Usage: python tests/fuzz/fuzz_bzip2.py CORPUS_DIRECTORY -max_total_time=600
"""

import bz2
import os
import random
import sys
from pathlib import Path

os.environ["NUMBA_BOUNDSCHECK"] = "1"

import atheris
import pyarrow as pa

with atheris.instrument_imports(include=["corpusvec.readers.bzip2"]):
    from corpusvec.readers import bzip2


def build_seeds():
    text = random.Random(0).randbytes(300).hex().encode()
    streams = [bz2.compress(content) for content in (b"", b"a", text, text[:100] * 3)]
    # At level 1 a block has 100 kB, so this stream's second block starts in the middle of a byte.
    return [*streams, b"".join(streams), bz2.compress(b"abc" * 40_000, 1), streams[2] + bytes(8)]


def check_splits(stored):
    """Return the content of `stored`, or None if it is rejected."""
    try:
        expected = bz2.decompress(stored)
    except (OSError, ValueError):
        expected = None
    try:
        blocks = list(bzip2.iter_blocks(pa.BufferReader(stored), 0))
    except (OSError, EOFError):  # `InputStream` raises these as CorpusvecError.
        return None
    content = b"".join(block for _, block in blocks)
    # The standard library ignores everything from the first invalid stream on, unless it is the file's first.
    assert expected is None or content.startswith(expected)
    for start in {len(stored) // 3, *(offset + step for offset, _ in blocks[:2] for step in (0, 1))}:
        tail = list(bzip2.iter_blocks(pa.BufferReader(stored), start))
        assert tail == [block for block in blocks if block[0] >= start]
    return content


def check_input(data):
    """Treat `data` as a stored file, and as the content of a valid file of two streams."""
    if data.startswith(b"BZh"):
        check_splits(data)
    else:
        middle = len(data) // 2
        assert check_splits(bz2.compress(data[:middle], 1) + bz2.compress(data[middle:], 1)) == data


if __name__ == "__main__":
    corpus_directory = Path(sys.argv[1])
    corpus_directory.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate([b"plain text", *build_seeds()]):
        (corpus_directory / f"seed-{index}").write_bytes(seed)
    atheris.Setup(sys.argv, check_input)
    atheris.Fuzz()
