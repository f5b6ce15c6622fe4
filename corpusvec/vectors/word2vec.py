"""Reads word2vec files in text and binary format, and the GloVe and fastText `.vec` variants of the text format."""

import codecs
import logging
import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from io import BufferedReader
from itertools import chain

import numpy as np
import pyarrow as pa
from pyarrow import csv

from corpusvec.errors import CorpusvecError
from corpusvec.files.compression import MAX_RATIO, RATIO_EXEMPT_BYTES, open_decompressed
from corpusvec.files.encoding import detect_encoding
from corpusvec.vectors.table import VectorTable
from corpusvec.vectors.words import get_word_index
from sparkutils.machine import get_cpu_count, get_memory_limit_bytes
from sparkutils.storage.location import Location

logger = logging.getLogger(__name__)

_BLOCK_BYTES = 4 << 20
"""The size of a parsed block, which is also the maximum line length."""
_HEADER = re.compile(rb"\s*(\d{1,12})[ \t]+(\d{1,9})[ \t\r]*\n")
_NUMBER = re.compile(rb"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")

Rows = tuple[list[bytes], np.ndarray]


def read_word2vec(file: Location) -> VectorTable:
    """Read a word2vec, GloVe or `.vec` file. The format and the compression are detected from the content.

    Args:
        file: The file to read.

    Returns:
        The vectors. For a duplicate word, the first row is used. Blank and undecodable words are skipped with a
        warning.

    Raises:
        CorpusvecError: The file is malformed, truncated or too large for the memory.
    """
    with open_decompressed(file) as stream:
        try:
            encoded_words, matrix = _read_rows(file, _transcode_utf16(stream))
        except UnicodeError as error:
            raise CorpusvecError(f"{file} is not valid UTF-16: {error}") from None
    words = _decode_words(encoded_words)
    if invalid_rows := [row for row, word in enumerate(words) if not word]:
        if 2 * len(invalid_rows) > len(words):
            raise CorpusvecError(f"{file}: most of its words are blank or cannot be decoded with a single encoding")
        logger.warning(
            "%s: skipped %d of %d words that are blank or truncated inside a character, such as %r",
            *(file, len(invalid_rows), len(words), encoded_words[invalid_rows[0]][:40]),
        )
        words = list(filter(None, words))
        matrix = np.delete(matrix, invalid_rows, axis=0)
    try:
        vectors = VectorTable(words, matrix)
    except CorpusvecError as error:
        raise CorpusvecError(f"{file}: {error}") from None
    if len(index := get_word_index(vectors).index) == len(words):
        return vectors
    rows = sorted(index.values())
    return VectorTable([words[row] for row in rows], matrix[rows])


def _transcode_utf16(stream: BufferedReader) -> BufferedReader:
    """Return `stream` as UTF-8 if it starts with UTF-16's byte order mark, as PowerShell's output does."""
    is_utf16 = stream.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return pa.transcoding_input_stream(pa.input_stream(stream), "utf-16", "utf-8") if is_utf16 else stream


def _read_rows(file: Location, stream: BufferedReader) -> Rows:
    head = stream.read(_BLOCK_BYTES).removeprefix(b"\xef\xbb\xbf")
    if b"\r" in head.strip() and b"\n" not in head:
        raise CorpusvecError(f"{file} ends its lines with CR alone: save it with LF or CRLF line ends")
    if not (header := _HEADER.match(head)):
        return _concatenate_blocks(
            _iter_text_blocks(file, head, stream, _infer_dimension(file, head), first_line=1), None
        )
    word_count, dim = map(int, header.groups())
    if not word_count or not dim:
        raise CorpusvecError(f"{file} contains no vectors: its first line declares {word_count} words by {dim}")
    if 4 * word_count * dim > get_memory_limit_bytes():
        requirement = f"{word_count:,} words by {dim:,} need {4 * word_count * dim / 1e9:,.1f} GB"
        raise CorpusvecError(f"{file}: {requirement}, and this machine has {get_memory_limit_bytes() / 1e9:.1f} GB")
    # A number takes at least two bytes.
    if 2 * word_count * dim > max(RATIO_EXEMPT_BYTES, MAX_RATIO * file.get_info().size):
        raise CorpusvecError(
            f"{file} is too small for the {word_count:,} words by {dim:,} that it declares: it is truncated"
        )
    head = head[header.end() :]
    if _is_binary(head, dim):
        blocks = _iter_binary_blocks(file, head, stream, dim)
    else:
        blocks = _iter_text_blocks(file, head, stream, dim, first_line=header[0].count(b"\n") + 1)
    words, matrix = _concatenate_blocks(blocks, (word_count, dim))
    if len(words) != word_count:
        cause = "it is truncated" if len(words) < word_count else "fix that line"
        raise CorpusvecError(f"{file} has {len(words):,} words, but its first line declares {word_count:,}: {cause}")
    return words, matrix


def _is_binary(head: bytes, dim: int) -> bool:
    fields = head.lstrip().split(b"\n", 1)[0].split()
    if len(fields) > dim and all(map(_NUMBER.fullmatch, fields[-dim:])):
        return False
    first_vector = head.partition(b" ")[2][: 4 * dim]
    return bool(_CONTROL.search(head[:4096]) or not first_vector.isascii())


def _infer_dimension(file: Location, head: bytes) -> int:
    fields = head.lstrip().split(b"\n", 1)[0].split()[1:]
    if not fields or not all(map(_NUMBER.fullmatch, fields)):
        cause = "is a gensim or other pickle, which is unsafe to load" if head[:1] == b"\x80" else "contains no vectors"
        raise CorpusvecError(
            f"{file} {cause}: expected a word2vec, GloVe or .vec file, with a word and its numbers on each line"
        )
    return len(fields)


def _concatenate_blocks(blocks: Iterator[Rows], shape: tuple[int, int] | None) -> Rows:
    """Concatenate `blocks`. If `shape` is known, the matrix is filled in place to avoid a second copy."""
    words: list[bytes] = []
    matrix = np.empty(shape or 0, np.float32)
    parts = []
    for block_words, rows in blocks:
        if shape is None:
            parts.append(rows)
        elif len(words) + len(rows) <= len(matrix):
            matrix[len(words) : len(words) + len(rows)] = rows
        words += block_words
    return words, matrix if shape else np.concatenate(parts)


def _decode_words(encoded_words: list[bytes]) -> list[str]:
    """Decode the words, with "" for an invalid one. The word2vec tool truncates long words inside a character."""
    encoding = detect_encoding([b"\n".join(encoded_words)])

    def decode_word(encoded_word: bytes) -> str:
        try:
            return encoded_word.decode(encoding)
        except UnicodeDecodeError:
            return ""

    return list(map(decode_word, encoded_words))


def _iter_binary_blocks(file: Location, data: bytes, stream: BufferedReader, dim: int) -> Iterator[Rows]:
    record = re.compile(rb"\n?(?: |([^ \n]*)) (.{%d})|(.+)" % (4 * dim), re.DOTALL)
    for block in chain([b""], iter(lambda: stream.read(_BLOCK_BYTES), b"")):
        records = record.findall(data + block)
        data = records.pop()[2] if records and records[-1][2] else b""
        if len(data) > _BLOCK_BYTES:
            break
        yield (
            [word for word, _, _ in records],
            np.frombuffer(b"".join(row[1] for row in records), "<f4").reshape(-1, dim),
        )
    if data.strip():
        raise CorpusvecError(f"{file} is truncated or damaged at the word {data.strip().split(b' ')[0][:40]!r}")


def _iter_text_blocks(
    file: Location, head: bytes, stream: BufferedReader, dim: int, *, first_line: int
) -> Iterator[Rows]:
    """Yield the rows of each block of lines. Blocks are parsed in parallel, with a bounded queue."""
    pending: deque[tuple[bytes, Future[Rows | None]]] = deque()

    def pop_parsed_block() -> Rows:
        nonlocal first_line
        block, parsed = pending.popleft()
        if rows := parsed.result():
            first_line += len(rows[0])
            return rows
        rows = _parse_line_by_line(file, block, dim, first_line)
        first_line += block.count(b"\n")
        return rows

    with ThreadPoolExecutor(get_cpu_count()) as pool:
        for block in _iter_line_blocks(file, head, stream):
            pending.append((block, pool.submit(_parse_as_csv, block, dim)))
            if len(pending) > 2 * get_cpu_count():
                yield pop_parsed_block()
        while pending:
            yield pop_parsed_block()


def _iter_line_blocks(file: Location, remainder: bytes, stream: BufferedReader) -> Iterator[bytes]:
    while block := stream.read(_BLOCK_BYTES):
        end = block.rfind(b"\n") + 1
        if not end and len(block) == _BLOCK_BYTES:
            raise CorpusvecError(
                f"{file} has a line longer than {_BLOCK_BYTES >> 20} MB, so it is not a word vector file"
            )
        if end:
            yield remainder + memoryview(block)[:end]
        remainder = block[end:] if end else remainder + block
    if remainder:
        yield remainder


def _parse_as_csv(block: bytes, dim: int) -> Rows | None:
    """Parse lines that each have a word and `dim` numbers, separated by single spaces. Return None if any does not."""
    first_line = block[: block.find(b"\n")]
    if first_line.count(b" ") < dim:
        return None
    names = ["word", *map(str, range(dim))]
    types = dict.fromkeys(names, pa.float32()) | {"word": pa.binary()}
    if first_line.rstrip(b"\r").endswith(b" "):  # word2vec and fastText write a trailing space.
        types["end"] = pa.null()
    try:
        table = csv.read_csv(
            pa.py_buffer(block),
            csv.ReadOptions(column_names=list(types), use_threads=False, block_size=len(block) + 1),
            csv.ParseOptions(delimiter=" ", quote_char=False, ignore_empty_lines=False),
            csv.ConvertOptions(column_types=types, null_values=[""]),
        )
        [numbers] = table.select(names[1:]).combine_chunks().to_batches()
        return table["word"].to_pylist(), numbers.to_tensor().to_numpy()
    except (pa.ArrowException, ValueError):
        return None


def _parse_line_by_line(file: Location, block: bytes, dim: int, first_line: int) -> Rows:
    """Parse `block` allowing any whitespace, empty lines, and words that contain spaces."""
    words = []
    rows = []
    for line_number, line in enumerate(block.split(b"\n"), first_line):
        if not (fields := line.rsplit(None, dim)):
            continue
        if len(fields) == dim and line[:1].isspace():  # The word is itself a space.
            fields.insert(0, b"")
        try:
            word_parts = fields[0].split()
            # An extra number is a malformed vector, and not the end of a word with a space in it.
            if len(fields) <= dim or (
                len(word_parts) > 1 and b"." in word_parts[-1] and _NUMBER.fullmatch(word_parts[-1])
            ):
                raise ValueError
            rows.append(list(map(float, fields[1:])))
        except ValueError:
            excerpt = line[:60].decode(errors="replace").rstrip()
            raise CorpusvecError(
                f"{file}, line {line_number}: expected a word and {dim} numbers: {excerpt!r}"
            ) from None
        words.append(fields[0].strip())
    with np.errstate(over="ignore"):  # `VectorTable` reports the infinity, with its word.
        return words, np.array(rows, np.float32).reshape(-1, dim)
