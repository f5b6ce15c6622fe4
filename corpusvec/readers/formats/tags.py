"""A vectorized index of the tags in a block of XML, so that a dump's pages need no Python call each."""

import re

import numpy as np
import pyarrow as pa

ABSENT = -1
# An unclosed section ends with its page.
_CDATA = re.compile(rb"<!\[CDATA\[(.*?)(?:\]\]>|(?=</page>)|\Z)", re.DOTALL)


class TagIndex:
    """The tags, indexed in order. Each has its markup, from "<" to ">", and its text, up to the next tag."""

    def __init__(self, xml: bytes) -> None:
        self._build_index(xml)
        if len(self.find_by_prefix("<![CDATA[")):
            self._build_index(_CDATA.sub(lambda match: match[1].replace(b"&", b"&amp;").replace(b"<", b"&lt;"), xml))

    def _build_index(self, xml: bytes) -> None:
        data = self._data = np.frombuffer(xml, np.uint8)
        self._starts = np.r_[np.flatnonzero(data == ord("<")), len(xml)]
        self._initials = data.take(self._starts[:-1] + 1, mode="clip")
        ends = np.r_[np.flatnonzero(data == ord(">")), len(xml)]
        offsets = np.repeat(self._starts, 2)[:-1].astype(np.int32)
        offsets[1::2] = np.minimum(ends[np.searchsorted(ends, self._starts[:-1])] + 1, self._starts[1:])
        # A view in which tags and texts alternate.
        self._slices = pa.Array.from_buffers(pa.binary(), 2 * len(self), [None, *map(pa.py_buffer, (offsets, xml))])

    def __len__(self) -> int:
        return len(self._starts) - 1

    def find_by_prefix(self, prefix: str) -> np.ndarray:
        """Return the indices of the tags whose markup starts with `prefix`."""
        tags = np.flatnonzero(self._initials == ord(prefix[1]))
        for offset, byte in enumerate(prefix[2:].encode(), 2):
            tags = tags[self._data.take(self._starts[tags] + offset, mode="clip") == byte]
        return tags

    def find_first(self, prefix: str, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Return the first tag that starts with `prefix` in each range from `starts` to `ends`, or `ABSENT`."""
        tags = np.r_[self.find_by_prefix(prefix), len(self)]
        next_tags = tags[np.searchsorted(tags, starts)]
        return np.where(next_tags < ends, next_tags, ABSENT)

    def get_markup(self, tags: np.ndarray) -> pa.Array:
        """Return the markup of each of `tags`, or null for `ABSENT`."""
        return self._slices.take(pa.array(2 * tags, mask=tags == ABSENT))

    def get_text(self, tags: np.ndarray) -> pa.Array:
        """Return the escaped text after each of `tags`, or null for `ABSENT`."""
        return self._slices.take(pa.array(2 * tags + 1, mask=tags == ABSENT))
