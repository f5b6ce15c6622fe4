"""The teacher's encodings in Parquet, with the columns `text` (space-separated words) and `vector` (float16)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from corpusvec.readers.hashes import hash_texts
from sparkutils.storage.location import Location
from sparkutils.storage.manifests import StageOutput
from sparkutils.storage.parquet import read_part, read_table, write_part

_TEXTS_SCHEMA = pa.schema([("text", pa.string())])


class Encodings(NamedTuple):
    """The teacher's vectors for the vocabulary and for the sampled snippets."""

    word_vectors: np.ndarray
    bag_of_words: sparse.csr_array
    """Shape (snippets, words): the count of each word in each snippet."""
    snippet_vectors: np.ndarray


def write_encodings(part: Location, rows: pa.RecordBatch) -> None:
    """Write `rows` to the Parquet file `part`."""
    write_part(part, rows.schema, [rows], compression="none")


def read_texts(parts: Sequence[Location]) -> pa.Array:
    """Return the `text` column of all `parts`."""
    return read_table(parts, _TEXTS_SCHEMA)["text"].combine_chunks()


def filter_encoded_rows(rows: pa.RecordBatch, texts: pa.Array) -> pa.RecordBatch:
    """Return those `rows` whose text is in `texts`."""
    # index_in builds a hash table of its second argument, so the small part goes there.
    return rows.take(pc.index_in(texts, rows["text"]).drop_null())


def read_encodings(output: StageOutput, words: pa.Array) -> Encodings:
    """Read the encodings stage's `output` for the vocabulary `words`.

    Snippets are ordered by hash, regardless of which run wrote them, so any prefix is a uniform sample.
    """
    texts = read_texts(output.list_parts())
    batches = (batch["vector"] for part in output.list_parts() for batch in read_part(part, ["vector"]))
    vectors = np.concatenate([np.asarray(batch.values).reshape(len(batch), -1) for batch in batches])
    snippet_rows = np.flatnonzero(pc.invert(pc.is_in(texts, words)))
    snippet_rows = snippet_rows[np.argsort(hash_texts(texts.take(snippet_rows))[:, 0])]
    snippets = pc.split_pattern(texts.take(snippet_rows), " ")
    ids = np.array(pc.index_in(snippets.values, words))
    bag_of_words = sparse.csr_array(
        (np.ones(len(ids), np.float32), ids, np.array(snippets.offsets)), (len(snippet_rows), len(words))
    )
    return Encodings(vectors[np.asarray(pc.index_in(words, texts))], bag_of_words, vectors[snippet_rows])
