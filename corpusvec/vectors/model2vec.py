"""Reads static embedding models saved by model2vec or by sentence-transformers' `StaticEmbedding`."""

import json
import re
from collections.abc import Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from corpusvec.errors import CorpusvecError
from corpusvec.text.rules import TextRules
from corpusvec.text.scripts import UNSPACED
from corpusvec.vectors.subword_model import SubwordModel, split_long_text
from corpusvec.vectors.table import VectorTable
from sparkutils.storage.location import Location

if TYPE_CHECKING:
    from tokenizers import Tokenizer

CONFIG_FILE = "config.json"
TOKENIZER_FILE = "tokenizer.json"
TENSORS_FILE = "model.safetensors"
WORD_START = "▁"

_BATCH_LENGTH = 1 << 20  # In characters. The tokenizer needs over 100 bytes for each.
_MARKER_SAMPLE_SIZE = 5000
_SPECIAL_TOKEN = re.compile(r"\[(PAD|UNK|CLS|SEP|MASK|unused\d+)\]|<(pad|unk|/?s|mask|0x..)>")
_UNSPACED = re.compile(f"[{UNSPACED}]")


class Subwords(SubwordModel):
    """A model that embeds a text as the mean of its token vectors. `settings` is the content of `tokenizer.json`."""

    format = "model2vec"
    embeds_texts = True

    @cached_property
    def tokenizer(self) -> "Tokenizer":
        """The model's tokenizer, with padding and truncation disabled."""
        from tokenizers import Tokenizer

        return Tokenizer.from_str(json.dumps(self.settings | {"padding": None, "truncation": None}))

    def split(self, strings: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        pieces = list(map(split_long_text, strings))
        all_pieces = list(chain.from_iterable(pieces))
        batch_starts = np.flatnonzero(np.diff(np.cumsum(list(map(len, all_pieces))) // _BATCH_LENGTH)) + 1
        ids = [
            encoding.ids
            for start, end in pairwise([0, *batch_starts.tolist(), len(all_pieces)])
            for encoding in self.tokenizer.encode_batch_fast(all_pieces[start:end], add_special_tokens=False)
        ]
        string_indices = np.repeat(np.arange(len(strings)), list(map(len, pieces))).repeat(list(map(len, ids)))
        rows = np.fromiter(chain.from_iterable(ids), np.int64, len(string_indices))
        model = self.settings["model"]
        is_known = rows != model.get("unk_id", self.tokenizer.token_to_id(model.get("unk_token") or ""))
        return string_indices[is_known], rows[is_known]

    def tokenize(self, text: str) -> list[str]:
        tokens = self.tokenizer.encode(text, add_special_tokens=False).tokens
        return [token.removeprefix(WORD_START) for token in tokens if token != WORD_START]


def try_read_model(location: Location) -> VectorTable | None:
    """Read a static embedding model.

    The vocabulary consists of the tokens that can start a word. The other tokens are used for texts and OOV words.

    Args:
        location: Any file or directory.

    Returns:
        The vectors, or None if `location` is not such a model.

    Raises:
        CorpusvecError: The model's files are invalid.
    """
    candidates = (location, location / "0_StaticEmbedding")
    directory = next((candidate for candidate in candidates if (candidate / TENSORS_FILE).exists()), None)
    if directory is None:
        return None
    try:
        subwords = Subwords(_read_token_vectors(directory), json.loads((directory / TOKENIZER_FILE).read()))
        vocabulary = subwords.tokenizer.get_vocab()
        tokens = sorted(vocabulary, key=vocabulary.__getitem__)
        if len(tokens) != len(subwords.matrix):
            raise ValueError(f"it has {len(tokens):,} tokens but {len(subwords.matrix):,} vectors")
        config = json.loads((directory / CONFIG_FILE).read()) if (directory / CONFIG_FILE).exists() else {}
        metadata = config.get("corpusvec", {})
        rows = _find_word_rows(tokens[: metadata.get("words")], subwords)
        rules = TextRules.from_stored(metadata["rules"]) if metadata else None
    except Exception as error:  # `tokenizers` raises plain `Exception`.
        raise CorpusvecError(f"{location} cannot be read as a model2vec model: {error}") from None
    return VectorTable(rows, subwords.matrix[list(rows.values())], rules=rules, markup="plain", subwords=subwords)


def _read_token_vectors(directory: Location) -> np.ndarray:
    """Read the token vectors. In a quantized vocabulary, `mapping` gives each token's row and `weights` its scale."""
    from safetensors.numpy import load

    tensors: dict[str, Any] = load((directory / TENSORS_FILE).read())
    matrix = tensors.get("embeddings", tensors.get("embedding.weight"))
    if matrix is None:
        raise ValueError("it contains no static embeddings")
    matrix = matrix[tensors.get("mapping", slice(None))].astype(np.float32, copy=False)
    if "weights" in tensors:
        matrix = matrix * tensors["weights"].astype(np.float32)[:, None]
    if not np.isfinite(np.vecdot(matrix, matrix)).all():
        raise ValueError("it contains NaN or a number that is too large")
    return matrix


def _find_word_rows(tokens: list[str], subwords: Subwords) -> dict[str, int]:
    """Map each word to its token's row. Tokenizers mark either word-initial tokens or continuation tokens."""
    sample = tokens[:_MARKER_SAMPLE_SIZE]
    start_marker = next((mark for mark in (WORD_START, "Ġ") if sum(token[:1] == mark for token in sample) > 1), "")
    continuation_marker = subwords.settings["model"].get("continuing_subword_prefix") or "##"
    rows: dict[str, int] = {}
    for row, token in enumerate(tokens):
        if (token.startswith(start_marker) or _UNSPACED.match(token)) and not token.startswith(continuation_marker):
            # Byte-level tokens encode each byte as a printable character.
            word = subwords.tokenizer.decode([row]) if start_marker == "Ġ" else token.replace(WORD_START, " ")
            if word.strip() and not _SPECIAL_TOKEN.fullmatch(word):
                rows.setdefault(word.strip().replace(" ", "_"), row)
    return rows
