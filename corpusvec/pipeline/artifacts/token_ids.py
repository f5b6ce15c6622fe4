"""Reads the outputs of the tokens and vocabulary stages as arrays of ids."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from corpusvec.contexts import window
from corpusvec.contexts.pair_arrays import Ids
from corpusvec.contexts.phrase_windows import TokenLattice
from corpusvec.contexts.resampling import draw_poisson_weights
from corpusvec.contexts.settings import ContextSettings
from corpusvec.contexts.vocabulary import Vocabulary as Vocabulary
from corpusvec.text.phrases.matching import Joints, read_joints
from sparkutils.storage.location import Location
from sparkutils.storage.manifests import StageOutput
from sparkutils.storage.parquet import read_part, read_table

VOCABULARY_SCHEMA = pa.schema([("id", pa.int32()), ("word", pa.string()), ("count", pa.int64())])
PHRASE_KEYS_SCHEMA = pa.schema([("key", pa.string())])
PHRASES_FILE = "_phrases.parquet"
_PARTS_PER_TASK = 16


def read_vocabulary(output: StageOutput) -> Vocabulary:
    """Read the vocabulary stage's `output`."""
    table = read_table(output.list_parts(), VOCABULARY_SCHEMA)
    phrases = None
    if output.counters.get("phrases"):
        phrases = read_table([output.folder / PHRASES_FILE], PHRASE_KEYS_SCHEMA)["key"].combine_chunks()
    return Vocabulary(table["word"].combine_chunks(), table["count"].to_numpy(), phrases)


def group_parts(parts: Sequence[Location], slot_count: int) -> list[Sequence[Location]]:
    """Distribute `parts` round-robin over a multiple of `slot_count` tasks, to amortize each task's setup cost."""
    task_count = min(len(parts), slot_count * math.ceil(len(parts) / (_PARTS_PER_TASK * slot_count)))
    return [parts[task::task_count] for task in range(task_count)]


def read_tokens(parts: Sequence[Location]) -> Iterator[tuple[pa.DictionaryArray, Joints]]:
    """Yield the tokens and joints of each row group in `parts`, which must come from a run with phrases."""
    for part in parts:
        for documents in read_part(part, ["sentences", "joints"]):
            yield documents["sentences"].values.values, read_joints(documents)


def read_window_tokens(
    part: Location, vocabulary: Vocabulary, settings: ContextSettings
) -> Iterator[tuple[Ids] | TokenLattice]:
    """Yield the result of `window.select_tokens` with `vocabulary` and `settings` for each row group of `part`."""
    for documents in read_part(part, window.KIND.columns(vocabulary)):
        yield window.select_tokens(documents, vocabulary, settings)


def read_resampled_tokens(
    part: Location, vocabulary: Vocabulary, settings: ContextSettings, seed: int
) -> Iterator[list[np.ndarray]]:
    """Read `part` with `vocabulary` and `settings` like `read_window_tokens`, for the bootstrap resample `seed`.

    Yields:
        The arrays of the documents in the resample, followed by the weight of each token.
    """
    for documents in read_part(part, window.KIND.columns(vocabulary)):
        arrays = window.select_tokens(documents, vocabulary, settings)
        weights = draw_poisson_weights(documents["hash"].to_numpy(), seed)
        token_weights = window.repeat_per_token(weights, documents, arrays[0])
        is_drawn = token_weights > 0
        yield [array[is_drawn] for array in (*arrays, token_weights)]
