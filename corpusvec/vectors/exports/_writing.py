"""Helpers shared by several export formats."""

import re
from collections.abc import Iterator

import numpy as np
import orjson

from corpusvec.errors import CorpusvecError
from corpusvec.vectors.table import VectorTable

_ROW_BATCH_SIZE = 2048


def replace_whitespace(words: list[str]) -> list[str]:
    """Replace whitespace in `words` with underscores, appending more where needed to keep the words distinct."""
    if not re.search(r"\s", "".join(words)) and all(words):
        return words
    used_spellings = set(words)
    spellings = []
    for word in words:
        spelling = re.sub(r"\s", "_", word) or "_"
        while spelling != word and spelling in used_spellings:
            spelling += "_"
        used_spellings.add(spelling)
        spellings.append(spelling)
    return spellings


def format_decimal_rows(matrix: np.ndarray, separator: bytes) -> list[bytes]:
    """Format each row of `matrix` as the shortest decimals that round-trip to float32, joined by `separator`."""
    text = orjson.dumps(matrix, option=orjson.OPT_SERIALIZE_NUMPY)
    return text[2:-2].replace(b",", separator).split(b"]" + separator + b"[")


def convert_floats(matrix: np.ndarray, dtype: str) -> np.ndarray:
    """Return `matrix` with the floating-point type `dtype`.

    Raises:
        CorpusvecError: Its largest value is outside the normal range of `dtype`.
    """
    if matrix.dtype == dtype:
        return matrix
    limits = np.finfo(dtype)
    largest = max(matrix.max(initial=0), -matrix.min(initial=0))
    if largest > limits.max or 0 < largest < limits.smallest_normal:
        raise CorpusvecError(f"the vectors' largest value, {largest:.3g}, is outside the range of {dtype}: use float32")
    return matrix.astype(dtype)


def iter_blocks(vectors: VectorTable) -> Iterator[tuple[list[str], np.ndarray]]:
    """Yield the words of `vectors`, with whitespace replaced, and their rows, in batches."""
    words = replace_whitespace(vectors.words)
    for start in range(0, len(vectors), _ROW_BATCH_SIZE):
        yield words[start : start + _ROW_BATCH_SIZE], vectors.matrix[start : start + _ROW_BATCH_SIZE]
