"""Exports a run's pairs in word2vecf format: shuffled `word context` lines and two `token count` vocabularies."""

from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.contexts.pair_arrays import Ids, Pairs
from corpusvec.contexts.settings import ContextSettings
from corpusvec.errors import CorpusvecError
from corpusvec.files.overwrite_protection import OutputKind, open_output
from corpusvec.files.run_layout import RunLayout
from corpusvec.pipeline.artifacts.pair_reader import PairReader, get_max_pair_weight, get_text_stage
from corpusvec.text.strings import join_lines
from sparkutils.storage.manifests import StageOutput
from sparkutils.temporary import open_temporary_directory

PAIRS_FILE = "pairs.txt"
WORDS_FILE = "words.txt"
CONTEXTS_FILE = "contexts.txt"
_EXPORT = OutputKind("an export of pairs", files=(CONTEXTS_FILE, WORDS_FILE, PAIRS_FILE))
MAX_PAIRS_IN_MEMORY = 20_000_000
_LINE_BATCH_SIZE = 500_000


def export_word2vecf(run: str | PathLike[str], out: str | PathLike[str], *, seed: int = 1) -> int:
    """Write `pairs.txt`, `words.txt` and `contexts.txt`.

    The format has no weights, so each pair is sampled with probability proportional to its weight, as in training.

    Args:
        run: The run directory.
        out: The output directory.
        seed: The random seed for sampling and shuffling.

    Returns:
        The number of pairs written.

    Raises:
        CorpusvecError: The run has no pairs, or the export would replace the user's files.
    """
    settings, text_output, reader = _open_pair_source(RunLayout.parse(run))
    rng = np.random.default_rng(seed)
    batches = (
        pairs.sample_by_weight(rng.bit_generator.random_raw(len(pairs.words)), get_max_pair_weight(settings))
        for part in text_output.list_parts()
        for pairs in reader.read(part, settings)
    )
    max_pair_count = int(reader.words.counts.sum()) * settings.pairs_per_token
    words = reader.words.words
    contexts = reader.contexts.words
    word_counts = np.zeros(len(words), np.int64)
    context_counts = np.zeros(len(contexts), np.int64)
    with open_output(out, _EXPORT) as temp_path, (temp_path / PAIRS_FILE).create() as pairs_file:
        for word_ids, context_ids in _shuffle_pairs(batches, max_pair_count // MAX_PAIRS_IN_MEMORY + 1, rng):
            pairs_file.write(_format_lines(words.take(word_ids), contexts.take(context_ids)))
            np.add.at(word_counts, word_ids, 1)
            np.add.at(context_counts, context_ids, 1)
        for name, tokens, counts in (WORDS_FILE, words, word_counts), (CONTEXTS_FILE, contexts, context_counts):
            order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
            listing = _format_lines(tokens.take(order), pa.array(counts[order]).cast(pa.string()))
            (temp_path / name).write(listing)
    return int(word_counts.sum())


def _open_pair_source(run: RunLayout) -> tuple[ContextSettings, StageOutput, PairReader]:
    """Return the context settings, text stage and reader with which the run's pairs can be regenerated."""
    outputs = run.read_current_outputs()
    for stage in "pairs", "cooccurrence", "vectors":
        if stage in outputs:
            manifest = outputs[stage].manifest
            settings = ContextSettings.build(manifest["settings"].get("contexts", manifest["settings"]))
            needs = run.read_outputs(manifest["needs"])
            return settings, needs[get_text_stage(settings)], PairReader(needs["vocabulary"], needs.get("contexts"))
    raise CorpusvecError(f"{run}: the last run stopped before it had pairs; run it again with --until pairs")


def _shuffle_pairs(batches: Iterable[Pairs], bucket_count: int, rng: np.random.Generator) -> Iterator[tuple[Ids, Ids]]:
    """Shuffle out of core (Rao-Sandelius): assign the pairs to random buckets on disk, then shuffle each bucket."""
    with open_temporary_directory() as directory:
        for batch in batches:
            packed_pairs = np.column_stack(batch.flatten()[:2]).view(np.int64).ravel()
            rng.shuffle(packed_pairs)
            sizes = rng.multinomial(len(packed_pairs), np.full(bucket_count, 1 / bucket_count))
            for bucket_index, bucket_pairs in enumerate(np.split(packed_pairs, np.cumsum(sizes)[:-1])):
                with Path(directory, str(bucket_index)).open("ab") as file:
                    file.write(bucket_pairs.tobytes())
        for path in sorted(Path(directory).iterdir()):
            packed_pairs = np.fromfile(path, np.int64)
            rng.shuffle(packed_pairs)
            for offset in range(0, len(packed_pairs), _LINE_BATCH_SIZE):
                ids = packed_pairs[offset : offset + _LINE_BATCH_SIZE].view(np.int32)
                yield ids[::2], ids[1::2]


def _format_lines(left: pa.Array, right: pa.Array) -> bytes:
    return (join_lines(pc.binary_join_element_wise(left, right, " ")) + "\n").encode() if len(left) else b""
