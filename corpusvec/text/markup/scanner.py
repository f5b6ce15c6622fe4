"""A single-pass scanner that resolves nested wikitext: templates, links, tables, tags and language variants.

Bytes are copied to the output as they are read. An opening delimiter pushes a frame that records the output size. The
closing delimiter pops the frame and replaces the output from there on with the visible text. Unclosed markup therefore
stays in the output, and the scanner never backtracks.

The kernels share these parameters: `page` is the zero-padded input, `out` the output buffer with `size` bytes written,
and `name_table` and `formats` come from `build_scanner_tables`. `delimiters` are the offsets in `out` of a template's
pipes, followed by its end.
"""

from typing import Any

import numpy as np

from corpusvec.native.kernels import kernel

# Name kinds. The kind seeds a name's hash, so that one sorted table contains all kinds.
TAG, TEMPLATE, TEMPLATE_PREFIX, NAMESPACE, FILE_TYPE, ARGUMENT, VARIANT = range(1, 8)
# How a name is handled.
UNKNOWN, HIDDEN, FOREIGN, BLOCK, INLINE, SUPERSCRIPT, LITERAL, FORMAT, MEASURE, NUMBERED = range(10)
# Opcodes in a template's format string. All except END are followed by an argument number.
END, SHOW, SHOW_FALLBACK, REQUIRE = range(4)

MAX_POSITIONAL_ARGUMENTS = 8
"""The maximum number of positional arguments. Named arguments are numbered after them."""
MAX_ARGUMENTS = 64
MAX_EXPANSION_FACTOR = 4
"""The maximum ratio of a template's output length to its source length."""

MAX_DEPTH = 100
"""Markup that contains deeper nesting is dropped, which bounds the number of times a byte is moved."""
_MAX_NAME_BYTES = 80
# Wraps a constant argument, for which numba would otherwise compile the called kernel once more.
_int: Any = np.int64

_FRAME_KIND_COUNT = 5
_BRACES, _LINK, _TABLE, _VARIANTS, _EXTERNAL = range(_FRAME_KIND_COUNT)
# The columns of a frame: its kind, and the scanner's state when it was opened.
_FRAME_WIDTH = 5
_KIND, _OUTPUT_SIZE, _PIPE_COUNT, _DROPPED_SIZE, _PEAK_DEPTH = range(_FRAME_WIDTH)
# Returned in place of an output size if a template produces no text.
_UNLISTED_TEMPLATE = -1
_HIDDEN_TEMPLATE = -2
_MAX_INDENT_BYTES = 20
_MAX_EXTENSION_BYTES = 6
_NEWLINE, _SPACE, _EXCLAMATION, _APOSTROPHE, _DASH, _DOT, _SLASH, _COLON, _SEMICOLON = b"\n !'-./:;"
_COMMA = ord(",")
_LESS, _EQUALS, _GREATER, _BRACKET, _BRACKET_END, _BRACE, _PIPE, _BRACE_END, _CARET = b"<=>[]{|}^"


def _build_byte_mask(characters: bytes) -> np.ndarray:
    return np.isin(np.arange(256), list(characters))


_SPECIAL = _build_byte_mask(b"\n'<[]{|}")
_LINE_MARKUP = _build_byte_mask(b"=*#:;|!{")
_DIGIT = _build_byte_mask(b"0123456789")
_LOWERCASE = _build_byte_mask(bytes(range(ord("a"), ord("z") + 1)))
_ALPHANUMERIC = np.array([bytes([byte]).isalnum() for byte in range(256)])
_NUMBER_START = _DIGIT | _build_byte_mask(b"-+.\xe2")
_HIDING_FLAG = _build_byte_mask(b"HTDN-")
_LETTER = _ALPHANUMERIC & ~_DIGIT | (np.arange(256) >= 0xC3) & (np.arange(256) != 0xE2)
"""ASCII letters and the UTF-8 lead bytes of other letters."""
_NOT_IN_PROSE = _build_byte_mask(b"\n=/:_#{}[]<>\\\xca\xcb")  # The last two are the lead bytes of phonetic symbols.
_MAX_INLINE_ARGUMENTS = 3
_MAX_INLINE_BYTES = 160
_CASE_FOLDING = np.frombuffer(bytes(range(256)).lower().replace(b"_", b" "), np.uint8)
_PADDING_BYTES = 8


@kernel
def hash_name(text: np.ndarray, start: int, end: int, kind: int) -> int:
    """Hash `text[start:end]` as a name of `kind` to 64 bits, ignoring ASCII case and surrounding whitespace."""
    while start < end and text[start] <= _SPACE:
        start += 1
    while start < end and text[end - 1] <= _SPACE:
        end -= 1
    key = np.uint64(kind << 8)
    for position in range(start, min(end, start + _MAX_NAME_BYTES)):
        key = (key * np.uint64(0x9E3779B97F4A7C15) ^ np.uint64(_CASE_FOLDING[text[position]])) + (key >> np.uint64(31))
    return _int(key)


@kernel
def _lookup_name(name_table: np.ndarray, key: int) -> tuple[int, int]:
    """Binary-search the rows (key, action, value) for `key`, and return its action and value, or `(UNKNOWN, 0)`."""
    low, high = 0, len(name_table) - 1
    while low < high:
        middle = (low + high) >> 1
        if name_table[middle, 0] < key:
            low = middle + 1
        else:
            high = middle
    return (name_table[low, 1], name_table[low, 2]) if name_table[low, 0] == key else (UNKNOWN, 0)


@kernel
def _find_byte(text: np.ndarray, start: int, end: int, byte: int) -> int:
    """Return the offset of the first `byte` in `text[start:end]`, or `end`."""
    while start < end and text[np.uint64(start)] != byte:
        start += 1
    return start


@kernel
def _copy_bytes(source: np.ndarray, start: int, end: int, out: np.ndarray, size: int) -> int:
    """Copy `source[start:end]` to `out` at `size`, and return the new size."""
    for position in range(start, end):
        out[np.uint64(size + position - start)] = source[np.uint64(position)]
    return size + max(end - start, 0)


@kernel
def _find_name_end(page: np.ndarray, position: int) -> int:
    while _ALPHANUMERIC[page[position]]:
        position += 1
    return position


@kernel
def _process_tag(
    page: np.ndarray, offset: int, end: int, out: np.ndarray, size: int, name_table: np.ndarray
) -> tuple[int, int]:
    """Process the markup that starts with `<` at `offset`, and return the new input offset and output size."""
    is_end_tag = page[offset + 1] == _SLASH
    name_end = _find_name_end(page, offset + 1 + is_end_tag)
    key = hash_name(page, offset + 1 + is_end_tag, name_end, _int(TAG))
    action = _lookup_name(name_table, key)[0]
    tag_end = name_end
    while action != UNKNOWN and tag_end < end and page[tag_end] != _GREATER and page[tag_end] != _LESS:
        tag_end += 1
    # In `a <b and c> d`, the words after the name are not attributes.
    is_prose = (
        action == INLINE and tag_end - name_end > 2 and _find_byte(page, name_end, tag_end, _int(_EQUALS)) == tag_end
    )
    if action == UNKNOWN or page[tag_end] != _GREATER or is_prose:
        out[size] = _LESS
        return offset + 1, size + 1
    if action == BLOCK or (
        action == SUPERSCRIPT and not is_end_tag and _DIGIT[page[offset - 1]] and _DIGIT[page[tag_end + 1]]
    ):
        out[size] = _NEWLINE if action == BLOCK else _CARET
        return tag_end + 1, size + 1
    if action in (HIDDEN, LITERAL) and not is_end_tag and page[tag_end - 1] != _SLASH:
        # Search for the next tag of this name. If it is a start tag, the current element is unclosed.
        next_tag = _find_byte(page, tag_end, end, _int(_LESS))
        while next_tag < end:
            is_next_end_tag = page[next_tag + 1] == _SLASH
            next_name_end = _find_name_end(page, next_tag + 1 + is_next_end_tag)
            if hash_name(page, next_tag + 1 + is_next_end_tag, next_name_end, _int(TAG)) == key:
                if not is_next_end_tag:
                    break
                return next_tag, _copy_bytes(page, tag_end + 1, next_tag, out, size) if action == LITERAL else size
            next_tag = _find_byte(page, next_name_end, end, _int(_LESS))
    return tag_end + 1, size


@kernel
def _find_comment_end(page: np.ndarray, offset: int, end: int) -> int:
    """Return the offset after the comment at `offset`. As in MediaWiki, an unclosed one extends to the page end."""
    offset = _find_byte(page, offset + 4, end, _int(_GREATER))
    while offset < end and (page[offset - 1] != _DASH or page[offset - 2] != _DASH):
        offset = _find_byte(page, offset + 1, end, _int(_GREATER))
    return offset + 1


@kernel
def _parse_arguments(out: np.ndarray, name_end: int, delimiters: np.ndarray, name_table: np.ndarray) -> np.ndarray:
    """Return the (start, end) of each argument's value by argument number. In `{{formatnum:1}}` a colon precedes it."""
    spans = np.zeros((MAX_ARGUMENTS, 2), np.int64)
    positional_count = 0
    for index in range(0 if name_end < delimiters[0] else 1, len(delimiters)):
        value_start, value_end = (delimiters[index - 1] if index else name_end) + 1, delimiters[index]
        equals = _find_byte(out, value_start, value_end, _int(_EQUALS))
        if equals < value_end:
            number = _lookup_name(name_table, hash_name(out, value_start, equals, _int(ARGUMENT)))[1]
            value_start = equals + 1
        else:
            positional_count += 1
            number = positional_count if positional_count <= MAX_POSITIONAL_ARGUMENTS else 0
        while value_start < value_end and out[value_start] <= _SPACE:
            value_start += 1
        while value_start < value_end and out[value_end - 1] <= _SPACE:
            value_end -= 1
        spans[number, 0], spans[number, 1] = value_start, value_end
    return spans


@kernel
def _append_format(formats: np.ndarray, offset: int, spans: np.ndarray, out: np.ndarray, size: int) -> int:
    """Append the format at `formats[offset]`, omitting words whose arguments are all missing. Return the new size."""
    start = word_start = size
    has_placeholder = has_value = is_shown = False
    while True:
        code = formats[offset]
        offset += 1
        if code in (END, _SPACE):
            size = word_start if has_placeholder and not has_value else size
            if code == END:
                return size
            word_start = size
            has_placeholder = False
            has_value = False
            if size == start and formats[offset - 2] != END:
                continue  # All words before this space were omitted.
        if code > REQUIRE:
            out[size] = code
            size += 1
            continue
        value_start, value_end = spans[formats[offset], 0], spans[formats[offset], 1]
        offset = offset + 1
        has_placeholder = True
        has_value = has_value or value_start < value_end
        if code == SHOW or (code == SHOW_FALLBACK and not is_shown):
            size = _copy_bytes(out, value_start, value_end, out, size)
            is_shown = value_start < value_end


@kernel
def _append_measurement(spans: np.ndarray, out: np.ndarray, size: int) -> int:
    """Append (number, word) pairs, as in `6|ft|2|in` or `10|to|20|km`. A trailing unpaired number is a precision."""
    for number in range(1, MAX_POSITIONAL_ARGUMENTS, 2):
        value_start, value_end, word_start, word_end = (
            spans[number, 0],
            spans[number, 1],
            spans[number + 1, 0],
            spans[number + 1, 1],
        )
        if value_start == value_end or not _NUMBER_START[out[value_start]] or (number > 1 and word_start == word_end):
            break
        out[size] = _SPACE
        size = _copy_bytes(out, value_start, value_end, out, size + (number > 1))
        out[size] = _SPACE
        size = _copy_bytes(out, word_start, word_end, out, size + (word_start < word_end))
    return size


@kernel
def _expand_template(
    out: np.ndarray, start: int, delimiters: np.ndarray, name_table: np.ndarray, formats: np.ndarray
) -> tuple[int, int]:
    """Replace the template at `out[start]` with its visible text.

    Returns the new output size (or `_UNLISTED_TEMPLATE` or `_HIDDEN_TEMPLATE`) and the end offset of the name.
    """
    name_end = _find_byte(out, start + 2, delimiters[0], _int(_COLON))
    action, value = _lookup_name(
        name_table, hash_name(out, start + 2, name_end + (name_end < delimiters[0]), _int(TEMPLATE))
    )
    dash = _find_byte(out, start + 2, name_end, _int(_DASH))
    if action == UNKNOWN and dash < name_end:
        action, value = _lookup_name(name_table, hash_name(out, start + 2, dash, _int(TEMPLATE_PREFIX)))
    if action in (UNKNOWN, HIDDEN):
        return _UNLISTED_TEMPLATE if action == UNKNOWN else _HIDDEN_TEMPLATE, name_end
    # The result is built after the template's source, because it may use the arguments in any order.
    spans = _parse_arguments(out, name_end, delimiters, name_table)
    end = delimiters[-1]
    size = (
        _append_measurement(spans, out, end) if action == MEASURE else _append_format(formats, value, spans, out, end)
    )
    return _copy_bytes(out, end, size, out, start), name_end


@kernel
def _has_file_extension(out: np.ndarray, start: int, end: int, name_table: np.ndarray) -> bool:
    dot = _find_byte(out, max(start, end - _MAX_EXTENSION_BYTES), end, _int(_DOT))
    return dot < end and _lookup_name(name_table, hash_name(out, dot + 1, end, _int(FILE_TYPE)))[0] != UNKNOWN


@kernel
def _is_unspaced_letter(text: np.ndarray, offset: int) -> bool:
    """Return whether a Thai, Lao, kana or Han letter starts at `text[offset]`."""
    if text[offset] == 0xE0:
        return bool(text[offset + 1] >= 0xB8)
    return bool(0xE4 <= text[offset] <= 0xE9 or (text[offset] == 0xE3 and text[offset + 1] > 0x80))


@kernel
def _is_inside_sentence(out: np.ndarray, page_start: int, start: int, page: np.ndarray, next_offset: int) -> bool:
    """Return whether the template at `out[start]`, followed by `page[next_offset]`, is positioned like a word.

    Footnotes attach to the preceding word or period, and boxes and external links start a line or a list item.
    """
    is_spaced = start > page_start and out[start - 1] == _SPACE
    previous = start - 1 - is_spaced
    while previous > page_start and out[previous] & 0xC0 == 0x80:
        previous -= 1
    if previous < page_start or out[previous] == _NEWLINE or (is_spaced and out[previous] == _DOT):
        continues = page[next_offset] == _SPACE and (_LOWERCASE[page[next_offset + 1]] or page[next_offset + 1] >= 0xC3)
        return bool(continues or _is_unspaced_letter(page, next_offset))
    if is_spaced:
        return bool(_LETTER[out[previous]] or _DIGIT[out[previous]] or out[previous] == _COMMA)
    return _is_unspaced_letter(out, previous) or _is_unspaced_letter(page, next_offset)


@kernel
def _expand_unlisted_template(out: np.ndarray, start: int, delimiters: np.ndarray, name_table: np.ndarray) -> int:
    """Replace an unlisted inline template at `out[start]` with its text. Return the new size, or -1 if it has none.

    With a few positional plain-text arguments, the last one that is not a short code is the label, as in a link. If the
    first is a number, all are kept, because they form a measurement or a date.
    """
    end = delimiters[-1]
    if not 1 < len(delimiters) <= _MAX_INLINE_ARGUMENTS + 1 or end - start > _MAX_INLINE_BYTES:
        return -1
    for offset in range(start + 2, end):
        if _NOT_IN_PROSE[out[offset]]:
            return -1
    is_measure = _DIGIT[out[delimiters[0] + 1]] and _DIGIT[out[delimiters[1] - 1]]
    for index in range(len(delimiters) - 1, 0, -1):
        value_start, value_end = delimiters[index - 1] + 1, delimiters[index]
        if value_start == value_end or (not is_measure and value_end - value_start <= 2):
            continue
        if _has_file_extension(out, value_start, value_end, name_table):
            return -1
        if is_measure and _LETTER[out[value_start]]:
            for delimiter in delimiters[:-1]:
                out[delimiter] = _SPACE
            return _copy_bytes(out, delimiters[0] + 1, end, out, start)
        if not is_measure:
            # A final number is the year of a citation or of a maintenance tag.
            is_label = _LETTER[out[value_start + (out[value_start] == _SPACE)]] and not _DIGIT[out[value_end - 1]]
            return _copy_bytes(out, value_start, value_end, out, start) if is_label else -1
    return -1


@kernel
def _expand_link(out: np.ndarray, start: int, pipe: int, end: int, name_table: np.ndarray) -> int:
    """Replace the link at `out[start]` with its label, and return the new size.

    File, category and interlanguage links have no visible text.
    """
    title_start = start + 2
    if _find_byte(out, title_start, pipe, _int(_NEWLINE)) < pipe:
        return _copy_bytes(out, title_start, end, out, start)
    has_leading_colon = title_start < pipe and out[title_start] == _COLON
    title_start += has_leading_colon
    colon = _find_byte(out, title_start, pipe, _int(_COLON))
    if colon < pipe:
        action = _lookup_name(name_table, hash_name(out, title_start, colon, _int(NAMESPACE)))[0]
        # A namespace name of another language may start an ordinary title, followed by a space: `Bild: A History`.
        is_namespace = action == HIDDEN or (action == FOREIGN and out[colon + 1] != _SPACE)
        is_namespace = is_namespace or _has_file_extension(out, colon, pipe, name_table)
        code_end = title_start
        while _LOWERCASE[out[code_end]]:
            code_end += 1
        is_language = 2 <= code_end - title_start <= 3 and (code_end == colon or out[code_end] == _DASH)
        if not has_leading_colon and (is_namespace or (is_language and pipe == end)):
            return start
        if is_namespace or code_end == colon:
            title_start = colon + 1
            # A page of another wiki may have a namespace too: `[[:de:Kategorie:Fluss]]`.
            colon = _find_byte(out, title_start, pipe, _int(_COLON))
            if (
                colon < pipe
                and _lookup_name(name_table, hash_name(out, title_start, colon, _int(NAMESPACE)))[0] != UNKNOWN
            ):
                title_start = colon + 1
    return _copy_bytes(out, pipe + 1 if pipe < end else title_start, end, out, start)


@kernel
def _find_quotes_end(page: np.ndarray, offset: int) -> int:
    while page[offset] == _APOSTROPHE:
        offset += 1
    return offset


@kernel
def _find_false_bold(page: np.ndarray, offset: int, end: int) -> tuple[int, int]:
    """Return the offset of the line's triple quote that is an apostrophe plus italics (or -1), and the line's end.

    As in MediaWiki, one is reinterpreted if the counts of bold and of italic markers are both odd. The preferred one
    follows a one-letter word, then a longer word, then a space.
    """
    while offset > 0 and page[offset - 1] != _NEWLINE:
        offset -= 1
    end = _find_byte(page, offset, end, _int(_NEWLINE))
    italic_count = bold_count = best_rank = 0
    best_offset = -1
    offset = _find_byte(page, offset, end, _int(_APOSTROPHE))
    while offset < end:
        length = _find_quotes_end(page, offset) - offset
        italic_count = italic_count + (length == 2 or length >= 5)
        bold_count = bold_count + (length >= 3)
        rank = 1 if page[offset - 1] == _SPACE else 3 if page[offset - 2] == _SPACE else 2
        if length == 3 and rank > best_rank:
            best_rank = rank
            best_offset = offset
        offset = _find_byte(page, offset + length, end, _int(_APOSTROPHE))
    return best_offset if italic_count & bold_count & 1 else -1, end


@kernel
def _select_variant(out: np.ndarray, start: int, pipe: int, end: int, name_table: np.ndarray) -> int:
    """Replace `-{zh-hans:…;zh-hant:…}-` at `out[start]` with its Simplified form, or else its first form."""
    entry_start = start + 2
    if pipe < end:
        if _HIDING_FLAG[out[entry_start]]:
            return start
        entry_start = pipe + 1
    best_rank = 0
    best_start = entry_start
    best_end = end
    while entry_start < end:
        entry_end = _find_byte(out, entry_start, end, _int(_SEMICOLON))
        colon = _find_byte(out, entry_start, entry_end, _int(_COLON))
        arrow = _find_byte(out, entry_start, colon, _int(_GREATER))
        rank = _lookup_name(
            name_table, hash_name(out, arrow + 1 if arrow < colon else entry_start, colon, _int(VARIANT))
        )[1]
        if colon < entry_end and rank > best_rank:
            best_rank = rank
            best_start = colon + 1
            best_end = entry_end
        entry_start = entry_end + 1
    return _copy_bytes(out, best_start, best_end, out, start)


@kernel
def _find_label_start(page: np.ndarray, offset: int) -> int:
    """Return the offset of the label in `[https://example.org label]`, or `offset` if no URL follows the bracket."""
    position = _find_name_end(page, offset + 1)
    position += page[position] == _COLON
    if page[position] != _SLASH or page[position + 1] != _SLASH:
        return offset
    # A URL may contain a pipe, except in the malformed `[[https://example.org|label]]`.
    pipe = _APOSTROPHE if page[offset - 1] == _BRACKET else _PIPE
    while (page[position] > _SPACE and not _SPECIAL[page[position]]) or page[position] in (_APOSTROPHE, pipe):
        position += 1
    return position + (page[position] == _SPACE)


@kernel
def _is_line_start(out: np.ndarray, page_start: int, size: int) -> bool:
    """Return whether only indentation follows the last newline of the page's output."""
    min_size = max(page_start, size - _MAX_INDENT_BYTES)
    while size > min_size and (out[size - 1] == _SPACE or out[size - 1] == _COLON):
        size -= 1
    return bool(size == page_start or out[size - 1] == _NEWLINE)


@kernel
def _scan_page(
    page: np.ndarray,
    end: int,
    name_table: np.ndarray,
    formats: np.ndarray,
    out: np.ndarray,
    size: int,
    dropped: np.ndarray,
    dropped_size: int,
    frames: np.ndarray,
    pipes: np.ndarray,
    open_frames: np.ndarray,
) -> tuple[int, int]:
    """Append a page's text to `out` and its dropped templates' names to `dropped`, and return both new sizes.

    `frames` is the stack of open markup, `open_frames` its count by kind, and `pipes` the stack of output offsets of
    pipes. `peak_depth` is the maximum depth since the top frame was opened.
    """
    page_start = size
    offset = _int(0)
    depth = 0
    pipe_count = 0
    peak_depth = 0
    is_markup_line = _LINE_MARKUP[page[0]]
    false_bold = -1
    line_end = -1
    while offset < end:
        byte = page[np.uint64(offset)]
        if not _SPECIAL[byte]:
            out[np.uint64(size)] = byte
            offset = offset + 1
            size = size + 1
            continue
        next_byte = page[offset + 1]
        top_kind = frames[depth - 1, _KIND] if depth else -1
        opened_kind = closed_kind = -1
        width = 2
        if byte == _APOSTROPHE and next_byte == _APOSTROPHE:
            length = _find_quotes_end(page, offset) - offset
            if length == 3 and offset > line_end:
                false_bold, line_end = _find_false_bold(page, offset, end)
            apostrophe_count = 1 if length == 4 or offset == false_bold else max(length - 5, 0)
            offset, size = offset + length, _copy_bytes(page, offset, offset + apostrophe_count, out, size)
            continue
        if byte == _LESS:
            if next_byte == _EXCLAMATION and page[offset + 2] == _DASH and page[offset + 3] == _DASH:
                offset = _find_comment_end(page, offset, end)
            else:
                offset, size = _process_tag(page, offset, end, out, size, name_table)
            continue
        if byte == _NEWLINE:
            if top_kind == _EXTERNAL or (top_kind == _TABLE and next_byte == _EQUALS):
                depth -= 1
                open_frames[top_kind] -= 1
                peak_depth = max(peak_depth, frames[depth, _PEAK_DEPTH])
            elif depth == 0:
                # A paragraph may be hard-wrapped within a sentence.
                if (
                    _LOWERCASE[next_byte]
                    and not is_markup_line
                    and size > page_start
                    and _ALPHANUMERIC[page[offset - 1]]
                ):
                    byte = _SPACE
                is_markup_line = _LINE_MARKUP[next_byte]
        elif byte == _BRACE:
            if page[offset - 1] == _DASH and size > page_start and (next_byte != _BRACE or page[offset + 2] == _BRACE):
                opened_kind = _VARIANTS
                offset = offset - 1
                size = size - (out[size - 1] == _DASH)
            elif next_byte == _BRACE:
                opened_kind = _BRACES
            elif next_byte == _PIPE and _is_line_start(out, page_start, size):
                opened_kind = _TABLE
        elif byte == _BRACE_END:
            if next_byte == _DASH and top_kind == _VARIANTS:
                closed_kind = _VARIANTS
            elif next_byte == _BRACE_END:
                closed_kind = _BRACES
        elif byte == _BRACKET:
            bracket = offset + (next_byte == _BRACKET)
            label = _find_label_start(page, bracket)
            if label > bracket:
                opened_kind = _EXTERNAL
                width = 0
                offset = label
            elif next_byte == _BRACKET:
                opened_kind = _LINK
        elif byte == _BRACKET_END:
            if top_kind == _EXTERNAL:
                closed_kind = _EXTERNAL
                width = 1
            elif next_byte == _BRACKET_END:
                closed_kind = _LINK
        elif byte == _PIPE:
            ends_template = page[offset + 2] == _BRACE_END and open_frames[_BRACES] > 0
            if next_byte == _BRACE_END and not ends_template and _is_line_start(out, page_start, size):
                closed_kind = _TABLE
            else:
                pipes[pipe_count] = size
                pipe_count += 1

        if opened_kind >= 0:
            frames[depth, _KIND], frames[depth, _OUTPUT_SIZE] = opened_kind, size
            frames[depth, _PIPE_COUNT], frames[depth, _DROPPED_SIZE] = pipe_count, dropped_size
            frames[depth, _PEAK_DEPTH] = peak_depth
            peak_depth = depth
            depth += 1
            open_frames[opened_kind] += 1
            offset, size = offset + width, _copy_bytes(page, offset, offset + width, out, size)
        elif closed_kind >= 0:
            offset += width
            if open_frames[closed_kind] == 0 or (closed_kind == _LINK and top_kind != _LINK):
                continue
            while True:
                depth -= 1
                open_frames[frames[depth, _KIND]] -= 1
                is_too_deep = peak_depth - depth > MAX_DEPTH
                peak_depth = max(peak_depth, frames[depth, _PEAK_DEPTH])
                if frames[depth, _KIND] == closed_kind:
                    break
            start = frames[depth, _OUTPUT_SIZE]
            first_pipe = frames[depth, _PIPE_COUNT]
            pipes[pipe_count] = size
            out[size] = 0
            if closed_kind == _TABLE or is_too_deep:
                size = start
            elif closed_kind == _LINK:
                size = _expand_link(out, start, pipes[first_pipe], size, name_table)
            elif closed_kind == _VARIANTS:
                size = _select_variant(out, start, pipes[first_pipe], size, name_table)
            elif closed_kind == _BRACES:
                offset += out[start + 2] == _BRACE and page[offset] == _BRACE_END
                size, name_end = _expand_template(out, start, pipes[first_pipe : pipe_count + 1], name_table, formats)
                if size == _UNLISTED_TEMPLATE and _is_inside_sentence(out, page_start, start, page, offset):
                    size = _expand_unlisted_template(out, start, pipes[first_pipe : pipe_count + 1], name_table)
                if size < 0:
                    size = start
                    dropped_size = frames[depth, _DROPPED_SIZE]
                    if name_end - start <= _MAX_NAME_BYTES:
                        dropped_size = _copy_bytes(out, start + 2, name_end, dropped, dropped_size) + 1
                        dropped[dropped_size - 1] = _PIPE
            pipe_count = first_pipe
            if size == start and closed_kind != _BRACES:
                dropped_size = frames[depth, _DROPPED_SIZE]
        else:
            out[size] = byte
            offset = offset + 1
            size = size + 1
    return size, dropped_size


@kernel
def _scan_pages(
    data: np.ndarray,
    page_offsets: np.ndarray,
    name_table: np.ndarray,
    formats: np.ndarray,
    out: np.ndarray,
    offsets: np.ndarray,
    dropped: np.ndarray,
    page: np.ndarray,
    frames: np.ndarray,
    pipes: np.ndarray,
    open_frames: np.ndarray,
) -> int:
    """Scan each page of `data`, write the output offsets to `offsets`, and return the size of `dropped`."""
    dropped_size = _int(0)
    for page_index in range(len(page_offsets) - 1):
        # Zero padding lets every rule read past the page's end, or at a negative index, without a bounds check.
        end = _copy_bytes(data, page_offsets[page_index], page_offsets[page_index + 1], page, _int(0))
        page[end : end + _PADDING_BYTES] = 0
        open_frames[:] = 0
        offsets[page_index + 1], dropped_size = _scan_page(
            page, end, name_table, formats, out, offsets[page_index], dropped, dropped_size, frames, pipes, open_frames
        )
    return int(dropped_size)


def scan_wikitext(
    data: np.ndarray, page_offsets: np.ndarray, name_table: np.ndarray, formats: np.ndarray
) -> tuple[np.ndarray, np.ndarray, bytes]:
    """Resolve the nested markup of wikitext pages.

    Args:
        data: The UTF-8 bytes of the pages.
        page_offsets: The offsets of the pages in `data`.
        name_table: The name table from `build_scanner_tables`.
        formats: The template formats from `build_scanner_tables`.

    Returns:
        The output bytes, the offsets of the pages in them, and the names of dropped templates, each followed by `|`.
    """
    total_bytes = page_offsets[-1] - page_offsets[0]
    max_page_bytes = int(np.diff(page_offsets).max(initial=0))
    # The operating system commits only the pages of these buffers that are written.
    out, dropped = np.empty((2, MAX_EXPANSION_FACTOR * (total_bytes + max_page_bytes) + _PADDING_BYTES), np.uint8)
    offsets = np.zeros(len(page_offsets), np.int64)
    page = np.zeros(max_page_bytes + _PADDING_BYTES, np.uint8)
    frames = np.empty((max_page_bytes + 1, _FRAME_WIDTH), np.int64)
    pipes = np.empty(max_page_bytes + 1, np.int64)
    dropped_size = _scan_pages(
        data,
        page_offsets,
        name_table,
        formats,
        out,
        offsets,
        dropped,
        page,
        frames,
        pipes,
        np.zeros(_FRAME_KIND_COUNT, np.int64),
    )
    return out, offsets, dropped[:dropped_size].tobytes()
