"""Overwrites the identifiers in texts with spaces."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.text.identifiers.classifier import CUE_PATTERN, find_identifiers
from corpusvec.text.identifiers.scanner import scan_texts
from corpusvec.text.strings import from_bytes, to_bytes


class IdentifierRedactor:
    """Removes handles, e-mail addresses, chat ids, and phone, card and ID numbers from text in any language.

    Args:
        dictionary: The user's own words and phrases. These, and the identifiers within them, are kept.
    """

    def __init__(self, dictionary: Sequence[str] = ()) -> None:
        self._dictionary_keys = {_build_lookup_key(entry.encode()) for entry in dictionary}
        if dictionary:
            data, bounds = to_bytes(pa.array(dictionary))
            spans = _find_spans(data, bounds)
            self._dictionary_keys |= {_build_lookup_key(data[start:end].tobytes()) for start, end in spans}

    def redact_texts(self, texts: pa.Array) -> pa.Array:
        """Replace each byte of each identifier with a space.

        Args:
            texts: Strings.

        Returns:
            Strings of the same type and byte lengths.
        """
        data, bounds = to_bytes(texts)
        offsets = self._find_identifier_bytes(data, bounds)
        if not len(offsets):
            return texts
        redacted = data[bounds[0] : bounds[-1]].copy()
        redacted[offsets - bounds[0]] = ord(" ")
        return from_bytes(redacted, bounds - bounds[0]).cast(texts.type)

    def find_identifier_tokens(self, sentences: pa.ListArray) -> np.ndarray:
        """Find the identifiers in tokenized sentences, where a number may span several tokens.

        Args:
            sentences: Lists of tokens.

        Returns:
            For each token, whether it overlaps an identifier.
        """
        terminated = pc.binary_join_element_wise(sentences.flatten().cast(pa.string()), "", " ")
        data, token_bounds = to_bytes(terminated)
        token_offsets = sentences.offsets.to_numpy()
        offsets = self._find_identifier_bytes(data, token_bounds[token_offsets - token_offsets[0]])
        is_identifier = np.zeros(len(terminated), np.bool_)
        is_identifier[np.searchsorted(token_bounds, offsets, side="right") - 1] = True
        return is_identifier

    def _find_identifier_bytes(self, data: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """Return the offset in `data` of every byte that belongs to an identifier."""
        spans = _find_spans(data, bounds)
        if self._dictionary_keys and len(spans):
            keys = (_build_lookup_key(data[start:end].tobytes()) for start, end in spans)
            spans = spans[[key not in self._dictionary_keys for key in keys]]
        lengths = spans[:, 1] - spans[:, 0]
        return np.arange(lengths.sum()) + np.repeat(spans[:, 1] - np.cumsum(lengths), lengths)


def _build_lookup_key(identifier: bytes) -> str:
    return identifier.decode().casefold().removeprefix("rt @").lstrip("@")


def _find_spans(data: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Return rows of the (start, end) byte offsets of all identifiers. They may overlap."""
    names, windows = scan_texts(data, bounds)
    if not len(windows):
        return names
    texts = from_bytes(data, windows[:, :2].ravel()).take(np.arange(0, 2 * len(windows), 2))
    has_cue = np.asarray(pc.match_substring_regex(texts, CUE_PATTERN))
    is_selected = (windows[:, 2] > 0) | has_cue
    columns = texts.filter(is_selected).to_pylist(), windows[is_selected, 0].tolist(), has_cue[is_selected].tolist()
    spans = [span for window in zip(*columns, strict=True) for span in _find_byte_spans(*window)]
    return np.concatenate([names, np.array(spans, np.int64).reshape(-1, 2)])


def _find_byte_spans(text: str, offset: int, has_cue: bool) -> Iterator[tuple[int, int]]:
    """Convert the spans of `find_identifiers` to byte offsets, for a text that starts at byte `offset`."""
    previous_end = 0
    for start, end in find_identifiers(text, has_cue):
        byte_start = offset + len(text[previous_end:start].encode())
        offset = byte_start + len(text[start:end].encode())
        previous_end = end
        yield byte_start, offset
