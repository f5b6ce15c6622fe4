"""Fuzzes the parsers of word2vec (text and binary), GloVe and fastText `.bin` files with atheris.

    python tests/fuzz/fuzz_vector_files.py CORPUS_DIR -max_total_time=600

CORPUS_DIR is created and seeded. A failure is any exception but `CorpusvecError`, a warning from NumPy, vectors that
are not finite, or an allocation far larger than the file.
"""

import gzip
import logging
import os
import struct
import sys
import tempfile
import tracemalloc
import warnings
from pathlib import Path

os.environ["NUMBA_BOUNDSCHECK"] = "1"
sys.path.insert(0, str(Path(__file__).parents[2]))

import atheris
import numpy as np
import scipy.sparse  # noqa: F401  Imported now, so that its allocations are not charged to an input.

with atheris.instrument_imports(include=["corpusvec.vectors", "corpusvec.files.compression"]):
    from corpusvec.errors import CorpusvecError
    from corpusvec.vectors import fasttext, word2vec
    from corpusvec.vectors.api import Vectors

MAX_ALLOCATED_BYTES = 256 << 20
WORDS = ["the", "niño", "北京", "</s>"]
MATRIX = np.arange(12, dtype="<f4").reshape(4, 3) / 7


def build_fasttext_model(bucket_count):
    arguments = struct.pack("<12id", 3, 5, 5, 1, 5, 1, 2, 2, bucket_count, 2, 4, 100, 1e-4)
    dictionary = struct.pack("<3i2q", len(WORDS), len(WORDS), 0, 40, -1)
    entries = b"".join(word.encode() + struct.pack("<xqb", 10, 0) for word in WORDS)
    matrix = np.vstack([MATRIX, np.ones((bucket_count, 3), "<f4")])
    header = struct.pack("<2i", 793712314, 12)
    return header + arguments + dictionary + entries + struct.pack("<?2q", False, *matrix.shape) + matrix.tobytes()


def build_seeds():
    rows = list(zip(WORDS, MATRIX, strict=True))
    glove = "".join(f"{word} {' '.join(map(str, row))}\n" for word, row in rows).encode()
    return {
        "glove": glove,
        "glove-tabs": glove.replace(b" ", b"\t"),
        "text": b"4 3\n" + glove,
        "text-windows": b"\xef\xbb\xbf4 3\r\n" + glove.replace(b"\n", b" \r\n"),
        "text-gzip": gzip.compress(b"4 3\n" + glove, mtime=0),
        "binary": b"4 3\n" + b"".join(b"%b %b\n" % (word.encode(), row.tobytes()) for word, row in rows),
        "fasttext": build_fasttext_model(5),
        "fasttext-no-ngrams": build_fasttext_model(0),
    }


def check_input(path, data):
    path.write_bytes(data)
    # Small blocks put their boundaries inside the input.
    word2vec._BLOCK_BYTES = fasttext._BLOCK_BYTES = 64 if len(data) % 2 else 1 << 16
    tracemalloc.reset_peak()
    try:
        vectors = Vectors.load(path)
    except CorpusvecError:
        pass
    else:
        assert vectors.matrix.shape == (len(vectors), vectors.dim)
        assert vectors.matrix.size
        assert np.isfinite(vectors.matrix).all()
        if vectors.subwords:
            assert np.isfinite(vectors.guess(["niña", ""])).all()
    assert tracemalloc.get_traced_memory()[1] < MAX_ALLOCATED_BYTES


def main():
    corpus_directory = Path(sys.argv[1])
    corpus_directory.mkdir(parents=True, exist_ok=True)
    logging.disable(logging.WARNING)
    warnings.simplefilter("error", RuntimeWarning)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "vectors")
        for name, seed in build_seeds().items():
            (corpus_directory / name).write_bytes(seed)
            path.write_bytes(seed)
            assert Vectors.load(path).words == WORDS, name
        tracemalloc.start()
        atheris.Setup(sys.argv, lambda data: check_input(path, data))
        atheris.Fuzz()


if __name__ == "__main__":
    main()
