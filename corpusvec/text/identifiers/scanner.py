"""One pass over UTF-8 bytes that finds `@` names, and the windows of text that may contain other identifiers."""

from functools import cache
from typing import Any

import numpy as np
import regex

from corpusvec.native.kernels import inline_kernel, kernel
from corpusvec.text.identifiers.classifier import DIGITS, MIN_CODE_DIGITS, NUMBER_SEPARATORS
from corpusvec.text.patterns import URL_CHARACTERS
from corpusvec.text.scripts import HAN, UNSPACED

_DIGIT, _LETTER, _HAN, _UNSPACED, _SEPARATOR, _JOINER, _AT_SIGN, _MARKER, _URL = (1 << bit for bit in range(9))
_CHARACTER_CLASSES = {
    _DIGIT: f"[{DIGITS}]",
    _LETTER: rf"[[\w＿]--[{UNSPACED}]]",
    _HAN: f"[{HAN}]",
    _UNSPACED: rf"[\w&&[{UNSPACED}]]",
    _SEPARATOR: f"[{NUMBER_SEPARATORS}]",
    _JOINER: r"[.+%\-·．－@＠]",
    _AT_SIGN: "[@＠]",
    _MARKER: "[:：_＿#/]",
    _URL: URL_CHARACTERS,
}
_CODE_POINT_COUNT = 0x20000
_IS_SCANNED = np.array([byte >= 0xC0 or chr(byte) in "0123456789@:_#/)]" for byte in range(256)])
_SPACE, _DOT, _SLASH, _COLON, _ZERO = b" ./:0"
_LOWER_A, _LOWER_R, _LOWER_T, _LOWER_Z = b"artz"
_CASE_BIT = 0x20
_FIRST_CJK_LEAD_BYTE = 0xE3

_int: Any = np.int64  # A cast inside kernels, typed so that mypy accepts its result as an int.

_WINDOW_MARGIN_BYTES = 32
_MAX_SEPARATOR_LENGTH = 12  # The asterisks of a masked card number.
_MAX_UNSPACED_NAME_BYTES = 90


def scan_texts(data: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the handles and e-mail addresses in texts, and the windows that need classification.

    Args:
        data: UTF-8 bytes.
        bounds: The offset of each text in `data`, and the end of the last one.

    Returns:
        Rows of (start, end) for the `@` names, and sorted, disjoint rows of (start, end, has_long_number) for the
        windows.
    """
    byte_count = bounds[-1] - bounds[0]
    # Pages that are never written are never allocated.
    names = np.empty((byte_count // 2 + 1, 2), np.int64)
    windows = np.empty((byte_count // _WINDOW_MARGIN_BYTES + len(bounds), 3), np.int64)
    name_count, window_count = _scan(data, bounds, _build_class_table(), names, windows)
    return names[:name_count], windows[:window_count]


@cache
def _build_class_table() -> np.ndarray:
    """Build the table of the class bits of each code point."""
    characters = np.arange(_CODE_POINT_COUNT, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    table = np.zeros(_CODE_POINT_COUNT, np.uint16)
    for bit, pattern in _CHARACTER_CLASSES.items():
        for run in regex.finditer(f"{pattern}+", characters, regex.VERSION1):
            table[run.start() : run.end()] |= bit
    return table


@inline_kernel
def _classify(data: np.ndarray, offset: int, end: int, classes: np.ndarray) -> tuple[int, int]:
    """Return the class bits of the character at `offset`, and the offset of the next character."""
    lead = _int(data[np.uint64(offset)])
    if lead < 0x80:
        return _int(classes[np.uint64(lead)]), offset + 1
    length = min(2 + (lead >= 0xE0) + (lead >= 0xF0), end - offset)
    code_point = lead & (0x7F >> length)
    for index in range(1, length):
        code_point = code_point << 6 | data[np.uint64(offset + index)] & 0x3F
    bits = _int(classes[np.uint64(code_point)]) if code_point < _CODE_POINT_COUNT else _HAN | _UNSPACED
    return bits, offset + length


@inline_kernel
def _is_ascii_letter(data: np.ndarray, offset: int, start: int, end: int) -> bool:
    return start <= offset < end and _LOWER_A <= data[offset] | _CASE_BIT <= _LOWER_Z


@inline_kernel
def _follows_pair(data: np.ndarray, offset: int, start: int, first: int, second: int) -> bool:
    """Return whether the word before `offset` consists of the letters `first` and `second`, in either case."""
    if offset - 2 < start or _is_ascii_letter(data, offset - 3, start, offset):
        return False
    return data[offset - 2] | _CASE_BIT == first and data[offset - 1] | _CASE_BIT == second


@inline_kernel
def _scan_number(data: np.ndarray, offset: int, end: int, classes: np.ndarray) -> tuple[int, int]:
    """Return the end of the digit groups that start at `offset`, and their digit count without a leading year."""
    digit_count = 0
    if offset + 4 < end and not (data[offset + 4] < 0x80 and classes[data[offset + 4]] & _LETTER):
        century = 10 * (_int(data[offset]) - _ZERO) + data[offset + 1] - _ZERO
        if (
            15 <= century <= 20
            and classes[data[offset + 1]] & classes[data[offset + 2]] & classes[data[offset + 3]] & _DIGIT
        ):
            digit_count = -4
    number_end = offset
    separator_length = 0
    while offset < end:
        bits, offset = _classify(data, offset, end, classes)
        if bits & _DIGIT:
            digit_count += 1
            number_end = offset
            separator_length = 0
        elif bits & _SEPARATOR and separator_length < _MAX_SEPARATOR_LENGTH:
            separator_length += 1
        elif separator_length or not bits & _LETTER:
            break
    return number_end, digit_count


@inline_kernel
def _find_name_end(data: np.ndarray, start: int, end: int, classes: np.ndarray) -> int:
    """Return the end of the name or host that starts at `start`, after an `@`. Joiners count only inside it."""
    offset = name_end = start
    allowed = _LETTER | _UNSPACED
    while offset < end:
        bits, following = _classify(data, offset, end, classes)
        if bits & allowed and (bits & _LETTER or following - start <= _MAX_UNSPACED_NAME_BYTES):
            # Kana, Thai or Hangul after a Latin name continue the sentence, and so does Han after a host.
            if offset == start and bits & _LETTER:
                allowed = _LETTER | _HAN
            name_end = following
        elif bits & _JOINER and offset == name_end > start:
            if data[offset] == _DOT:
                allowed = _LETTER
        else:
            break
        offset = following
    return name_end


@inline_kernel
def _find_local_part_start(data: np.ndarray, offset: int, floor: int, classes: np.ndarray) -> int:
    """Return the start of the word that ends at the `@` at `offset`."""
    start = offset
    while offset > floor:
        previous = offset - 1
        while previous > floor and data[previous] & 0xC0 == 0x80:
            previous -= 1
        bits = _classify(data, previous, offset, classes)[0]
        if bits & _LETTER:
            start = previous
        elif not bits & _JOINER or offset != start or bits & _AT_SIGN:
            break
        offset = previous
    return start


@inline_kernel
def _add_window(
    data: np.ndarray, start: int, end: int, text_start: int, text_end: int, windows: np.ndarray, count: int
) -> int:
    """Add `start:end` with its margins, merged with the last window if they overlap, and return the window count.

    A window cuts neither a character nor a run of printable ASCII.
    """
    floor = max(text_start, windows[count - 1, 1]) if count else text_start
    start = max(start - _WINDOW_MARGIN_BYTES, floor)
    while start > floor and (_SPACE < data[start - 1] < 0x80 or data[start] & 0xC0 == 0x80):
        start -= 1
    end = max(min(end + _WINDOW_MARGIN_BYTES, text_end), floor)
    while end < text_end and _SPACE < data[end] < 0xC0:
        end += 1
    if start > floor or floor == text_start:
        windows[count, 0] = start
        windows[count, 2] = 0
        count += 1
    windows[count - 1, 1] = end
    return count


@kernel
def _scan(
    data: np.ndarray, bounds: np.ndarray, classes: np.ndarray, names: np.ndarray, windows: np.ndarray
) -> tuple[int, int]:
    """Fill `names` and `windows` as `scan_texts` describes them, and return their row counts."""
    name_count = window_count = 0
    for text_index in range(len(bounds) - 1):
        start = bounds[text_index]
        end = bounds[text_index + 1]
        offset = start
        while True:
            while offset < end and not _IS_SCANNED[data[np.uint64(offset)]]:
                offset += 1
            if offset == end:
                break
            byte = data[np.uint64(offset)]
            bits, following = _classify(data, offset, end, classes)
            has_long_number = is_candidate = False
            if bits & _DIGIT:
                following, digit_count = _scan_number(data, offset, end, classes)
                has_long_number = digit_count >= MIN_CODE_DIGITS
                is_candidate = has_long_number or _is_ascii_letter(data, offset - 1, start, end)
            elif bits & _AT_SIGN:
                name_end = _find_name_end(data, following, end, classes)
                # Shorter ones are words and quantities: `amig@s`, `@5pm`.
                min_length = 5 if name_end > following and classes[data[following]] & _DIGIT else 2
                name_start = _find_local_part_start(data, offset, start, classes)
                if name_end - following >= min_length or (name_start < offset and name_end - following > 2):
                    if name_start > start and data[name_start - 1] == _SPACE:
                        name_start -= 3 * _follows_pair(data, name_start - 1, start, _LOWER_R, _LOWER_T)
                    names[name_count, 0], names[name_count, 1] = name_start, name_end
                    name_count += 1
                    following = name_end
                else:
                    is_candidate = True
            elif byte == _COLON and offset + 2 < end and data[offset + 1] == data[offset + 2] == _SLASH:
                # The tokenizer drops a URL whole.
                is_web_url = data[max(offset - 2, start)] == _LOWER_T or data[max(offset - 3, start)] == _LOWER_T
                while is_web_url and following < end and classes[data[following]] & _URL:
                    following += 1
            elif bits & _MARKER:
                is_candidate = True
            elif byte >= _FIRST_CJK_LEAD_BYTE:
                is_candidate = (
                    _is_ascii_letter(data, offset - 1, start, end)
                    or _is_ascii_letter(data, following, start, end)
                    or _is_ascii_letter(data, following + 1, start, end)
                )
            elif byte < 0x80:  # A closing bracket.
                is_candidate = _follows_pair(data, offset, start, _LOWER_A, _LOWER_T)
            if is_candidate:
                window_count = _add_window(data, offset, following, start, end, windows, window_count)
                windows[window_count - 1, 2] |= has_long_number
            offset = following
    return name_count, window_count
