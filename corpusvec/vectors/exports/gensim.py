"""Exports to gensim's native `KeyedVectors` format."""

from gensim.models import KeyedVectors

from corpusvec.files.overwrite_protection import VECTORS_FILE
from corpusvec.vectors.exports._writing import convert_floats
from corpusvec.vectors.table import VectorTable
from corpusvec.vectors.words import get_word_index
from sparkutils.storage.location import Location

KIND = VECTORS_FILE


def write(vectors: VectorTable, target: Location, dtype: str = "float32") -> None:
    """Write `vectors`, with values of type `dtype`, and their counts to the local file `target`."""
    keyed_vectors = KeyedVectors(vectors.dim)
    keyed_vectors.index_to_key = vectors.words
    keyed_vectors.key_to_index = get_word_index(vectors).index
    keyed_vectors.vectors = convert_floats(vectors.matrix, dtype)
    if vectors.counts is not None:
        keyed_vectors.expandos["count"] = vectors.counts
    # gensim puts a large matrix in a second file.
    keyed_vectors.save(target.path)
