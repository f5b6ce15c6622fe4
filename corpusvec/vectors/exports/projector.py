"""Exports to TensorBoard's Embedding Projector."""

from pathlib import Path

import numpy as np

from corpusvec.files.escaping import escape_cell
from corpusvec.files.overwrite_protection import OutputKind
from corpusvec.vectors.exports._writing import format_decimal_rows, iter_blocks, replace_whitespace
from corpusvec.vectors.table import VectorTable, get_most_frequent_rows
from sparkutils.storage.location import Location

KIND = OutputKind("a projector export", files=("projector_config.pbtxt", "vectors.tsv", "metadata.tsv"))
_CONFIG = 'embeddings {\n  tensor_name: "words"\n  tensor_path: "vectors.tsv"\n  metadata_path: "metadata.tsv"\n}\n'


def write(vectors: VectorTable, target: Location) -> None:
    """Write `vectors`, their labels and the projector configuration into the local directory `target`."""
    header = "word\trank\n" if vectors.counts is None else "word\tcount\n"
    numbers = _rank_rows(vectors) if vectors.counts is None else vectors.counts
    words = map(escape_cell, replace_whitespace(vectors.words))
    labels = [f"{word}\t{number}\n" for word, number in zip(words, numbers.tolist(), strict=True)]
    directory = Path(target.path)
    with (directory / "vectors.tsv").open("wb") as file:
        file.writelines(b"\n".join([*format_decimal_rows(matrix, b"\t"), b""]) for _, matrix in iter_blocks(vectors))
    (directory / "metadata.tsv").write_bytes("".join([header, *labels]).encode())
    (directory / "projector_config.pbtxt").write_text(_CONFIG)


def _rank_rows(vectors: VectorTable) -> np.ndarray:
    """Return each row's rank by frequency, from 1."""
    return np.argsort(np.arange(len(vectors))[get_most_frequent_rows(vectors, len(vectors))]) + 1
