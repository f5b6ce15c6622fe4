"""Reads Princeton WordNet's database directory, in the format of the manual page wndb(5WN)."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from corpusvec.errors import CorpusvecError
from corpusvec.files.encoding import read_lines
from corpusvec.lexicons.synsets import SynsetDatabase, WordNet, load_cached_database
from sparkutils.storage.location import Location

_FILE_NAME_BY_POS = {"a": "adj", "r": "adv", "n": "noun", "v": "verb"}
# The rules of detachment of morphy(7WN), and -ves.
_ENDINGS = {
    "n": "s: ses:s ves:f xes:x zes:z ches:ch shes:sh men:man ies:y",
    "v": "s: ies:y es:e es: ed:e ed: ing:e ing:",
    "a": "er: est: er:e est:e",
}
_SYNTACTIC_MARKER = re.compile(r"\(.*\)$")  # As in `galore(ip)`.
_EXAMPLE = re.compile(r'".*?"')


class Synset(NamedTuple):
    """One line of a data file: whether it `is_satellite` (an adjective), and its `lemmas`, `pointers` and `gloss`."""

    is_satellite: bool
    lemmas: list[str]
    pointers: list[tuple[str, str, str]]
    """The symbol, the synset pointed to, and the numbers of the two lemmas as four hexadecimal digits."""
    gloss: str


def read_wordnet(directory: Location) -> WordNet:
    """Read the WordNet database in `directory`. Raise `CorpusvecError` if it is incomplete or malformed."""
    return WordNet(directory, load_cached_database(directory, _parse))


def _parse(directory: Location) -> SynsetDatabase:
    try:
        return _build_database(directory)
    except (ValueError, LookupError) as error:
        raise CorpusvecError(f"{directory} is not a valid WordNet database: {error!r}") from None


def _build_database(directory: Location) -> SynsetDatabase:
    synsets = {
        f"{line[:8]}-{part}": _parse_synset(line)
        for part, name in _FILE_NAME_BY_POS.items()
        for line in _read_data_lines(directory / f"data.{name}")
    }
    synset_indices = {offset: index for index, offset in enumerate(synsets)}

    def find_word_pairs(*symbols: str) -> list[tuple[str, str]]:
        pairs = {
            (synset.lemmas[int(lemma_numbers[:2], 16) - 1], synsets[target].lemmas[int(lemma_numbers[2:], 16) - 1])
            for synset in synsets.values()
            for symbol, target, lemma_numbers in synset.pointers
            if symbol in symbols and lemma_numbers != "0000"
        }
        return sorted(pairs)

    # Only the index files have each lemma's senses in their order of frequency.
    senses: dict[str, list[int]] = {}
    for part in "nvar":
        for lemma, _, count, *fields in map(
            str.split, _read_data_lines(directory / f"index.{_FILE_NAME_BY_POS[part]}")
        ):
            senses.setdefault(lemma, []).extend(synset_indices[f"{offset}-{part}"] for offset in fields[-int(count) :])
    exceptions = (
        line.split() for part in "rnva" for line in _read_data_lines(directory / f"{_FILE_NAME_BY_POS[part]}.exc")
    )
    return SynsetDatabase(
        senses=senses,
        parts_of_speech=[offset[-1] for offset in synsets],
        glosses=[synset.gloss for synset in synsets.values()],
        hypernyms=sorted(
            (synset_indices[offset], synset_indices[target])
            for offset, synset in synsets.items()
            for symbol, target, _ in synset.pointers
            if symbol in (("&",) if synset.is_satellite else ("@", "@i"))
        ),
        related=find_word_pairs("+", "\\"),
        antonyms=find_word_pairs("!"),
        forms={form: lemma for form, lemma, *_ in exceptions},
        endings=[(part, *rule.partition(":")[::2]) for part, rules in _ENDINGS.items() for rule in rules.split()],
        offsets=list(synsets),
        ilis=[],
        requires=[],
    )


def _read_data_lines(file: Location) -> Iterator[str]:
    """Yield the lines of `file`, skipping the license header, whose lines start with a space."""
    return (line for line in read_lines(file) if not line[:1].isspace())


def _parse_synset(line: str) -> Synset:
    data, gloss = line.split("|", 1)
    _, _, synset_type, count, *fields = data.split()
    end = 2 * int(count, 16)
    lemmas = [_SYNTACTIC_MARKER.sub("", lemma).lower() for lemma in fields[:end:2]]
    pointers = (fields[start : start + 4] for start in range(end + 1, end + 1 + 4 * int(fields[end]), 4))
    return Synset(
        synset_type == "s",
        lemmas,
        [
            (symbol, f"{offset}-{part.replace('s', 'a')}", lemma_numbers)
            for symbol, offset, part, lemma_numbers in pointers
        ],
        _EXAMPLE.sub("", gloss).strip().strip("; "),
    )
