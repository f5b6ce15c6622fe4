"""Compiles the names of tags, namespaces and templates to the scanner's lookup tables."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from importlib import resources

import numpy as np

from corpusvec.text.markup import scanner, templates

_NAMESPACES = "file, image, media, category, simple"
"""Links to these namespaces are removed. `namespaces.tsv` lists their localized names."""
_FILE_TYPES = "jpg, jpeg, png, svg, gif, tif, tiff, webp, xcf, pdf, djvu, ogg, ogv, oga, webm, wav, flac, mp3, mid, stl"

_HIDDEN_TAGS = (
    "ref, references, math, chem, ce, gallery, imagemap, timeline, score, graph, hiero, mapframe, maplink, source, "
    "syntaxhighlight, pre, templatedata, includeonly, inputbox, categorytree, indicator, table, style, script, rt, rp"
)
"""Removed together with their content."""
_BLOCK_TAGS = (
    "br, p, div, center, blockquote, poem, hr, ul, ol, li, dl, dt, dd, tr, td, th, caption, tbody, thead, "
    "h1, h2, h3, h4, h5, h6"
)
_INLINE_TAGS = (
    "b, i, u, s, em, strong, big, small, sub, span, font, tt, code, kbd, samp, var, cite, abbr, dfn, q, del, ins, "
    "strike, mark, time, data, bdi, bdo, wbr, ruby, rb, rtc, noinclude, onlyinclude, section, templatestyles"
)

_VARIANTS = ("zh-hant, zh-tw, zh-hk, zh-mo, sr-el, sr-ec", "zh, zh-sg, zh-my", "zh-cn", "zh-hans")
"""The codes in `-{zh-hans:…;zh-hant:…}-`, in increasing order of preference."""

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")

Entry = tuple[int, Iterable[str], int, int]
"""A name kind, names of that kind, their action and the action's value."""


@lru_cache(maxsize=16)
def build_scanner_tables(lang: str, namespaces: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Build the scanner's tables for one wiki.

    Args:
        lang: The language code.
        namespaces: The dump's local names of the file and category namespaces.

    Returns:
        Rows of (name hash, action, value) sorted by hash, and the compiled formats. A template's value is the offset of
        its format.
    """
    rows = {}
    formats = bytearray([scanner.END])
    entries = [*_iter_namespace_entries(lang, namespaces), *_iter_tag_entries(), *_iter_template_entries(lang, formats)]
    for kind, names, action, value in entries:
        for name in names:
            # The key ignores the case of ASCII letters only.
            cases = [] if name.isascii() else [name.lower(), name.upper(), name.capitalize(), name.title()]
            for form in {name, *cases}:
                text = np.frombuffer(bytearray(form.encode()), np.uint8)
                rows[scanner.hash_name(text, 0, len(text), kind)] = action, value
    return np.array([(key, *rows[key]) for key in sorted(rows)], np.int64), np.frombuffer(formats, np.uint8)


def _iter_namespace_entries(lang: str, dump_namespaces: tuple[str, ...]) -> Iterator[Entry]:
    """Yield the namespaces of all languages, as a file may not declare its language. Those of `lang` override them."""
    lines = (resources.files(__package__) / "namespaces.tsv").read_text("utf-8").splitlines()
    table = [line.split("\t") for line in lines if not line.startswith("#")]
    yield scanner.NAMESPACE, {name for _, *names in table for name in names}, scanner.FOREIGN, 0
    local_names = [name for codes, *names in table if lang in codes.split() for name in names]
    yield scanner.NAMESPACE, [*_NAMESPACES.split(", "), *local_names, *dump_namespaces], scanner.HIDDEN, 0
    yield scanner.FILE_TYPE, _FILE_TYPES.split(", "), scanner.HIDDEN, 0


def _iter_tag_entries() -> Iterator[Entry]:
    yield scanner.TAG, _HIDDEN_TAGS.split(", "), scanner.HIDDEN, 0
    yield scanner.TAG, _BLOCK_TAGS.split(", "), scanner.BLOCK, 0
    yield scanner.TAG, _INLINE_TAGS.split(", "), scanner.INLINE, 0
    yield scanner.TAG, ["sup"], scanner.SUPERSCRIPT, 0
    yield scanner.TAG, ["nowiki"], scanner.LITERAL, 0
    for rank, names in enumerate(_VARIANTS, 1):
        yield scanner.VARIANT, names.split(", "), scanner.NUMBERED, rank


def _get_template_kind(name: str) -> int:
    return scanner.TEMPLATE_PREFIX if name.endswith("-*") else scanner.TEMPLATE


def _iter_template_entries(lang: str, formats: bytearray) -> Iterator[Entry]:
    """Yield the entries of templates and their arguments, appending each template's compiled format to `formats`."""
    numbers = {str(number): number for number in range(1, scanner.MAX_POSITIONAL_ARGUMENTS + 1)}

    def compile_placeholder(placeholder: re.Match[str]) -> str:
        arguments = [numbers.setdefault(name, len(numbers) + 1) for name in placeholder[1].removesuffix("?").split("|")]
        opcode = scanner.REQUIRE if placeholder[1].endswith("?") else scanner.SHOW
        return chr(opcode) + chr(scanner.SHOW_FALLBACK).join(map(chr, arguments))

    for name in templates.HIDDEN.split(", "):
        yield _get_template_kind(name), [name.removesuffix("-*")], scanner.HIDDEN, 0
    yield scanner.TEMPLATE, templates.MEASURES.split(", "), scanner.MEASURE, 0
    for format_string, names in [
        *templates.COMMON_FORMATS.items(),
        *templates.FORMATS_BY_LANGUAGE.get(lang, {}).items(),
    ]:
        for name in names.split(", "):
            yield _get_template_kind(name), [name.removesuffix("-*")], scanner.FORMAT, len(formats)
            formats += _PLACEHOLDER.sub(compile_placeholder, format_string.replace("{name}", name)).encode() + bytes(
                [scanner.END]
            )
    for name, number in numbers.items():
        yield scanner.ARGUMENT, [name], scanner.NUMBERED, number
