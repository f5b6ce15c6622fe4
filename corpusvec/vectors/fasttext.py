"""Reads fastText's `.bin` models, with their character n-grams."""

import re
import struct
from collections.abc import Sequence
from io import BufferedReader
from itertools import islice

import numpy as np

from corpusvec.errors import CorpusvecError
from corpusvec.files.compression import MAX_RATIO, RATIO_EXEMPT_BYTES, open_decompressed
from corpusvec.vectors.subword_model import SubwordModel
from corpusvec.vectors.table import VectorTable
from sparkutils.machine import get_memory_limit_bytes
from sparkutils.storage.location import Location

_MAGIC = struct.pack("<i", 793712314)
_NEWEST_VERSION = 12
_SUPERVISED = 3
# Fields read from the header: version, dim, model, bucket, minn, maxn, entries, words, pruned.
_HEADER = struct.Struct("<2i24x4i12x2i12xq")
_ENTRY = re.compile(rb"([^\0]*)\0(.{8}).|", re.DOTALL)  # A word, its count and its type, or an empty match at the end.
_MATRIX_HEADER = struct.Struct("<?2q")
_BLOCK_BYTES = 4 << 20
_WORD_BATCH_SIZE = 50_000
_BYTES_PER_ENTRY = 100
_MAX_NGRAM_LENGTH = 64
_MAX_VALUE = 1e12  # So that the squared norm of a sum of n-grams fits a float32.
_END_OF_SENTENCE = "</s>"
_FNV_OFFSET = 2166136261
_FNV_PRIME = np.uint32(16777619)


class Subwords(SubwordModel):
    """fastText's character n-grams of `<word>`, of `minn` to `maxn` characters, mapped to rows by the FNV-1a hash."""

    format = "fasttext"

    def split(self, strings: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        framed = ["" if word == _END_OF_SENTENCE else f"<{word}>" for word in strings]
        lengths = np.fromiter(map(len, framed), np.int64, len(framed))
        # fastText sign-extends each byte before hashing.
        utf8_bytes = np.frombuffer("".join(framed).encode(errors="replace"), np.int8).astype(np.uint32)
        offsets = np.flatnonzero(utf8_bytes & 0xC0 != 0x80)
        widths = np.diff(offsets, append=len(utf8_bytes))
        word_indices = np.repeat(np.arange(len(framed)), lengths)
        ends = np.cumsum(lengths)[word_indices]
        ngram_starts = np.arange(len(offsets))
        hashes = np.full(len(offsets), _FNV_OFFSET, np.uint32)
        ngrams = [(ngram_starts[:0], hashes[:0])]
        for size in range(1, min(self.settings["maxn"], lengths.max(initial=0)) + 1):
            fits = ngram_starts + size <= ends[ngram_starts]
            ngram_starts = ngram_starts[fits]
            hashes = hashes[fits]
            last_characters = ngram_starts + size - 1
            for byte in range(widths.max()):
                has_byte = widths[last_characters] > byte
                hashes[has_byte] = (
                    hashes[has_byte] ^ utf8_bytes[offsets[last_characters[has_byte]] + byte]
                ) * _FNV_PRIME
            if size >= self.settings["minn"]:
                # A boundary marker on its own is not an n-gram.
                is_ngram = (size > 1) | (
                    (ends[ngram_starts] - ngram_starts > 1)
                    & (ends[ngram_starts] - ngram_starts < lengths[word_indices[ngram_starts]])
                )
                ngrams.append((word_indices[ngram_starts[is_ngram]], hashes[is_ngram] % len(self.matrix)))
        return np.concatenate([indices for indices, _ in ngrams]), np.concatenate([rows for _, rows in ngrams])


def try_read_model(location: Location) -> VectorTable | None:
    """Read a fastText `.bin` model.

    A word's vector is the mean of its row and the rows of its n-grams, as in `fasttext print-word-vectors`.

    Args:
        location: Any file or directory.

    Returns:
        The vectors, or None if `location` is not a fastText model.

    Raises:
        CorpusvecError: The model is damaged, quantized, of a newer version, or too large for the memory.
    """
    if location.is_directory():
        return None
    with open_decompressed(location) as stream:
        try:
            return _read_model(location, stream) if stream.read(len(_MAGIC)) == _MAGIC else None
        except (struct.error, EOFError):
            raise CorpusvecError(f"{location} is a fastText model that is damaged or truncated") from None


def _read_model(file: Location, stream: BufferedReader) -> VectorTable:
    """Parse the model after its magic number. Raise `EOFError` if the content is inconsistent."""
    version, dim, model, bucket_count, minn, maxn, entry_count, word_count, pruned = _HEADER.unpack(
        stream.read(_HEADER.size)
    )
    if version > _NEWEST_VERSION:
        raise CorpusvecError(f"{file} has fastText format version {version}, but the newest supported is 12")
    if dim < 1 or bucket_count < 0 or not 0 < word_count <= entry_count or maxn > _MAX_NGRAM_LENGTH:
        raise EOFError
    if (
        required_bytes := 4 * dim * (word_count + bucket_count) + _BYTES_PER_ENTRY * entry_count
    ) > get_memory_limit_bytes():
        raise CorpusvecError(
            f"{file} needs {required_bytes / 1e9:,.1f} GB, and this machine has {get_memory_limit_bytes() / 1e9:.1f} GB"
        )
    if 4 * dim * (word_count + bucket_count) > max(RATIO_EXEMPT_BYTES, MAX_RATIO * file.get_info().size):
        raise EOFError
    entries, remainder = _read_dictionary(stream, entry_count)
    remainder += stream.read(_MATRIX_HEADER.size)
    is_quantized, *shape = _MATRIX_HEADER.unpack_from(remainder)
    if is_quantized or pruned >= 0:
        raise CorpusvecError(f"{file} is a quantized fastText model: pass the original .bin file instead")
    if shape != [word_count + bucket_count, dim]:
        raise EOFError
    matrix = np.empty(shape, "<f4")
    content = matrix.data.cast("B")
    buffered = remainder[_MATRIX_HEADER.size :][: len(content)]
    content[: len(buffered)] = buffered
    if stream.readinto(content[len(buffered) :]) < len(content) - len(buffered):
        raise EOFError
    if not (-_MAX_VALUE < matrix.min() <= matrix.max() < _MAX_VALUE):
        raise CorpusvecError(f"{file} contains NaN, infinity or a number that is too large")

    # A classifier's labels follow its words.
    words = [word.decode(errors="backslashreplace") for word, _ in entries[:word_count]]
    counts = np.frombuffer(b"".join(count_bytes for _, count_bytes in entries[:word_count]), "<i8")
    if not bucket_count or maxn < 1 or (version, model) == (11, _SUPERVISED):  # Trained without n-grams.
        return VectorTable(words, matrix[:word_count].copy(), counts=counts)
    subwords = Subwords(matrix[word_count:], {"minn": minn, "maxn": maxn})
    for offset in range(0, word_count, _WORD_BATCH_SIZE):
        sums, ngram_counts = subwords.sum_subwords(words[offset : offset + _WORD_BATCH_SIZE])
        rows = matrix[offset : offset + len(sums)]
        rows += sums
        rows /= 1 + ngram_counts[:, None]
    return VectorTable(words, matrix[:word_count], counts=counts, subwords=subwords)


def _read_dictionary(stream: BufferedReader, entry_count: int) -> tuple[list[tuple[bytes, bytes]], bytes]:
    """Return the word and the packed count of each entry, and the bytes that were read past the dictionary."""
    entries: list[tuple[bytes, bytes]] = []
    remainder = b""
    while len(entries) < entry_count:
        block = remainder + stream.read(_BLOCK_BYTES)
        end = 0
        for entry in islice(_ENTRY.finditer(block), entry_count - len(entries)):
            if not entry[0]:
                break
            entries.append((entry[1], entry[2]))
            end = entry.end()
        if not end:
            raise EOFError
        remainder = block[end:]
    return entries, remainder
