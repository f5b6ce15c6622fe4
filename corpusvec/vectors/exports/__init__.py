"""Writes vectors for other tools. A format's module is imported only when it is used, so that `--help` stays quick."""

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from corpusvec.errors import CorpusvecError

if TYPE_CHECKING:
    from corpusvec.files.overwrite_protection import OutputKind
    from corpusvec.vectors.table import VectorTable

_Format = tuple["OutputKind", Callable[..., None]]
"""How an earlier export is distinguished from a user's file, and the function that writes to a local path."""


def _load_gensim() -> _Format:
    from corpusvec.vectors.exports import gensim

    return gensim.KIND, gensim.write


def _load_model2vec() -> _Format:
    from corpusvec.vectors.exports import model2vec

    return model2vec.KIND, model2vec.write


def _load_projector() -> _Format:
    from corpusvec.vectors.exports import projector

    return projector.KIND, projector.write


def _load_spacy() -> _Format:
    from corpusvec.vectors.exports import spacy

    return spacy.KIND, spacy.write


def _load_word2vec() -> _Format:
    from corpusvec.vectors.exports import word2vec

    return word2vec.KIND, word2vec.write_text


def _load_word2vec_binary() -> _Format:
    from corpusvec.vectors.exports import word2vec

    return word2vec.KIND, word2vec.write_binary


FORMATS: dict[str, Callable[[], _Format]] = {
    "gensim": _load_gensim,
    "model2vec": _load_model2vec,
    "projector": _load_projector,
    "spacy": _load_spacy,
    "word2vec": _load_word2vec,
    "word2vec-binary": _load_word2vec_binary,
}
DTYPES = {"float32": tuple(FORMATS), "float16": ("gensim", "model2vec"), "int8": ("model2vec",)}
"""The formats that can store each type of value."""


def export(
    vectors: "VectorTable",
    path: str | os.PathLike[str],
    format: str = "word2vec",
    *,
    dtype: str = "float32",
    reads: Iterable[str] = (),
) -> None:
    """Write vectors in the format of another tool. An earlier export is replaced once the new one is complete.

    Args:
        vectors: The vectors to write.
        path: A file or a directory, depending on the format.
        format: A key of `FORMATS`.
        dtype: A key of `DTYPES`.
        reads: Paths that the caller reads, which are never overwritten.

    Raises:
        CorpusvecError: The format is unknown or lacks `dtype`, a vector contains NaN, or `path` must not be
            overwritten.
    """
    from corpusvec.files.overwrite_protection import open_output
    from corpusvec.vectors.table import check_finite

    if format not in FORMATS:
        raise CorpusvecError(f"unknown format {format!r}: choose from {', '.join(FORMATS)}")
    if dtype not in DTYPES:
        raise CorpusvecError(f"unknown dtype {dtype!r}: choose from {', '.join(DTYPES)}")
    if format not in DTYPES[dtype]:
        raise CorpusvecError(
            f"the {format} format cannot store {dtype}: use float32, or the format {' or '.join(DTYPES[dtype])}"
        )
    check_finite(vectors)
    options = {} if dtype == "float32" else {"dtype": dtype}
    kind, write = FORMATS[format]()
    with open_output(path, kind, reads=reads) as temp_location:
        write(vectors, temp_location, **options)
