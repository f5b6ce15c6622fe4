"""Reads WN-LMF, the XML format of Open English WordNet and the Open Multilingual Wordnet."""

import re
import tarfile
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError, parse

from corpusvec.errors import CorpusvecError
from corpusvec.files.compression import open_decompressed
from corpusvec.lexicons.synsets import SynsetDatabase, WordNet, inherit_hypernyms, load_cached_database
from sparkutils.storage.location import Location

_MAX_BYTES = 2 << 30
_XML_NAME = re.compile(r"(?:.*/)?[^./][^/]*\.xml(\.gz|\.xz)?")
_OFFSET = re.compile(r"\d{8}-[nvars]$")


def read_lmf(source: Location) -> WordNet:
    """Read a wordnet from `source`, which is an XML file, a tar archive or a directory.

    Raises:
        CorpusvecError: `source` is malformed, or contains wordnets of several languages.
    """
    return WordNet(source, load_cached_database(source, _parse))


def _parse(source: Location) -> SynsetDatabase:
    error_prefix = f"{source} is neither a WordNet or HowNet directory nor valid WN-LMF"
    try:
        lexicons = [lexicon for root in _iter_documents(source) if root.tag == "LexicalResource" for lexicon in root]
        if not lexicons:
            raise CorpusvecError(f"{error_prefix}: it contains no lexicon")
        required = {(name, lexicon.get("language")) for lexicon in lexicons for name in _get_required_ids(lexicon)}
        providers = [
            lexicon
            for lexicon in lexicons
            if any(lexicon.get("id") == name and lexicon.get("language") != language for name, language in required)
        ]
        main_lexicons = [lexicon for lexicon in lexicons if lexicon not in providers]
        if len(languages := sorted({lexicon.attrib["language"] for lexicon in main_lexicons})) > 1:
            raise CorpusvecError(f"{source} contains wordnets of {', '.join(languages)}: pass the file of one language")
        return (
            inherit_hypernyms(_build_database(main_lexicons), _build_database(providers))
            if providers
            else _build_database(main_lexicons)
        )
    except (ParseError, tarfile.TarError, LookupError, ValueError) as error:
        raise CorpusvecError(f"{error_prefix}: {error}") from None


def _iter_documents(source: Location) -> Iterator[Element]:
    if source.is_directory():
        for file in source.list_children(recursive=True):
            if _XML_NAME.fullmatch(file.name):
                yield from _iter_documents(file)
        return
    with open_decompressed(source, _MAX_BYTES) as content:
        if content.peek(262)[257:262] != b"ustar":
            yield parse(content).getroot()
            return
        with tarfile.open(fileobj=content, mode="r|") as archive:
            for member in archive:
                if member.isfile() and _XML_NAME.fullmatch(member.name) and (xml := archive.extractfile(member)):
                    yield parse(xml).getroot()


def _get_required_ids(lexicon: Element) -> list[str]:
    """Return the ids of the lexicons that `lexicon` requires: the attribute `id` up to WN-LMF 1.3, and then `ref`."""
    return [element.get("ref") or element.attrib["id"] for element in lexicon.findall("Requires")]


def _build_database(lexicons: list[Element]) -> SynsetDatabase:
    synsets = [element for lexicon in lexicons for element in lexicon if element.tag.endswith("Synset")]
    entries = [
        (_get_written_form(lemma), entry)
        for lexicon in lexicons
        for entry in lexicon.findall("LexicalEntry")
        for lemma in entry.findall("Lemma")
    ]
    synset_indices = {synset.attrib["id"]: index for index, synset in enumerate(synsets)}
    senses = [(lemma, sense) for lemma, entry in entries for sense in entry.findall("Sense")]
    lemma_by_sense = {sense.attrib["id"]: lemma for lemma, sense in senses}
    synsets_by_lemma: dict[str, list[int]] = {}
    members: list[list[str]] = [[] for _ in synsets]
    for lemma, sense in senses:
        synset = synset_indices[sense.attrib["synset"]]
        synsets_by_lemma.setdefault(lemma, []).append(synset)
        members[synset].append(lemma)

    def find_synset_pairs(*names: str) -> list[tuple[int, int]]:
        return [
            (origin, synset_indices[target])
            for origin, synset in enumerate(synsets)
            for target in _get_relation_targets(synset, names)
            if target in synset_indices
        ]

    def find_word_pairs(*names: str) -> list[tuple[str, str]]:
        pairs = [
            (lemma, lemma_by_sense[target])
            for lemma, sense in senses
            for target in _get_relation_targets(sense, names)
            if target in lemma_by_sense
        ]
        return pairs + [
            (first_word, second_word)
            for origin, target in find_synset_pairs(*names)
            for first_word in members[origin]
            for second_word in members[target]
        ]

    parts_of_speech = [synset.get("partOfSpeech", "") for synset in synsets]
    hypernyms = find_synset_pairs("hypernym", "instance_hypernym")
    hypernyms += [(child, parent) for parent, child in find_synset_pairs("hyponym", "instance_hyponym")]
    hypernyms += [
        (satellite, head) for satellite, head in find_synset_pairs("similar") if parts_of_speech[satellite] == "s"
    ]
    # The ILI value `in` marks a new concept, which no other wordnet has.
    ilis = ["" if synset.get("ili") == "in" else synset.get("ili", "") for synset in synsets]
    included = {lexicon.get("id") for lexicon in lexicons}
    required = {name for lexicon in lexicons for name in _get_required_ids(lexicon)} - included
    return SynsetDatabase(
        senses=synsets_by_lemma,
        parts_of_speech=parts_of_speech,
        glosses=[" ".join((gloss.text or "").strip() for gloss in synset.findall("Definition")) for synset in synsets],
        hypernyms=sorted(set(hypernyms)),
        related=find_word_pairs("derivation", "pertainym"),
        antonyms=find_word_pairs("antonym"),
        forms={_get_written_form(form): lemma for lemma, entry in entries for form in entry.findall("Form")},
        endings=[],
        offsets=[match[0].replace("s", "a") if (match := _OFFSET.search(name)) else "" for name in synset_indices],
        ilis=ilis,
        # Files from before WN-LMF 1.1 cannot declare their requirements.
        requires=sorted(required) or (["omw-en"] if any(ilis) and not hypernyms else []),
    )


def _get_written_form(form: Element) -> str:
    return form.attrib["writtenForm"].lower().replace(" ", "_")


def _get_relation_targets(element: Element, names: tuple[str, ...]) -> list[str]:
    return [relation.attrib["target"] for relation in element if relation.get("relType") in names]
