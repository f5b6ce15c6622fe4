"""Converts Traditional Chinese to Simplified with OpenCC."""

import re
from collections.abc import Callable
from functools import cache

import opencc

VARIANT_MARKUP = r"-\{[^{}\n]*?(?i:zh-hans|zh-cn) ?:([^;{}\n]*)[^{}\n]*\}-"
"""Other extractors leave `-{zh-hans:…;zh-hant:…}-` in their plain text. The group is the Simplified form."""

# These also occur in Simplified text, with other meanings: 乾坤, 哪吒, 宫商角徵羽.
_IN_BOTH_SCRIPTS = "乾吒夥徵拚捱摺榘菸薹袷醣麴麽苧剋釐蒐昇陞甦瞭藉"
# These are unchanged in some words, which OpenCC recognizes only in Traditional script: 乾縣, but not 乾县.
_CONTEXT_DEPENDENT = re.compile("[乾徵瞭藉]")
_CONTEXT_WINDOW = re.compile(f".{{0,3}}{_CONTEXT_DEPENDENT.pattern}.{{0,3}}")
# Taiwanese usage also writes the particle 着 as 著. Words in which it means "write" or "notable" are excluded.
_PARTICLE = re.compile("著(?<![显土名巨专论原编译合所遗昭卓撰拙]著)(?![名作有称述者书录])")


@cache
def _load_simplifier() -> tuple[Callable[[str], str], re.Pattern[str]]:
    """Return OpenCC's conversion function, and a pattern for the characters that occur only in Traditional text."""
    convert = opencc.OpenCC("t2s").convert
    characters = "\n".join(map(chr, range(0x3400, 0xA000)))
    changed = (old for old, new in zip(characters, convert(characters), strict=True) if old != new)
    return convert, re.compile(f"[{''.join(old for old in changed if old not in _IN_BOTH_SCRIPTS)}]")


@cache
def _load_traditional_converter() -> Callable[[str], str]:
    return opencc.OpenCC("s2t").convert


def _restore_traditional_context(line: str) -> str:
    """Convert the context of ambiguous characters to Traditional, so that OpenCC recognizes it in mixed text."""
    if not _CONTEXT_DEPENDENT.search(line):
        return line
    return _CONTEXT_WINDOW.sub(lambda window: _load_traditional_converter()(window[0]), line)


def to_simplified(text: str) -> str:
    """Convert the lines of `text` that contain a Traditional-only character. Other lines are unchanged."""
    convert, traditional_character = _load_simplifier()
    lines = text.split("\n")
    traditional_indices = [index for index, match in enumerate(map(traditional_character.search, lines)) if match]
    if not traditional_indices:
        return text
    converted = convert(
        "\n".join(_restore_traditional_context(lines[index].replace("\0", " ")) for index in traditional_indices)
    )
    for index, line in zip(traditional_indices, _PARTICLE.sub("着", converted).split("\n"), strict=True):
        lines[index] = line
    return "\n".join(lines)
