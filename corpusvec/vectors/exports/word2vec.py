"""Exports to word2vec's text and binary formats."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa

from corpusvec.files.overwrite_protection import VECTORS_FILE
from corpusvec.vectors.exports._writing import format_decimal_rows, iter_blocks
from corpusvec.vectors.table import VectorTable
from sparkutils.storage.location import Location

KIND = VECTORS_FILE
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}


def write_text(vectors: VectorTable, target: Location) -> None:
    """Write `vectors` to `target` in text format, compressed if its name ends in .gz, .bz2 or .zst."""
    _write_rows(vectors, target, lambda matrix: format_decimal_rows(matrix, b" "))


def write_binary(vectors: VectorTable, target: Location) -> None:
    """Write `vectors` to `target` in binary format, compressed if its name ends in .gz, .bz2 or .zst."""
    _write_rows(vectors, target, lambda matrix: [row.tobytes() for row in matrix.astype("<f4", copy=False)])


def _write_rows(vectors: VectorTable, target: Location, encode: Callable[[np.ndarray], list[bytes]]) -> None:
    with target.create() as file, pa.output_stream(file, compression=_CODECS.get(Path(target.name).suffix)) as stream:
        stream.write(f"{len(vectors)} {vectors.dim}\n".encode())
        for words, matrix in iter_blocks(vectors):
            lines = (b"%s %s\n" % (word.encode(), row) for word, row in zip(words, encode(matrix), strict=True))
            stream.write(b"".join(lines))
