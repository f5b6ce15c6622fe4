"""Detects a lexicon's format from its content. Readers are imported lazily, since every evaluation imports this."""

import logging
import os
import re
from collections.abc import Callable, Iterable
from itertools import chain
from typing import TYPE_CHECKING, cast

from corpusvec.errors import CorpusvecError
from corpusvec.files.compression import open_decompressed
from corpusvec.lexicons.companion_files import find_entry_ignoring_case
from sparkutils.storage.location import Location

if TYPE_CHECKING:
    from corpusvec.lexicons.lexicon import Lexicon, Taxonomy
    from corpusvec.lexicons.synsets import WordNet

logger = logging.getLogger(__name__)

LexiconPath = str | os.PathLike[str] | Location

_SNIFF_BYTES = 1 << 16
_ENGLISH_WORDNET = re.compile(r"omw-en|english-wordnet|oewn", re.IGNORECASE)
_SIGNATURES = {
    "lmf": re.compile(rb"<LexicalResource|\A.{0,257}ustar(00| {2})", re.DOTALL),
    # A row of words, or two of the headings with which some copies start.
    "cilin": re.compile(
        rb"(^|\xbf|\xfe)\W?[A-Za-z]{2}\d\d[A-Za-z]\d\d[=#@]|(^[A-L][a-z]\d\d[A-Z]?[ \t]+[\x80-\xff].*\n){2}",
        re.MULTILINE,
    ),
    "hownet": re.compile(rb"[ \t/][A-Z]+[ \t/]+[A-Za-z]+\|"),
    "sememes": re.compile(rb"^\s*\d+\s+[A-Za-z]+\|\S+\s+\d+\s*$|\A\W*Antonym\s+\S+ [a-z]+\|", re.MULTILINE),
}


def read_lexicon(path: LexiconPath) -> "Lexicon":
    """Read the lexicon at `path`. See `read_lexicons` for the formats and errors."""
    return read_lexicons([path])[0]


def open_taxonomy(path: LexiconPath) -> "Taxonomy | None":
    """Read `path` if it is Cilin or HowNet, which can score word pairs, and otherwise return None."""
    location = Location.parse(path)
    if location.exists() and _detect_format(location)[0] in ("cilin", "hownet"):
        return cast("Taxonomy", read_lexicon(location))
    return None


def open_wordnet(path: LexiconPath) -> "WordNet | None":
    """Read `path` if it is a WordNet directory or WN-LMF, and return None if it has another format.

    Raises:
        CorpusvecError: `path` does not exist, or is a malformed or remote wordnet.
    """
    format_name, location = _resolve_path(path)
    return cast("WordNet", _READERS[format_name](location)) if format_name in ("wordnet", "lmf") else None


def read_lexicons(paths: Iterable[LexiconPath]) -> list["Lexicon"]:
    """Read lexicons, detecting the format of each.

    Args:
        paths: WordNet directories, WN-LMF files, Cilin, HowNet's glossary or neighbor lists. HowNet's sememe tables are
            ignored if its glossary is also listed.

    Returns:
        The lexicons, without duplicates.

    Raises:
        CorpusvecError: A path does not exist or is malformed, or a wordnet is not on the local disk.
    """
    detected = _resolve_paths(paths)
    lexicons = [_READERS[format_name](location) for format_name, location in detected]
    wordnets = [cast("WordNet", lexicon) for lexicon in lexicons if lexicon.kind == "wordnet"]
    return [
        _resolve_hypernyms(cast("WordNet", lexicon), wordnets) if lexicon in wordnets else lexicon
        for lexicon in lexicons
    ]


def list_lexicon_files(paths: Iterable[LexiconPath]) -> list[Location]:
    """Return the files and directories that `read_lexicons` reads for `paths`, including companion files."""
    files = []
    for format_name, location in _resolve_paths(paths):
        tables = ("WHOLE.DAT", "Antonym.txt") if format_name == "hownet" else ()
        files += [location, *filter(None, (find_entry_ignoring_case(location.parent, name) for name in tables))]
        files += _find_english_wordnets(location) if format_name == "lmf" else []
    return files


def _read_cilin(location: Location) -> "Lexicon":
    from corpusvec.lexicons import cilin

    return cilin.read_cilin(location)


def _read_hownet(location: Location) -> "Lexicon":
    from corpusvec.lexicons import hownet

    return hownet.read_hownet(location)


def _read_lists(location: Location) -> "Lexicon":
    from corpusvec.lexicons import neighbor_lists

    return neighbor_lists.read_neighbor_list(location)


def _read_lmf(location: Location) -> "Lexicon":
    from corpusvec.lexicons import lmf

    return lmf.read_lmf(location)


def _read_wordnet(location: Location) -> "Lexicon":
    from corpusvec.lexicons import wordnet

    return wordnet.read_wordnet(location)


_READERS: dict[str, Callable[[Location], "Lexicon"]] = {
    "cilin": _read_cilin,
    "hownet": _read_hownet,
    "lists": _read_lists,
    "lmf": _read_lmf,
    "wordnet": _read_wordnet,
}


def _resolve_hypernyms(wordnet: "WordNet", other_wordnets: list["WordNet"]) -> "WordNet":
    """Add the hypernyms of an English wordnet to an Open Multilingual Wordnet file, which contains none."""
    providers = chain(
        (other for other in other_wordnets if other is not wordnet),
        map(open_wordnet, _find_english_wordnets(wordnet.source)),
    )
    while wordnet.requires and (provider := next(filter(None, providers), None)):
        wordnet = wordnet.with_hypernyms_from(provider)
    if wordnet.requires:
        logger.warning(
            "%s takes its hypernyms from %s, which was not found: put it in the same directory, or add WordNet 3.0",
            wordnet.source,
            wordnet.requires[0],
        )
    return wordnet


def _find_english_wordnets(source: Location) -> list[Location]:
    """Search the directory of `source`, and its parent in an OMW release, which has one directory per language."""
    candidates = source.parent.list_children()
    if source.parent.name.startswith("omw"):
        candidates = candidates + source.parent.parent.list_children()
    return [path for path in candidates if _ENGLISH_WORDNET.match(path.name) and path not in (source, source.parent)]


def _resolve_paths(paths: Iterable[LexiconPath]) -> list[tuple[str, Location]]:
    paths = list(paths)
    formats = [_detect_format(Location.parse(path))[0] if Location.parse(path).exists() else None for path in paths]
    lexicon_paths = [
        path
        for path, format_name in zip(paths, formats, strict=True)
        if format_name != "sememes" or "hownet" not in formats
    ]
    return list(dict.fromkeys(map(_resolve_path, lexicon_paths)))


def _resolve_path(path: LexiconPath) -> tuple[str, Location]:
    if not Location.parse(path).exists():
        raise CorpusvecError(f"{path}: no such lexicon")
    format_name, location = _detect_format(Location.parse(path))
    if format_name == "sememes":
        raise CorpusvecError(f"{path} is a HowNet sememe table: pass the glossary.dat in the same directory")
    if format_name in ("wordnet", "lmf") and not location.is_local:
        raise CorpusvecError(f"{path}: a wordnet must be on the driver's local disk")
    return format_name, location


def _detect_format(location: Location) -> tuple[str, Location]:
    """Return the name of the format, and the file or directory to pass to its reader."""
    if location.is_directory():
        for directory in (location, location / "dict"):
            if (directory / "data.noun").exists():
                return "wordnet", directory
        glossary = find_entry_ignoring_case(location, "glossary.dat")
        return ("hownet", glossary) if glossary else ("lmf", location)
    with open_decompressed(location) as content:
        head = content.read(_SNIFF_BYTES).replace(b"\0", b"")
    matches = (format_name for format_name, signature in _SIGNATURES.items() if signature.search(head))
    return next(matches, "lists"), location
