"""Restores the case and punctuation of tokenized sentences from their documents, without personal identifiers."""

import re
from collections.abc import Sequence
from functools import cached_property

import pyarrow as pa

from corpusvec.analysis.sentence_search import Spellings
from corpusvec.text.rules import NUMBER, TextRules, fold_width

Span = tuple[int, int]
"""The start and end offsets of a substring, in code points."""

_CONTEXT_TOKENS = 25
_ELLIPSIS = "…"
# Only punctuation and spaces may separate two tokens, so an excerpt has no word that the tokenizer dropped.
_MAX_GAP_LENGTH = 12
_NUMERAL = re.compile(r"[0-9]+(?:[.,:][0-9]+)*")
_CLOSING_PUNCTUATION = re.compile(r"[.!?。！？%\"'”»)）\]》」』]{0,4}")
_OPENING_PUNCTUATION = "\"'“«(（[《「『¿¡$"


class ExcerptBuilder:
    """Formats sentences of the document `text`, which was tokenized by `rules`."""

    def __init__(self, text: str, rules: TextRules) -> None:
        self._rules = rules
        self._has_identifier_tokens = rules.segmented or not rules.drop_identifiers
        self._text = fold_width(_redact_identifiers(text, rules) if self._has_identifier_tokens else text)

    def build_excerpt(self, tokens: list[str], words: Sequence[Spellings]) -> tuple[str, list[Span]]:
        """Format the sentence `tokens`, truncated around the first occurrence of each of `words`.

        Returns:
            The text, and the spans of `words` in it. A sentence from which the tokenizer dropped more than
            punctuation is shown as its tokens.
        """
        matches = [_find_token_ranges(tokens, word) for word in words]
        windows = _merge_ranges(
            [(max(start - _CONTEXT_TOKENS, 0), min(end + _CONTEXT_TOKENS, len(tokens))) for (start, end), *_ in matches]
        )
        ranges = _merge_ranges([token_range for word_ranges in matches for token_range in word_ranges])
        text = ""
        spans = []
        for window_start, window_end in windows:
            if window_start:
                text += f" {_ELLIPSIS} " if text else f"{_ELLIPSIS} "
            window_text, token_spans = self._restore_text(tokens[window_start:window_end])
            for start, end in ranges:
                if window_start <= start and end <= window_end:
                    first, last = token_spans[start - window_start], token_spans[end - window_start - 1]
                    spans.append((len(text) + first[0], len(text) + last[1]))
            text += window_text
        if windows[-1][1] < len(tokens):
            text += f" {_ELLIPSIS}"
        return text, [(start, end) for start, end in spans if start < end]

    @cached_property
    def _normalized_text(self) -> str:
        return self._rules.normalize_tokens(self._text)

    def _restore_text(self, tokens: list[str]) -> tuple[str, list[Span]]:
        """Return the text of `tokens`, and the span of each token in it."""
        normalized = self._normalized_text
        spans = _align_tokens(normalized, tokens)
        if not spans:
            return self._join_tokens(tokens)
        # Normalization keeps the lines, and nearly always their lengths. Otherwise the normalized line is shown.
        line_start = normalized.rfind("\n", 0, spans[0][0]) + 1
        line_index = normalized.count("\n", 0, line_start)
        normalized_line = normalized[line_start:].partition("\n")[0]
        line = self._text.split("\n", line_index + 1)[line_index]
        text = line if len(line) == len(normalized_line) else normalized_line
        spans = [(left - line_start, right - line_start) for left, right in spans]
        start, end = spans[0][0], spans[-1][1]
        if start and text[start - 1] in _OPENING_PUNCTUATION:
            start -= 1
        if closing := _CLOSING_PUNCTUATION.match(text, end):
            end = closing.end()
        return re.sub(r"\s", " ", text[start:end]), [(left - start, right - start) for left, right in spans]

    def _join_tokens(self, tokens: list[str]) -> tuple[str, list[Span]]:
        if self._has_identifier_tokens:
            tokens = [token if token in self._normalized_text else _ELLIPSIS for token in tokens]
        spans = []
        offset = 0
        for token in tokens:
            spans.append((offset, offset + len(token)))
            offset += len(token) + 1
        return " ".join(tokens), spans


def _redact_identifiers(text: str, rules: TextRules) -> str:
    # Imported here, so that a run whose tokens have no identifiers does not load numba.
    from corpusvec.text.identifiers.redactor import IdentifierRedactor

    return str(IdentifierRedactor(rules.dictionary).redact_texts(pa.array([text]))[0].as_py())


def _find_token_ranges(tokens: list[str], word: Spellings) -> list[Span]:
    """Return the index ranges at which `tokens` contain `word`, in order."""
    return [
        (start, start + len(spelling))
        for start, token in enumerate(tokens)
        for spelling in word
        if token == spelling[0] and tuple(tokens[start : start + len(spelling)]) == spelling
    ]


def _merge_ranges(ranges: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(ranges):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        else:
            merged.append((start, end))
    return merged


def _align_tokens(text: str, tokens: list[str]) -> list[Span]:
    """Return the spans of the first occurrence of `tokens` in `text`, separated only by punctuation, or none."""
    first_token = _NUMERAL if tokens[0] == NUMBER else re.compile(re.escape(tokens[0].partition("_")[0] or "_"))
    for candidate in first_token.finditer(text):
        spans: list[Span] = []
        offset = candidate.start()
        for token in tokens:
            if not (span := _match_token(text, token, offset)):
                break
            spans.append(span)
            offset = span[1]
        else:
            return spans
    return []


def _match_token(text: str, token: str, offset: int) -> Span | None:
    """Return the span of `token` if it is the next word of `text` from `offset` on."""
    for start in range(offset, min(offset + _MAX_GAP_LENGTH, len(text))):
        if token == NUMBER and (numeral := _NUMERAL.match(text, start)):
            return numeral.span()
        if text.startswith((token, token.replace("_", " ")), start):
            return start, start + len(token)
        if text[start].isalnum() or text[start] == "\n":
            break
    return None
