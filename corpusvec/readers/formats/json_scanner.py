"""Decodes JSON of any size a value at a time.

The standard library parses each value. A streaming parser such as ijson gives up on the whole file at one invalid byte,
NaN, control character or lone surrogate, all of which crawlers write.
"""

import codecs
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from corpusvec.readers.formats.fields import SAMPLE_SIZE
from corpusvec.readers.formats.jsonl import DECODER

_SEPARATORS = re.compile(r"(?:[\s,:\ufeff]|```)*+")
_BEFORE_OBJECT = re.compile(r",\s*+(?=\{)")
_MAX_LITERAL_LENGTH = 16
_MIN_CHUNK_SIZE = 2**18


class JsonScanner:
    """A cursor in a stream of JSON, with only the current value in memory.

    Its methods raise `EOFError` if the stream ends inside a value, and `json.JSONDecodeError` if it is not JSON.
    """

    def __init__(self, chunks: Iterable[bytes], offset: int, check_size: Callable[[int], None]) -> None:
        """Start at the character `offset` of `chunks`. `check_size` is called with the size of a growing value."""
        self._chunks = codecs.iterdecode(chunks, "utf-8", "surrogateescape")
        self._text = ""
        self._offset = offset
        self._check_size = check_size

    def _extend_buffer(self) -> bool:
        """Read more text, and return whether there was any. Doubling keeps the retries on one long value linear."""
        remainder = self._text[self._offset :]
        self._check_size(len(remainder))
        chunks = list(islice(self._chunks, 1 + len(remainder) // _MIN_CHUNK_SIZE))
        self._offset = max(0, self._offset - len(self._text))
        self._text = "".join([remainder, *chunks])
        return bool(chunks)

    def peek_character(self) -> str:
        """Skip separators, and return the first character of the next token, or "" at the end of the stream."""
        while True:
            if self._offset < len(self._text):
                self._offset = _SEPARATORS.match(self._text, self._offset).end()  # type: ignore[union-attr]
                if self._offset < len(self._text):
                    return self._text[self._offset]
            if not self._extend_buffer():
                return ""

    def decode_value(self) -> Any:
        """Decode the value at the cursor, which `peek_character` has positioned."""
        while True:
            try:
                value, end = DECODER.raw_decode(self._text, self._offset)
            except json.JSONDecodeError as error:
                if error.pos < len(self._text) - _MAX_LITERAL_LENGTH and not error.msg.startswith("Unterminated"):
                    raise
                if not self._extend_buffer():
                    raise EOFError from None
                continue
            # A number near the end of the buffer may continue in the next chunk.
            length = end - self._offset
            if type(value) not in (int, float) or end < len(self._text) - 2 or not self._extend_buffer():
                self._offset += length
                return value

    def iterate_container(self) -> Iterator[str]:
        """Enter the array or object at the cursor, and stop at each of its values, which the caller must consume.

        Yields:
            The value's key, or "" in an array.
        """
        is_object = self._text[self._offset] == "{"
        closing = "}" if is_object else "]"
        self._offset += 1
        while (character := self.peek_character()) != closing:
            key = ""
            if is_object and character:
                if character != '"':
                    raise json.JSONDecodeError("Expecting property name enclosed in double quotes", "", 0)
                key = self.decode_value()
                character = self.peek_character()
            if not character:
                raise EOFError
            yield key
        self._offset += 1

    def decode_items(self) -> Iterator[Any]:
        """Decode the items of the array at the cursor."""
        for _ in self.iterate_container():
            yield self.decode_value()
            # Objects that are complete in the buffer need none of the checks for its end.
            with suppress(json.JSONDecodeError):
                while separator := _BEFORE_OBJECT.match(self._text, self._offset):
                    value, self._offset = DECODER.raw_decode(self._text, separator.end())
                    yield value

    def sample_values(self) -> list[Any]:
        """Decode the first top-level values, up to the end of the stream or an error. The last may be incomplete."""
        values: list[Any] = []
        with suppress(EOFError, ValueError):
            while len(values) < SAMPLE_SIZE and self.peek_character():
                self._sample_value(lambda key, value: values.append(value), "")
        return values

    def _sample_value(self, store: Callable[[str, Any], None], key: str) -> None:
        """Store the value at the cursor. A container that does not decode is stored first and filled afterwards."""
        try:
            store(key, self.decode_value())
            return
        except (EOFError, ValueError):
            character = self.peek_character()
            if character not in ("[", "{"):
                raise
        items: list[Any] = []
        members: dict[str, Any] = {}
        store(key, items if character == "[" else members)
        store_member = (lambda key, value: items.append(value)) if character == "[" else members.__setitem__
        # The container is incomplete or invalid, so nothing after it can be sampled.
        for member_key in islice(self.iterate_container(), SAMPLE_SIZE):
            self._sample_value(store_member, member_key)
        raise EOFError
