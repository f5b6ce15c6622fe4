"""Reads HowNet 2000, which defines words by sememes."""

import re
from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from corpusvec.errors import CorpusvecError
from corpusvec.files.encoding import read_text
from corpusvec.lexicons.companion_files import find_entry_ignoring_case
from corpusvec.lexicons.lexicon import Taxonomy, iter_records
from corpusvec.lexicons.sememes import (
    FIRST_SYMBOL,
    MAX_ITEMS,
    TIE_TOLERANCE,
    SememeHierarchy,
    compute_definition_similarity,
    score_candidate_definitions,
)
from corpusvec.native.kernels import map_in_threads
from sparkutils.storage.location import Location

_ROW = re.compile(r"(?P<word>\S.{0,200}?)[\s/]++[A-Z]+[\s/]++(?![A-Z]+\s)(?P<definition>\S.*)")
_ITEM = re.compile(r"(?:(?P<role>[A-Za-z]+)=)?(?P<symbol>[#%$*+&~@?!^]*)(?P<name>.+)")
_ANTONYMS = re.compile(r"(\w+\|\w+)[ \t]+(\w+\|\w+)")
_SENTIMENT_SEMEMES = ("desired|良", "undesired|莠")
_MAX_SEMEMES = 10_000
"""The limit on sememes and literals together. Their similarities are stored in a dense square matrix."""


class Definition(NamedTuple):
    """A parsed definition, and whether it is that of a `function_word`."""

    function_word: bool
    items: tuple[tuple[int, int], ...]
    """The sorted (key, sememe id) pairs."""


class HowNet(Taxonomy):
    """The HowNet glossary.

    Args:
        source: The glossary file.
        senses: The (word, definition text) pairs.
        sememes: The sememe trees.
        antonym_sememes: The pairs of opposite sememes.

    Raises:
        CorpusvecError: A definition is empty or too long, or there are too many sememes.
    """

    kind = "hownet"

    def __init__(
        self,
        source: Location,
        senses: list[tuple[str, str]],
        sememes: SememeHierarchy,
        antonym_sememes: list[tuple[str, str]],
    ) -> None:
        super().__init__(source, (word for word, _ in senses))
        self._sememes = sememes
        self._antonym_sememes = antonym_sememes
        self._keys: dict[str, int] = {}
        parsed = {text: self._parse(text) for text in dict.fromkeys(text for _, text in senses)}
        self._definitions = list(dict.fromkeys(parsed[text] for _, text in senses))
        self._senses = self._build_membership_matrix((word, parsed[text], 1) for word, text in senses).astype(bool)
        if len(sememes.names) > _MAX_SEMEMES:
            raise CorpusvecError(f"{source} uses over {_MAX_SEMEMES:,} sememes and literals: expected HowNet 2000")

    def get_links(self, relation: str) -> csr_array:
        if relation == "antonyms":
            return self._build_antonym_links()
        return self._nearest_neighbors if relation == "synonyms" else super().get_links(relation)

    def get_concepts(self) -> csr_array:
        _, items, bounds, _ = self._kernel_arrays
        shape = len(bounds), len(self._sememes.names)
        definition_sememes = csr_array((np.ones(len(items), np.float32), items[:, 1], [0, *bounds[:, 3]]), shape)
        return self._senses @ (definition_sememes @ self._sememes.build_ancestor_matrix()).minimum(1)

    def _compute_similarity(self, first: str, second: str) -> float:
        first_senses, second_senses = (self._get_senses(self.index[word]) for word in (first, second))
        return max(
            compute_definition_similarity(*self._kernel_arrays, one, other)
            for one in first_senses
            for other in second_senses
        )

    def _get_senses(self, row: int) -> list[int]:
        return list(self._senses.indices[self._senses.indptr[row] : self._senses.indptr[row + 1]].tolist())

    @cached_property
    def _nearest_neighbors(self) -> csr_array:
        """Links from each word to the other words that are tied for its highest similarity."""
        senses = self._senses
        arrays = self._kernel_arrays
        is_shared = senses.sum(axis=0) > 1

        def find_nearest(row: int) -> tuple[float, np.ndarray]:
            word_senses = self._get_senses(row)
            if is_shared[word_senses].any():  # Another word has an identical definition.
                return 1.0, np.array(word_senses)
            candidates = np.ones(len(is_shared), bool)
            candidates[word_senses] = False
            scores = np.max([score_candidate_definitions(*arrays, sense, candidates) for sense in word_senses], axis=0)
            return scores.max(), np.flatnonzero(scores >= max(scores.max() - TIE_TOLERANCE, TIE_TOLERANCE))

        blocks = np.array_split(np.arange(len(self.words)), 64)
        block_results = map_in_threads(lambda rows: [find_nearest(row) for row in rows], blocks)
        scores, tied = zip(*(result for block in block_results for result in block), strict=True)
        ends = np.cumsum([0, *map(len, tied)])
        nearest_definitions = csr_array((np.ones(ends[-1], bool), np.concatenate(tied), ends), senses.shape)
        return (
            self._link_group_members(nearest_definitions, senses)
            .multiply(np.array(scores, np.float32).round(6)[:, None])
            .tocsr()
        )

    def _build_antonym_links(self) -> csr_array:
        """Link words whose definitions differ in exactly one pair of opposite sememes, ignoring sentiment sememes."""
        find_id = self._sememes.find_id
        sentiment_items = {(0, find_id(name)) for name in _SENTIMENT_SEMEMES}
        core_items = [frozenset(definition.items) - sentiment_items for definition in self._definitions]
        definitions_by_core = defaultdict(list)
        for row, items in enumerate(core_items):
            definitions_by_core[items].append(row)
        antonym_items = {(0, find_id(one)): (0, find_id(other)) for one, other in self._antonym_sememes}
        pairs = [
            (row, other)
            for row, items in enumerate(core_items)
            for item in items & antonym_items.keys()
            for other in definitions_by_core.get(items - {item} | {antonym_items[item]}, ())
        ]
        first_definitions, second_definitions = np.array(pairs, int).reshape(-1, 2).T
        linked = self._link_group_members(self._senses[:, first_definitions], self._senses[:, second_definitions])
        return linked.maximum(linked.T)

    @cached_property
    def _kernel_arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The `table`, `items`, `bounds` and `is_function_word` arguments of the kernels in `sememes`."""
        items = np.array([item for definition in self._definitions for item in definition.items], np.int64)
        offsets = np.cumsum([0, *(len(definition.items) for definition in self._definitions)])
        starts = offsets[:-1]
        parts = [starts + np.add.reduceat(items[:, 0] < limit, starts, dtype=int) for limit in (1, FIRST_SYMBOL)]
        is_function_word = np.array([definition.function_word for definition in self._definitions])
        return (
            self._sememes.compute_similarities(),
            items,
            np.column_stack([starts, *parts, offsets[1:]]),
            is_function_word,
        )

    def _parse(self, text: str) -> Definition:
        items = set()
        for part in text.strip("{}").split(","):
            if item := _ITEM.fullmatch(part.strip()):
                key = item["role"] or item["symbol"]
                code = self._keys.setdefault(key, len(self._keys) + (1 if item["role"] else FIRST_SYMBOL)) if key else 0
                items.add((code, self._sememes.intern_name(item["name"])))
        if not 0 < len(items) <= MAX_ITEMS:
            raise CorpusvecError(f"{self.source}: the definition {text[:60]!r} needs 1 to {MAX_ITEMS} items")
        return Definition(text.startswith("{"), tuple(sorted(items)))


def read_hownet(file: Location) -> HowNet:
    """Read the glossary `file`, with WHOLE.DAT and the optional Antonym.txt from its directory.

    Raises:
        CorpusvecError: WHOLE.DAT is missing, or a file is malformed.
    """
    sememe_file, antonym_file = (find_entry_ignoring_case(file.parent, name) for name in ("WHOLE.DAT", "Antonym.txt"))
    if not sememe_file:
        raise CorpusvecError(
            f"{file} is HowNet's glossary, which needs the sememe table WHOLE.DAT in the same directory"
        )
    rows = iter_records(file, _ROW, "a word, its part of speech and its definition")
    senses = [(row["word"], row["definition"]) for row in rows]
    return HowNet(
        file, senses, SememeHierarchy(sememe_file), _ANTONYMS.findall(read_text(antonym_file)) if antonym_file else []
    )
