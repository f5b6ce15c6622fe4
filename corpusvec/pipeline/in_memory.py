"""Trains vectors on texts or token lists that a Python program holds or generates."""

import copy
import shutil
import sys
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sized
from operator import length_hint
from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from tqdm import tqdm

from corpusvec.errors import CorpusvecError
from corpusvec.files.escaping import escape_control_characters
from corpusvec.pipeline.recipe import load_recipe
from corpusvec.pipeline.run import ProgressListener, run
from corpusvec.readers.formats.token_lists import join_token_column
from corpusvec.text.markup import TOKENS
from corpusvec.vectors import Vectors
from corpusvec.vectors.texts import to_arrow
from sparkutils.storage.manifests import StageOutput
from sparkutils.temporary import get_process_directory, open_temporary_directory

_BATCH_BYTES = 4 << 20
_BYTES_PER_TOKEN = 16
_BYTES_PER_ROW = 64
_SCHEMA = pa.schema([("text", pa.string())])


class _ProgressLine(ProgressListener):
    """Shows the current stage on one line of a terminal or a notebook, and nothing in a log."""

    def __init__(self) -> None:
        is_interactive = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        line_format = "{desc:<13} {percentage:3.0f}%|{bar:30}| {elapsed}{postfix}"
        self.bar = tqdm(desc="reading", total=1, miniters=0, bar_format=line_format, disable=not is_interactive)

    def on_stage_started(self, stage: str) -> None:
        self.bar.set_description_str(stage, refresh=False)
        self.on_progress(0, "")
        self.bar.refresh()

    def on_progress(self, fraction: float, note: str) -> None:
        self.bar.set_postfix_str(escape_control_characters(note), refresh=False)
        self.bar.n = min(fraction, 1)
        self.bar.update(0)

    def on_stage_finished(self, stage: str, output: StageOutput, *, reused: bool) -> None:
        self.on_progress(1, f"{output.counters['words']:,} words" if "words" in output.counters else "")


def train_in_memory(corpus: Any, recipe_source: str | PathLike[str] | None, overrides: Mapping[str, Any]) -> Vectors:
    """Stream `corpus` to a temporary file, and run `recipe_source` with `overrides` on it. See `train_vectors`."""
    _check_corpus_type(corpus)
    recipe = load_recipe(recipe_source, overrides)
    progress = _ProgressLine()
    with progress.bar, open_temporary_directory() as directory:
        file = directory / "corpus.parquet"
        markup = TOKENS if _write_corpus(corpus, file, progress) else None
        source = {"inputs": [file], "documents.markup": markup}
        recipe = recipe.build(recipe.model_dump(mode="json", exclude_unset=True), source)
        last_stage = "retrofitted" if recipe.retrofit.lexicons else "vectors"
        try:
            outputs = run(recipe, directory / "run", until=last_stage, executor="local", progress=progress)
        except CorpusvecError as error:
            raise CorpusvecError(str(error).replace(str(file), "corpus")) from None
        result_directory = outputs[last_stage].folder.path
        if recipe.train.replicates:  # They are read on demand, so their files must outlive this call.
            return Vectors.load(shutil.move(result_directory, get_process_directory() / uuid.uuid4().hex))
        return copy.deepcopy(Vectors.load(result_directory))  # The copy maps no temporary file.


def _check_corpus_type(corpus: Any) -> None:
    if isinstance(corpus, str | bytes | PathLike):
        raise CorpusvecError("corpus must be many texts or token lists, got one string or path: for files, use run")
    if hasattr(corpus, "sparkSession"):
        raise CorpusvecError("corpus is a Spark DataFrame: use corpusvec.run or corpusvec.ml.CorpusVec")
    if isinstance(corpus, Mapping) or hasattr(type(corpus), "columns") or hasattr(type(corpus), "column_names"):
        raise CorpusvecError(f'corpus is a {type(corpus).__name__}: pass one column of it, such as corpus["text"]')
    if not isinstance(corpus, Iterable):
        raise CorpusvecError(f"corpus must be an iterable of texts or token lists, got {type(corpus).__name__}")


def _write_corpus(corpus: Any, file: Path, progress: ProgressListener) -> bool:
    """Write `corpus` as a text column, and return whether it consists of token lists."""
    kinds = set()
    row_count = 0
    with pq.ParquetWriter(file, _SCHEMA, compression="lz4", use_dictionary=False, write_statistics=False) as writer:
        for batch in map(to_arrow, _iter_batches(corpus)):
            is_list = pa.types.is_list(batch.type)
            texts = join_token_column(batch) if is_list else batch
            if pc.max(pc.binary_length(texts)).as_py():
                kinds.add(is_list)
            if len(kinds) > 1:
                raise CorpusvecError(f"corpus mixes texts and token lists, from row {row_count:,} on")
            writer.write_table(pa.table([texts.cast(pa.string())], schema=_SCHEMA))
            row_count += len(batch)
            fraction = row_count / len(corpus) if isinstance(corpus, Sized) else 0
            progress.on_progress(fraction, f"{row_count:,} rows")
    if not kinds:
        raise CorpusvecError("corpus is empty: it has no text or token, or is an iterator that was already consumed")
    return kinds.pop()


def _iter_batches(corpus: Any) -> Iterator[pa.Array | list[Any]]:
    """Yield consecutive rows of `corpus`, about `_BATCH_BYTES` at a time."""
    column = corpus.to_arrow() if hasattr(corpus, "to_arrow") else corpus
    if isinstance(column, pa.Array | pa.ChunkedArray):
        row_count = 1 + len(column) * _BATCH_BYTES // max(column.nbytes, 1)
        yield from (column[start : start + row_count] for start in range(0, len(column), row_count))
        return
    rows: list[Any] = []
    size = 0
    for row in column:
        if isinstance(row, str):
            size += len(row)
        elif isinstance(row, Iterable):
            # A generator may fill the same list again, and a row may be a generator itself.
            row = list(row) if isinstance(row, list | Iterator) else row
            size += length_hint(row) * _BYTES_PER_TOKEN
        rows.append(row)
        size += _BYTES_PER_ROW
        if size >= _BATCH_BYTES:
            yield rows
            rows = []
            size = 0
    if rows:
        yield rows
