"""Tongyici Cilin Extended, and the similarity of Tian and Zhao (2010)."""

import math
import re
from collections import defaultdict
from itertools import pairwise

from scipy.sparse import csr_array

from corpusvec.lexicons.lexicon import Taxonomy, iter_records
from sparkutils.storage.location import Location

# Some copies have a heading for each class: the start of a code, with no flag, and a name.
_ROW = re.compile(
    r'"?(?:(?P<code>[a-z]{2}\d\d[a-z]\d\d[=#@])(?P<words>.*)|[a-z](?:[a-z](?:\d\d[a-z]?)?)?[\s,;"]+.*[^\0-\x7f].*)',
    re.IGNORECASE,
)
_LEVEL_ENDS = (1, 2, 4, 5, 7)
_COEFFICIENTS = (0.65, 0.8, 0.9, 0.96)
_UNRELATED_SIMILARITY = 0.1
_SIMILARITY_BY_FLAG = {"=": 1.0, "#": 0.5, "@": 1.0}


class Cilin(Taxonomy):
    """The Cilin thesaurus read from `source`, with `senses` as (word, code) pairs.

    A code such as `Aa01A01=` has five levels and a flag: `=` for synonyms, `#` for related words, `@` for a single
    word.
    """

    kind = "cilin"

    def __init__(self, source: Location, senses: list[tuple[str, str]]) -> None:
        super().__init__(source, (word for word, _ in senses))
        self._senses = senses
        self._codes: dict[str, list[str]] = defaultdict(list)
        self._children: dict[str, set[str]] = defaultdict(set)
        for word, code in senses:
            self._codes[word].append(code)
        for code in {code for _, code in senses}:
            for start, end in pairwise(_LEVEL_ENDS):
                self._children[code[:start]].add(code[start:end])

    def get_links(self, relation: str) -> csr_array:
        linked = super().get_links(relation)
        if relation == "synonyms":
            for flag in "=#":
                rows = self._build_membership_matrix(
                    (word, code, 1) for word, code in self._senses if code.endswith(flag)
                )
                linked = linked.maximum(self._link_group_members(rows, rows) * _SIMILARITY_BY_FLAG[flag])
        return linked

    def get_concepts(self) -> csr_array:
        return self._build_membership_matrix(
            (word, code[:end], 1) for word, code in self._senses for end in _LEVEL_ENDS[1:]
        )

    def _compute_similarity(self, first: str, second: str) -> float:
        if first == second:
            return 1.0
        return max(
            self._compute_code_similarity(one, other) for one in self._codes[first] for other in self._codes[second]
        )

    def _compute_code_similarity(self, first: str, second: str) -> float:
        """Return c * cos(n degrees) * (n - k + 1) / n for codes that diverge at branches k apart, out of n."""
        if first[0] != second[0]:
            return _UNRELATED_SIMILARITY
        for coefficient, (start, end) in zip(_COEFFICIENTS, pairwise(_LEVEL_ENDS), strict=True):
            if first[start:end] != second[start:end]:
                branch_count = len(self._children[first[:start]])
                # In an incomplete copy, branch numbers can have gaps.
                distance = min(
                    abs(_get_branch_index(first[start:end]) - _get_branch_index(second[start:end])), branch_count
                )
                return coefficient * math.cos(math.radians(branch_count)) * (branch_count - distance + 1) / branch_count
        return _SIMILARITY_BY_FLAG[first[-1]]


def _get_branch_index(branch: str) -> int:
    return int(branch) if branch.isdigit() else ord(branch)


def read_cilin(file: Location) -> Cilin:
    """Read Cilin from `file`. Raise `CorpusvecError` if a line is malformed."""
    senses = []
    for row in iter_records(file, _ROW, "a code such as Aa01A01= and then its words"):
        if code := row["code"]:
            code = code[:2].capitalize() + code[2:].upper()
            senses += [(word, code) for word in re.findall(r'[^\s,;"]+', row["words"])]
    return Cilin(file, list(dict.fromkeys(senses)))
