"""Detects hard-wrapped text, as opposed to one record per line, and rejoins its lines."""

import math
import re
from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate, islice

from corpusvec.text.scripts import UNSPACED_PROSE

# Widths are in terminal columns. The margin is the width at which a text is wrapped.
_MIN_MARGIN = 30
_MAX_MARGIN = 135
_MIN_CASELESS_MARGIN = 50
_MARGIN_QUANTILE = 0.75
_MARGIN_TOLERANCE = 2
_UNSPACED_WORD_WIDTH = 3
_MAX_WORD_WIDTH = 20

# Line widths as fractions of the margin.
_OVERRUN_RATIO = 1.15
_FULL_LINE_RATIO = 0.93
_PARAGRAPH_END_RATIO = 0.85
_SHORT_LINE_RATIO = 0.7

# Fractions of the text's total width.
_MAX_OVERRUN_FRACTION = 0.1
_MIN_WRAPPED_FRACTION = 0.35

# Counts and fractions of line breaks.
_SMALL_SAMPLE_SIZE = 8
_MIN_EVIDENCE_COUNT = 3
_MAX_BREAKS_PER_SENTENCE = 10
_MAX_UNEXPLAINED_FRACTION = 0.25
_MAX_EARLY_BREAK_FRACTION = 0.3
_MIN_FLUSH_COUNT = 4
_MIN_FLUSH_FRACTION = 0.9
_MIN_MARKED_COUNT = 2
_MIN_MARKED_FRACTION = 0.7

_LineBreak = tuple[str, int, str]
"""A line, its width and the next line."""

_UNSPACED = re.compile(f"[{UNSPACED_PROSE}]")
_FULL_STOP = re.compile(r"[.।][\"'”’)]*(?:\s|\Z)|。")
_SENTENCE_TERMINATORS = tuple(".!?؟।。！？…")
_LIST_INTRO_TERMINATORS = (*_SENTENCE_TERMINATORS, ":")
_CLOSERS = "\"'”’)）」』"
_LIST_ITEM = re.compile(r"[-*•]\s|\d{1,2}[.)]\s")
_FIRST_LETTER = re.compile(r"[^\W\d_]")
_WORD = re.compile(r"\w+")
_HYPHENATED = re.compile(r"(?<!\w)(\w++)-\n(?=(\w+))")


def join_broken_lines(block: str) -> str:
    """Join the lines of `block` with spaces, or with no separator in scripts that are written without spaces."""
    if "\n" not in block:
        return block.strip()
    if block.isascii():
        return " ".join(filter(None, map(str.strip, block.split("\n"))))
    first_line, *other_lines = filter(None, map(str.strip, block.split("\n")))
    joined = [first_line]
    for line in other_lines:
        joined.append(line if _is_unspaced_break(joined[-1], line) else " " + line)
    return "".join(joined)


def is_wrapped(lines: Sequence[str]) -> bool:
    """Detect hard-wrapped text, as opposed to records that have similar lengths or were truncated to one length.

    Args:
        lines: The first lines of a file, including blank lines.

    Returns:
        Whether much of the text is in lines that reach a common margin and end within a sentence.
    """
    lengths = sorted(map(len, lines))
    if sum(lengths[bisect(lengths, 2 * _MAX_MARGIN) : -1]) > _MAX_OVERRUN_FRACTION * sum(lengths):
        return False  # Fast path for most files with one paragraph per line.
    widths = _measure_widths(lines)
    margin = _estimate_margin(widths)
    total_width = sum(widths)
    overruns = sorted(width for width in widths if width > _OVERRUN_RATIO * margin)
    if not _MIN_MARGIN <= margin <= _MAX_MARGIN or sum(overruns[:-1]) > _MAX_OVERRUN_FRACTION * total_width:
        return False
    text = "\n".join(lines)
    letter = _FIRST_LETTER.search(text)
    if not letter or letter[0].islower():
        return False
    lowercase_breaks: list[_LineBreak] = []
    caseless_widths = []
    uppercase_count = unexplained_count = 0
    for line, width, next_line in zip(lines, widths, map(str.lstrip, lines[1:]), strict=False):
        initial = next_line[:1]
        if not (width and initial.isalpha()):
            continue
        if width < _SHORT_LINE_RATIO * margin or _ends_sentence(line):
            unexplained_count += initial.islower()
        elif initial.islower():
            lowercase_breaks.append((line, width, next_line))
        elif initial.isupper():
            uppercase_count += 1
        elif width <= margin + _MARGIN_TOLERANCE and _is_full(width, next_line, margin):
            caseless_widths.append(width)
    soft_widths = []
    if uppercase_count <= len(lowercase_breaks) and _is_wrapping(lowercase_breaks, unexplained_count, margin, text):
        soft_widths += [width for _, width, _ in lowercase_breaks]
    # In a caseless script the first letter of a line is no evidence, so the layout must mark the paragraphs.
    if (
        margin >= _MIN_CASELESS_MARGIN
        and len(caseless_widths) >= _MIN_EVIDENCE_COUNT
        and _has_marked_paragraphs(lines, widths, margin)
    ):
        soft_widths += caseless_widths
    min_sentence_count = math.ceil(len(soft_widths) / _MAX_BREAKS_PER_SENTENCE)
    return sum(soft_widths) >= _MIN_WRAPPED_FRACTION * total_width and _has_sentences(text, min_sentence_count)


def _has_sentences(text: str, count: int) -> bool:
    return len(list(islice(_FULL_STOP.finditer(text), count))) == count


def _is_wrapping(breaks: Sequence[_LineBreak], unexplained_count: int, margin: int, text: str) -> bool:
    """Return whether wrapping explains the `breaks` before lowercase letters better than similar record lengths."""
    if unexplained_count > _MAX_UNEXPLAINED_FRACTION * len(breaks):
        return False
    # Wrapping moves a word to the next line only if it does not fit. In a small sample, every break must comply.
    limit = _FULL_LINE_RATIO * margin
    short_count = sum(not _is_full(width, next_line, limit) for _, width, next_line in breaks if width < limit)
    if len(breaks) < _SMALL_SAMPLE_SIZE:
        evidence_count = len(breaks) + sum(line.endswith("-") for line, _, _ in breaks)
        if evidence_count < _MIN_EVIDENCE_COUNT or unexplained_count or short_count:
            return False
        if not any(map(_ends_sentence, text.split("\n\n"))):
            return False
    # Truncated records have no ragged right edge. Justified text has none either, but contains double spaces.
    flush_lines = [line for line, width, _ in breaks if margin - 1 <= width <= margin]
    if len(flush_lines) >= max(_MIN_FLUSH_COUNT, _MIN_FLUSH_FRACTION * len(breaks)):
        return 2 * sum("  " in line.strip() for line in flush_lines) >= len(flush_lines)
    return short_count <= _MAX_EARLY_BREAK_FRACTION * len(breaks)


def _has_marked_paragraphs(lines: Sequence[str], widths: Sequence[int], margin: int) -> bool:
    """Return whether a blank line or an indent follows most of the lines that end well before `margin`."""
    base_indent = min(len(line) - len(line.lstrip()) for line in lines if line.strip())
    last_index = max(index for index, width in enumerate(widths) if width)
    is_marked = [
        not lines[index + 1][base_indent : base_indent + 1].strip()
        for index in range(last_index)
        if 0 < widths[index] < _PARAGRAPH_END_RATIO * margin
    ]
    return sum(is_marked) >= max(_MIN_MARKED_COUNT, _MIN_MARKED_FRACTION * len(is_marked))


def unwrap_paragraphs(text: str) -> str:
    """Rejoin hard-wrapped `text` to one paragraph per line. Headings, list items and short lines stay separate."""
    lines = text.split("\n")
    widths = _measure_widths(lines)
    margin = _estimate_margin(widths)
    if not _MIN_MARGIN <= margin <= _MAX_MARGIN:
        return "\n".join(filter(None, map(str.strip, lines)))
    paragraphs = [[lines[0]]]
    for width, next_line in zip(widths, lines[1:], strict=False):
        if width and _continues_paragraph(paragraphs[-1], width, next_line, margin):
            paragraphs[-1].append(next_line)
        else:
            paragraphs.append([next_line])
    blocks = ["\n".join(map(str.strip, paragraph)) for paragraph in paragraphs]
    if any("-\n" in block for block in blocks):
        words = set(_WORD.findall(text.lower()))
        # "exam-ple" and "well-known" look alike, so remove the hyphen only if the text also has the unhyphenated word.
        blocks = [
            _HYPHENATED.sub(lambda match: match[1] if (match[1] + match[2]).lower() in words else f"{match[1]}-", block)
            for block in blocks
        ]
    return "\n".join(join_broken_lines(block) for block in blocks if block)


def _continues_paragraph(paragraph: Sequence[str], width: int, next_line: str, margin: int) -> bool:
    """Return whether `next_line` continues `paragraph`, whose last line has `width` columns."""
    line = paragraph[-1]
    stripped_line = next_line.lstrip()
    if not stripped_line:
        return False
    if stripped_line[0].islower():
        return True
    # Within a sentence, a leading dash or number is not a list marker.
    if _LIST_ITEM.match(stripped_line) and (
        _LIST_ITEM.match(paragraph[0].lstrip()) or _ends_sentence(line, _LIST_INTRO_TERMINATORS)
    ):
        return False
    is_indented = len(next_line) - len(stripped_line) > len(line) - len(line.lstrip())
    return not is_indented and _is_full(width, stripped_line, _PARAGRAPH_END_RATIO * margin)


def _ends_sentence(line: str, terminators: tuple[str, ...] = _SENTENCE_TERMINATORS) -> bool:
    return line.rstrip().rstrip(_CLOSERS).endswith(terminators)


def _is_full(width: int, next_line: str, margin: float) -> bool:
    """Return whether the first word of `next_line` would have reached `margin` on a line of `width` columns."""
    word_width = (
        _UNSPACED_WORD_WIDTH if _UNSPACED.match(next_line) else len(next_line.partition(" ")[0][:_MAX_WORD_WIDTH])
    )
    return width + 1 + word_width >= margin


def _is_unspaced_break(line: str, next_line: str) -> bool:
    last_character = line[-1]
    first_character = next_line[0]
    if last_character.isascii() or first_character.isascii():
        return False
    # Quotation marks and dashes also occur in spaced scripts, so one unspaced neighbor is sufficient.
    return bool(_UNSPACED.match(last_character) or _UNSPACED.match(first_character))


def _measure_widths(lines: Sequence[str]) -> list[int]:
    return [len(line) if line.isascii() else _measure_width(line) for line in map(str.rstrip, lines)]


def _measure_width(line: str) -> int:
    """Return the width of `line` in columns. A Chinese character, three bytes in UTF-8, takes two."""
    if not _UNSPACED.search(line):
        return len(line)
    return (len(line) + len(line.encode(errors="replace"))) // 2


def _estimate_margin(widths: Sequence[int]) -> int:
    """Return the width-weighted `_MARGIN_QUANTILE` of `widths`, which is robust to long URLs and tables."""
    sorted_widths = sorted(widths)
    cumulative_widths = list(accumulate(sorted_widths))
    return (
        sorted_widths[min(bisect(cumulative_widths, _MARGIN_QUANTILE * cumulative_widths[-1]), len(sorted_widths) - 1)]
        if sorted_widths
        else 0
    )
