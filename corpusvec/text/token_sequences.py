"""Reads the `tokens` markup: one sequence per line, with ASCII whitespace between its tokens."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.text.phrases.matching import BREAK, Joints


def split_sequences(texts: pa.Array) -> tuple[pa.Array, Joints]:
    """Split texts into tokens, none of which is normalized, dropped or joined into a phrase.

    Args:
        texts: Strings with no nulls.

    Returns:
        For each text its non-empty lines, each a list of dictionary-encoded tokens; and a break before every token.
    """
    lines = pc.split_pattern(texts, "\n")
    fields = pc.ascii_split_whitespace(lines.values)
    is_token = pc.not_equal(fields.values, "")
    tokens = fields.values.filter(is_token).cast(pa.string()).dictionary_encode()
    line_starts = np.append(0, np.cumsum(is_token))[fields.offsets.to_numpy()]
    starts, sentence_indices = np.unique(line_starts, return_inverse=True)
    sentences = pa.ListArray.from_arrays(starts, tokens)
    joints = np.full(len(tokens), BREAK, np.uint8)
    return pa.ListArray.from_arrays(sentence_indices[lines.offsets.to_numpy()], sentences), joints
