"""A wordnet of any language, independent of its file format."""

import contextlib
from collections.abc import Callable
from functools import cached_property
from typing import Literal, TypedDict, cast

import numpy as np
import orjson
from scipy.sparse import csr_array

from corpusvec.bundled import get_cache_directory
from corpusvec.lexicons.lexicon import Lexicon
from sparkutils.storage.location import Location
from sparkutils.storage.manifests import compute_fingerprint, describe_files

_CACHE_VERSION = 2
_CONCEPT_HYPERNYM_LEVELS = 3


class SynsetDatabase(TypedDict):
    """The contents of a wordnet in a JSON-serializable form. Synsets are numbered from 0."""

    senses: dict[str, list[int]]
    """Each lemma's synsets, the most frequent first."""
    parts_of_speech: list[str]
    glosses: list[str]
    hypernyms: list[tuple[int, int]]
    """(synset, hypernym) pairs. The head of a satellite adjective is treated as its hypernym."""
    related: list[tuple[str, str]]
    antonyms: list[tuple[str, str]]
    forms: dict[str, str]
    """The lemma of each irregular form."""
    endings: list[tuple[str, str, str]]
    """Regular inflection rules, as (part of speech, inflected ending, lemma ending)."""
    offsets: list[str]
    """Each synset's name in Princeton WordNet, such as `02084071-n`, if it has one."""
    ilis: list[str]
    """Each synset's name in the interlingual index, if it has one."""
    requires: list[str]
    """The ids of the wordnets whose hypernyms are required but not yet included."""


class WordNet(Lexicon):
    """The wordnet `database`, read from `source`."""

    kind = "wordnet"

    def __init__(self, source: Location, database: SynsetDatabase) -> None:
        super().__init__(source, database["senses"])
        self._database = database

    @property
    def requires(self) -> list[str]:
        """The ids of the wordnets whose hypernyms are required but not yet included."""
        return self._database["requires"]

    def with_hypernyms_from(self, provider: "WordNet") -> "WordNet":
        """Return a copy with the hypernyms of `provider` added, if the two wordnets' synsets match."""
        return WordNet(self.source, inherit_hypernyms(self._database, provider._database))

    def get_links(self, relation: str) -> csr_array:
        if relation == "synonyms":
            return self._link_group_members(self._senses, self._senses)
        if relation == "hypernyms":
            return self._link_group_members(self._senses @ (self._hypernyms + self._hypernyms.T), self._senses)
        if relation == "antonyms":
            return self._build_symmetric_links(self._database["antonyms"])
        if relation == "indirect antonyms":
            linked = self._link_group_members(self.get_links("antonyms") @ self._senses, self._senses)
            return linked.maximum(linked.T)
        if relation == "related":
            return self._build_symmetric_links(self._database["related"])
        return super().get_links(relation)

    def get_concepts(self) -> csr_array:
        level = total = self._senses
        for _ in range(_CONCEPT_HYPERNYM_LEVELS):
            level = level @ self._hypernyms
            total = total + level
        return total

    def describe(self, word: str) -> str:
        """Return the glosses, synonyms, derived forms and hypernyms of `word`, one per line, or "" if it is unknown.

        For an inflected form, return its lemma followed by the lemma's description.
        """
        if word not in self.index:
            return f"{lemma}\n{self.describe(lemma)}" if (lemma := self.find_lemma(word)) else ""
        row = self.index[word]
        links = self._description_links
        linked_words = [
            self.words[other] for other in links.indices[links.indptr[row] : links.indptr[row + 1]] if other != row
        ]
        glosses = [self._database["glosses"][synset] for synset in self._database["senses"][word]]
        return "\n".join([*glosses, *(other.replace("_", " ") for other in linked_words)])

    def find_lemma(self, form: str) -> str | None:
        senses, parts = self._database["senses"], self._database["parts_of_speech"]
        if form in senses:
            return None
        lemmas = [self._database["forms"].get(form, "")]
        for part, ending, stem_ending in self._database["endings"]:
            if form.endswith(ending):
                lemma = form.removesuffix(ending) + stem_ending
                if any(parts[synset] == part for synset in senses.get(lemma, ())):
                    lemmas.append(lemma)
        return next((lemma for lemma in lemmas if lemma in senses), None)

    @cached_property
    def _description_links(self) -> csr_array:
        synsets_and_hypernyms = self._senses + self._senses @ self._hypernyms
        links = self._link_group_members(synsets_and_hypernyms, self._senses) + self.get_links("related")
        return links.sorted_indices()

    @cached_property
    def _senses(self) -> csr_array:
        """The word-by-synset membership matrix."""
        lists = self._database["senses"].values()
        ends = np.cumsum([0, *map(len, lists)])
        synsets = [synset for synsets in lists for synset in synsets]
        shape = len(self.words), len(self._database["glosses"])
        return csr_array((np.ones(ends[-1], np.float32), synsets, ends), shape)

    @cached_property
    def _hypernyms(self) -> csr_array:
        child, parent = np.array(self._database["hypernyms"], int).reshape(-1, 2).T
        return csr_array((np.ones(len(child), np.float32), (child, parent)), (self._senses.shape[1],) * 2)


def inherit_hypernyms(database: SynsetDatabase, provider: SynsetDatabase) -> SynsetDatabase:
    """Return `database` with the hypernyms of `provider`, the wordnet that it translates.

    Untranslated synsets are added without words. If at most half of the synsets match, `database` is returned as is.
    """
    names: Literal["ilis", "offsets"] = "ilis" if any(provider["ilis"]) else "offsets"
    synset_by_name = {name: synset for synset, name in enumerate(database[names]) if name}
    # Another release of Princeton WordNet has other offsets, and only a few agree by chance.
    if provider["requires"] or 2 * len(synset_by_name.keys() & set(provider[names])) <= len(synset_by_name):
        return database
    merged_indices = [
        synset_by_name.get(name, len(database["glosses"]) + synset) for synset, name in enumerate(provider[names])
    ]
    inherited = {(merged_indices[child], merged_indices[parent]) for child, parent in provider["hypernyms"]}
    merged = database.copy()
    merged["hypernyms"] = sorted(inherited.union((child, parent) for child, parent in database["hypernyms"]))
    merged["glosses"] = database["glosses"] + [""] * len(merged_indices)
    merged["requires"] = []
    return merged


def load_cached_database(source: Location, parse: Callable[[Location], SynsetDatabase]) -> SynsetDatabase:
    """Return `parse(source)`, which takes seconds, from a disk cache that is valid until `source` changes."""
    key = compute_fingerprint({"version": _CACHE_VERSION, "files": describe_files([source])})
    cache_file = Location.parse(get_cache_directory() / "wordnets" / f"{key}.json")
    with contextlib.suppress(OSError, orjson.JSONDecodeError):
        return cast(SynsetDatabase, orjson.loads(cache_file.read()))
    database = parse(source)
    with contextlib.suppress(OSError):
        cache_file.write(orjson.dumps(database))
    return database
