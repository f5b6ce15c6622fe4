"""Rejects plain text whose lines share a structure that is not prose: timestamps, ids, labels or tags.

Strings are compared by their shape, in which each run of digits or letters is one symbol: `03/04/21` is `9/9/9`.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from corpusvec.errors import CorpusvecError
from corpusvec.readers.discovery import InputFile
from corpusvec.readers.phrases import has_several_words

_SAMPLE_BYTES = 2**16
_BLOCK_COUNT = 4
_BLOCK_LINES = 30
_MIN_LINES = 3
_MIN_LABELED_LINES = 12
_MIN_TAGGED_TOKENS = 8
_MAX_FIELD_LENGTH = 64
_MAX_NAME_LENGTH = 8
_MIN_SHARED_FRACTION = 0.85
_MIN_TIMESTAMP_FRACTION = 0.2
_DELIMITERS = {
    "\t": "a tab",
    "|": "a bar",
    ";": "a semicolon",
    ",": "a comma",
    ":": "a colon",
    "：": "a colon",
    " ": "a space",
}

_SHAPE_RUN = re.compile(r"(\d+)|([A-Z]+(?![a-z]))|([A-Za-z]+)|[^\W\d_]+")
_SHAPE_SYMBOLS = {1: "9", 2: "A", 3: "a", None: "x"}
_WORDS = re.compile(r"(?:[^\W\d]+[ .]*)+")
_DIGITS = re.compile(r"\d+")
_TIMESTAMP = re.compile(r"\d(?::\d\d(?!\d)|\d{3}[-/.]\d\d?[-/.]\d|[-/.]\d\d?[-/.]\d\d)[-\d:/.,> ]*")
_TAGGED_TOKEN = re.compile(r"\S[/_|\\]((?:[A-Za-z]{1,4}|[A-Z]{5})(?:[-+$*][\w$+*-]*)?|[.,:])(?=\s|$)")
_TAG = re.compile(r"[A-Z]++(?:[-_][A-Za-z]++)*+[A-Z\d$-]*|[.,:]")
_CODE_CHARACTER = re.compile(r"[\d_{}\[\]=]")
_ANNOTATED_TOKEN = re.compile(r"[^\s<]+(?:\t[^\s<]+)+")
_ELEMENT_LINE = re.compile(r"</?\w[^<>]*>")
# List markers belong to prose, and the cleaners remove handles, hashtags, URLs and HTML.
_PROSE_FIELD = re.compile(r"[(\[]?\d{1,3}[.)\]、]$|\W*$|(?:RT )?[@#]|https?\b|<(?:[/!]|\w+>.|(?:p|li|div|br|a)\b)")


class LineStructure(NamedTuple):
    """What the lines have in common, and how to read the text without it."""

    description: str
    remedy: str


def check_line_structure(file: InputFile, head: bytes) -> None:
    """Reject a text file whose metadata would be read as words.

    Args:
        file: The file. With the markup `tokens` it is not checked.
        head: Its first lines, in UTF-8.

    Raises:
        CorpusvecError: The lines share a structure that is not prose.
    """
    if file.settings.markup != "tokens" and (structure := find_line_structure(_sample_lines(head))):
        raise CorpusvecError(
            f"{file} is not plain prose: {structure.description}, which would become words. "
            f"{structure.remedy}, or set documents.format=text to read each line as it is"
        )


def find_line_structure(lines: Sequence[str]) -> LineStructure | None:
    """Find metadata that the lines share.

    Args:
        lines: Lines that are stripped and not empty.

    Returns:
        The structure, or None for prose and for sequences of items.
    """
    if _has_tagged_tokens(lines):
        return LineStructure("its tokens have tags, as in word/TAG", "Remove the tags")
    if _has_timestamps(lines):
        return LineStructure("its lines have timestamps", "Remove them with the counters and names beside them")
    if _is_vertical(lines):
        return LineStructure("each line is a token with its tags", "Join the tokens of each sentence into one line")
    text = "".join(lines)
    if "<" in text:
        lines = _remove_element_lines(lines)
    if len(lines) < _MIN_LINES:
        return None
    min_count = _MIN_SHARED_FRACTION * len(lines)
    for delimiter, name in _DELIMITERS.items():
        if delimiter in text and text.count(delimiter) >= min_count:
            for is_first, position in (True, "start"), (False, "end"):
                if _has_metadata_field(lines, delimiter, is_first=is_first):
                    description = f"its lines {position} with an id, label or tag, separated by {name}"
                    return LineStructure(description, _describe_remedy(lines, delimiter))
    return None


def is_vertical_corpus(head: bytes) -> bool:
    """Return whether `head`, a file's first lines, has a token and its tab-separated tags on each line."""
    return b"\t" in head[:_SAMPLE_BYTES] and _is_vertical(_sample_lines(head))


def _is_vertical(lines: Sequence[str]) -> bool:
    """Between lines of XML tags any annotations count. Elsewhere one of them must be an uppercase tag."""
    token_lines = _remove_element_lines(lines)
    if 2 <= len(token_lines) < len(lines):
        annotated_count = sum(bool(_ANNOTATED_TOKEN.fullmatch(line)) for line in token_lines)
        if annotated_count >= _MIN_SHARED_FRACTION * len(token_lines):
            return True
    return _has_tag_column(token_lines)


def _remove_element_lines(lines: Sequence[str]) -> list[str]:
    return [line for line in lines if line[0] != "<" or not _ELEMENT_LINE.fullmatch(line)]


def _sample_lines(head: bytes) -> list[str]:
    """Take evenly spaced blocks of lines, so that a preamble or a table of contents does not decide."""
    lines = list(filter(None, map(str.strip, head[:_SAMPLE_BYTES].decode(errors="replace").split("\n"))))
    if len(lines) <= _BLOCK_COUNT * _BLOCK_LINES:
        return lines
    starts = (block * len(lines) // _BLOCK_COUNT for block in range(_BLOCK_COUNT))
    return [line for start in starts for line in lines[start : start + _BLOCK_LINES]]


def _get_shape(text: str) -> str:
    return _SHAPE_RUN.sub(lambda run: _SHAPE_SYMBOLS[run.lastindex], text)


def _find_mode(values: Iterable[str]) -> tuple[str, int]:
    """Return the most frequent value and its count."""
    return (Counter(values).most_common(1) or [("", 0)])[0]


def _has_timestamps(lines: Sequence[str]) -> bool:
    """Whether many lines have the same shape up to the end of a timestamp."""
    line_starts = "\n".join([line[:_MAX_FIELD_LENGTH] for line in lines])
    if len(_TIMESTAMP.findall(line_starts)) < 2:
        return False
    matches = (_TIMESTAMP.search(line, 0, _MAX_FIELD_LENGTH) for line in lines)
    prefixes = [match.string[: match.end()].rstrip("-:/.,> ") for match in matches if match]
    # Words directly before the timestamp make it part of a sentence, unless it has seconds, as a log's has.
    shapes = (_DIGITS.sub("9", _WORDS.sub("a ", prefix)) for prefix in prefixes)
    shape, count = _find_mode(shape for shape in shapes if "a 9" not in shape or "9:9:9" in shape)
    # A bare time or date may be an entry of a timetable within prose, so more lines must have it.
    if "9:9:9" in shape or "9:9.9" in shape or shape.count("9") > 4:
        return count >= max(2, _MIN_TIMESTAMP_FRACTION * len(lines))
    return count >= max(_MIN_LINES, 3 * _MIN_TIMESTAMP_FRACTION * len(lines))


def _has_tagged_tokens(lines: Sequence[str]) -> bool:
    """Whether nearly every token ends in a separator and one of several short tags."""
    if not _TAGGED_TOKEN.search(" ".join(line[:_MAX_FIELD_LENGTH] for line in lines[len(lines) // 2 :][:3])):
        return False
    text = "\n".join(lines)
    tags = _TAGGED_TOKEN.findall(text)
    return len(set(tags)) >= 3 and len(tags) >= max(_MIN_TAGGED_TOKENS, 0.75 * len(text.split()))


def _has_metadata_field(lines: Sequence[str], delimiter: str, *, is_first: bool) -> bool:
    """Whether nearly every line has a short first or last field that is unlike the rest of the line."""
    min_count = max(_MIN_LINES, _MIN_SHARED_FRACTION * len(lines))
    fields: list[str] = []
    remainders: list[str] = []
    for index, line in enumerate(lines):
        if len(fields) + len(lines) - index < min_count:
            return False
        field, _, remainder = line.partition(delimiter) if is_first else line.rpartition(delimiter)[::-1]
        if remainder and _may_be_metadata(field, remainder, delimiter, is_first=is_first):
            fields.append(field.strip())
            remainders.append(remainder.strip())
    if len(fields) < min_count:
        return False
    shape, shape_count = _find_mode(map(_get_shape, fields))
    cells = [cell for remainder in remainders for cell in remainder.split(delimiter, 8)[:8]]
    has_phrases = delimiter != " " and 4 * sum(map(has_several_words, cells)) >= len(remainders)
    if not has_phrases and _is_same_kind(shape, _find_mode(map(_get_shape, cells))[0]):
        return False  # A sequence of items.
    if delimiter == "\t":
        return has_phrases or bool(_split_columns(lines, delimiter))
    is_label = len(fields) >= _MIN_LABELED_LINES and 2 <= len(set(fields)) <= len(fields) / 4
    if not _CODE_CHARACTER.search(shape):
        return is_label and (delimiter != " " or shape[:1] == "<")
    if delimiter == " " and shape == "9":
        # A number before a lowercase word is a quantity in a sentence.
        return is_label or 2 * sum(remainder[:1].islower() for remainder in remainders) < len(remainders)
    return is_label or shape_count >= min_count or all(field.startswith("__") for field in fields)


def _is_same_kind(shape: str, other_shape: str) -> bool:
    """Codes such as 85123 and 85123A are of one kind."""
    return shape.lower() == other_shape.lower() or all(
        "9" in value and value.isalnum() for value in (shape, other_shape)
    )


def _may_be_metadata(field: str, remainder: str, delimiter: str, *, is_first: bool) -> bool:
    if len(field) > _MAX_FIELD_LENGTH:
        return False
    if delimiter == " ":
        is_candidate = not field.isalpha() and field.isascii() if is_first else field.startswith("__")
    elif delimiter in ",;":
        # In prose a space follows these.
        is_candidate = field.isascii() and " " not in field and not (is_first and remainder[0] == " ")
    elif delimiter == "：":
        is_candidate = is_first and len(field) <= _MAX_NAME_LENGTH and field.isalpha()
    else:
        is_candidate = field.strip().count(" ") < 3 and (delimiter != ":" or (is_first and remainder[0] == " "))
    return is_candidate and not _PROSE_FIELD.match(field.strip())


def _split_columns(lines: Sequence[str], delimiter: str | None) -> list[tuple[str, ...]]:
    """Return the columns, or none unless nearly all lines have the same number of fields."""
    rows = [line.split(delimiter) for line in lines]
    [(width, count)] = Counter(map(len, rows)).most_common(1)
    if count < _MIN_SHARED_FRACTION * len(rows):
        return []
    return list(zip(*(row for row in rows if len(row) == width), strict=True))


def _has_tag_column(lines: Sequence[str]) -> bool:
    """Whether each line is a token followed by its annotations, one of which is an uppercase tag."""
    if len(lines) < _MIN_LINES or ("\t" not in (line := lines[len(lines) // 2]) and line.count(" ") > 3):
        return False
    tags = [list(filter(_TAG.fullmatch, column)) for column in _split_columns(lines, None)]
    if not tags or 2 * len(tags[0]) >= len(lines):
        return False
    # A column with one value may be a word, such as "I".
    min_count = _MIN_SHARED_FRACTION * len(lines)
    return any(len(column) >= min_count and len(set(column)) > 1 for column in tags)


def _describe_remedy(lines: Sequence[str], delimiter: str) -> str:
    if delimiter in ":： " or not (columns := _split_columns(lines, delimiter)):
        return "Remove that field from each line"
    letter_counts = [sum(map(str.isalpha, "".join(column))) for column in columns]
    index = letter_counts.index(max(letter_counts))
    return f"Set documents.text_column={index + 1} to read the column with the most text"
