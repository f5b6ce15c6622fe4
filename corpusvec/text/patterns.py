"""The token grammar: one regular expression per language, applied to chunks without ASCII whitespace."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc
import regex

from corpusvec.text.languages import Language
from corpusvec.text.rules import fold_width
from corpusvec.text.strings import decode_entities, join_lines, replace_all, split_lines, transform_matching

EMOTICON = r"\[(?=[A-Za-z0-9]{0,6}[\u4e00-\u9fff]|[A-Za-z]{2})[\u4e00-\u9fffA-Za-z0-9]{1,10}\]"
"""Weibo's emoticon codes, such as `[哈哈]` and `[doge]`."""
URL_CHARACTERS = "[!#-'*-;=?-Z_a-z~]"
URL = rf"(?:(?:https?|ftp)://|www\.){URL_CHARACTERS}*[A-Za-z0-9/]"

_SIMPLE_CHUNK = r'^[("]*[A-Za-z0-9]+(?:[-/][A-Za-z0-9]+)*[,;:)"]*(?:\.[)"]*)?$'
_EMPHASIS_END = r"_+[.,;:!?)*'\"”’]*$"
_WORD_START = r"[\p{L}\p{N}]"
_WORD_CHARACTER = r"[\p{L}\p{N}\p{M}_\u200c\u200d]"
_VISIBLE = r"[^\s\p{Cc}\u200b]"
_PICTOGRAPH = r"\p{Extended_Pictographic}[\ufe0e\ufe0f\p{Emoji_Modifier}\U000e0020-\U000e007f]*+"
_EMOJI = rf"\p{{Regional_Indicator}}{{2}}|{_PICTOGRAPH}(?:\u200d{_PICTOGRAPH})*+"
# A `<br>` that another extractor left escaped, and an e-mail address.
_NON_TOKEN = r"&lt;/?[A-Za-z]+/?&gt;|[\w.+%-]+@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,}"


def _build_alternation(words: tuple[str, ...]) -> str:
    return "|".join(map(regex.escape, words)) or "(?!)"


class RegexTokenizer:
    """Inserts spaces between the tokens of chunks.

    Args:
        language: Provides the abbreviations, clitics and elisions.
        segmented: Whether the text is already tokenized, and is split at whitespace only.
        protected_words: Words that remain one token despite their punctuation, matched case-insensitively.
        split_emphasis: Whether to split the closing underscore of `_emphasis_` from its word.
    """

    def __init__(
        self, language: Language, *, segmented: bool, protected_words: Sequence[str] = (), split_emphasis: bool = True
    ) -> None:
        self._pattern = _compile_token_pattern(language, protected_words, segmented=segmented)
        self._split_emphasis = split_emphasis
        self._segmented = segmented
        self._has_fast_path = not (segmented or protected_words)
        self._abbreviation_pattern = rf'\b(?:[A-Z]|{_build_alternation(language.abbreviations)})\.[)"]*$'

    def __call__(self, chunks: pa.Array) -> pa.Array:
        """Apply `split_by_pattern` to `chunks`, with a fast path for ASCII words with unambiguous punctuation."""
        if not self._has_fast_path:
            return self.split_by_pattern(chunks)
        is_simple = pc.match_substring_regex(chunks, _SIMPLE_CHUNK)
        has_period = pc.and_(is_simple, pc.ends_with(pc.ascii_rtrim(chunks, ')"'), "."))
        is_abbreviation = pc.match_substring_regex(chunks.filter(has_period), self._abbreviation_pattern)
        is_simple = pc.replace_with_mask(is_simple, has_period, pc.invert(is_abbreviation))
        lines = join_lines(chunks.filter(is_simple))
        for mark in '(",;:).-/':
            lines = lines.replace(mark, f" {mark} ")
        spaced = split_lines(lines)[: is_simple.true_count]
        is_complex = pc.invert(is_simple)
        result = pc.replace_with_mask(chunks, is_simple, spaced)
        return pc.replace_with_mask(result, is_complex, self.split_by_pattern(chunks.filter(is_complex)))

    def split_by_pattern(self, chunks: pa.Array) -> pa.Array:
        """Return `chunks` with spaces between their tokens, using the full token pattern."""
        if not self._segmented:
            chunks = transform_matching(chunks, "[&@]", _decode_html_entities)
            if self._split_emphasis:
                chunks = transform_matching(chunks, "_", lambda marked: replace_all(marked, _EMPHASIS_END, r" \0"))
        tokens = self._pattern.findall(fold_width(join_lines(chunks)) + "\n", concurrent=False)
        return split_lines(" ".join(tokens))[: len(chunks)]


def _decode_html_entities(chunks: pa.Array) -> pa.Array:
    """Remove escaped tags and e-mail addresses, and decode the entities that other extractors leave: `R&amp;B`."""
    return replace_all(decode_entities(replace_all(chunks, _NON_TOKEN, " ")), "\n", " ")


def _compile_token_pattern(language: Language, protected_words: Sequence[str], *, segmented: bool) -> regex.Pattern:
    """Compile a pattern that matches each token of newline-terminated chunks, with any newlines that follow it.

    The first matching alternative takes precedence.
    """
    if segmented:
        return regex.compile(rf"\n|{_VISIBLE}+\n?")
    word_end = f"(?!{_WORD_CHARACTER})"
    clitic = f"(?i:{_build_alternation(language.clitics)}){word_end}"
    joiner = "|".join(
        [
            rf"(?!{clitic})'(?=\p{{L}})",  # O'Neill
            r"(?<=\d)[.,:](?=\d)",  # 1,200.5 and 12:30
            r"(?<=[A-Za-z0-9])(?:[&@]|(?!(?<=[a-z0-9])\.[A-Z])\.)(?=[A-Za-zºª])",  # AT&T and example.org, not end.Next
        ]
    )
    common_character = r"[A-Za-z0-9à-öø-ÿ\u3041-\u3096\u30a1-\u30fa\u4e00-\u9fff\uac00-\ud7a3]"
    alternatives = [
        rf"(?i:\L<protected_words>){word_end}" if protected_words else "",
        rf'(?:{common_character}++\n)++|[,;()"\n]|[A-Za-z]++(?=[,;)"-])',  # the most common cases, first for speed
        URL,
        EMOTICON if language.segmenter == "chinese" else "",
        rf"(?:(?:[\p{{Lu}}\p{{Ll}}]\.){{2,8}}|\p{{Lu}}\.|(?:{_build_alternation(language.abbreviations)})\.){word_end}(?!\.)",
        rf"[A-Za-z]{{1,8}}?(?={clitic})|(?<=[\w.]){clitic}" if language.clitics else "",
        rf"(?i:{_build_alternation(language.elisions)})'(?=\p{{L}})" if language.elisions else "",
        rf"[A-Za-z](?:\+\+|#){word_end}",  # C++ and C#
        rf"(?:(?<![^\n(])\.(?=\d))?{_WORD_START}{_WORD_CHARACTER}*+(?:(?:{joiner}){_WORD_CHARACTER}++)*+",
        _EMOJI,
        r"\.{2,}|-{2,}|…+|[^\s\p{C}\p{M}]",
    ]
    return regex.compile(
        f"(?:{'|'.join(filter(None, alternatives))})\\n?", protected_words=protected_words, ignore_unused=True
    )
