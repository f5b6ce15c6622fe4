"""HowNet's sememes, and the similarity of two definitions (Liu and Li 2002; Li and Li 2007).

A definition is a sorted array of (key, sememe id) items in three parts: plain sememes (key 0), roles (keys below
`FIRST_SYMBOL`) and symbols. The kernels share these arguments:

    table: The sememe-by-sememe similarities.
    items: The items of all definitions, concatenated, with shape (item count, 2).
    bounds: For each definition, the offsets of its three parts and of its end in `items`.
    is_function_word: Whether each definition is that of a function word.
"""

import re

import numpy as np
from scipy.sparse import csr_array

from corpusvec.errors import CorpusvecError
from corpusvec.lexicons.lexicon import iter_records
from corpusvec.native.kernels import kernel
from sparkutils.storage.location import Location

FIRST_SYMBOL = 1 << 20
MAX_ITEMS = 60
"""The maximum number of items in a definition. Matched items are tracked in a 64-bit mask."""
TIE_TOLERANCE = 1e-9

_ROW = re.compile(r"(\d+)\s+(\S+)\s+(\d+)")
_MAX_DEPTH = 100
_DEPTH_WEIGHT = 1.6
_CROSS_TREE_DISTANCE = 20
_UNMATCHED_SIMILARITY = 0.2


class SememeHierarchy:
    """The sememe trees in `file`, HowNet's WHOLE.DAT. A name that is interned later is the root of a separate tree."""

    def __init__(self, file: Location) -> None:
        rows = [row.groups() for row in iter_records(file, _ROW, "a number, a sememe and its parent's number")]
        row_by_number = {number: row for row, (number, _, _) in enumerate(rows)}
        self.names = [name for _, name, _ in rows]
        self._ids_by_name: dict[str, int] = {}
        self._paths: list[list[int]] = []
        for row, (number, name, _) in enumerate(rows):
            # A name that occurs in two trees resolves to the first. Function words use only the English half.
            self._ids_by_name.setdefault(name, row)
            self._ids_by_name.setdefault(name.partition("|")[0], row)
            path = [row]
            while (parent := row_by_number.get(rows[path[-1]][2])) != path[-1]:
                if parent is None or len(path) > _MAX_DEPTH:
                    raise CorpusvecError(f"{file}: the parents of sememe {number} ({name}) do not lead to a root")
                path.append(parent)
            self._paths.append(path)

    def find_id(self, name: str) -> int:
        """Return the id of the sememe `name`, or -1 if it is unknown."""
        return self._ids_by_name.get(name, -1)

    def intern_name(self, name: str) -> int:
        """Return the id of the sememe or literal `name`, adding it if it is unknown."""
        if name not in self._ids_by_name:
            self._ids_by_name[name] = len(self.names)
            self._paths.append([len(self.names)])
            self.names.append(name)
        return self._ids_by_name[name]

    def build_ancestor_matrix(self) -> csr_array:
        """Return a sememe-by-sememe matrix whose rows are 1 for the sememe itself and for its ancestors."""
        ends = np.cumsum([0, *map(len, self._paths)])
        return csr_array((np.ones(ends[-1], np.float32), np.concatenate(self._paths), ends), (len(self.names),) * 2)

    def compute_similarities(self) -> np.ndarray:
        """Return 1.6 h / (1.6 h + d) for all pairs of sememes, where d is the path length and h the smaller depth."""
        ancestors = self.build_ancestor_matrix().astype(np.int16)
        depths = ancestors.sum(axis=1).astype(np.int16)
        common_ancestors = (ancestors @ ancestors.T).toarray()
        distances = np.where(
            common_ancestors > 0, np.add.outer(depths, depths) - 2 * common_ancestors, _CROSS_TREE_DISTANCE
        )
        scaled_depths = _DEPTH_WEIGHT * np.minimum.outer(depths, depths)
        table = scaled_depths / (scaled_depths + distances)
        is_literal = np.array([name.startswith("(") for name in self.names])
        table[is_literal] = np.where(is_literal, 0, _UNMATCHED_SIMILARITY)
        table[np.ix_(~is_literal, is_literal)] = _UNMATCHED_SIMILARITY
        np.fill_diagonal(table, 1)
        return table


@kernel
def _compute_set_similarity(table: np.ndarray, items: np.ndarray, a: int, a_end: int, b: int, b_end: int) -> float:
    """Greedily match `items[a:a_end]` with `items[b:b_end]`, and average over matches and unmatched items."""
    pair_count, size = min(a_end - a, b_end - b), max(a_end - a, b_end - b)
    total = _UNMATCHED_SIMILARITY * (size - pair_count)
    used_a = used_b = 0
    for _ in range(pair_count):
        best, best_i, best_j = -1.0, 0, 0
        for i in range(a_end - a):
            for j in range(b_end - b):
                if not (used_a >> i | used_b >> j) & 1 and table[items[a + i, 1], items[b + j, 1]] > best:
                    best, best_i, best_j = table[items[a + i, 1], items[b + j, 1]], i, j
        total += best
        used_a |= 1 << best_i
        used_b |= 1 << best_j
    return total / size


@kernel
def _compute_part_similarity(table: np.ndarray, items: np.ndarray, a: int, a_end: int, b: int, b_end: int) -> float:
    """Return the set similarity of `items[a:a_end]` and `items[b:b_end]` for each key in either, averaged over keys."""
    total, key_count = 0.0, 0
    while a < a_end or b < b_end:
        key = items[a, 0] if b == b_end or (a < a_end and items[a, 0] < items[b, 0]) else items[b, 0]
        a_next, b_next = a, b
        while a_next < a_end and items[a_next, 0] == key:
            a_next += 1
        while b_next < b_end and items[b_next, 0] == key:
            b_next += 1
        total += _compute_set_similarity(table, items, a, a_next, b, b_next)
        a, b = a_next, b_next
        key_count += 1
    return total / key_count if key_count else 1.0


@kernel
def compute_definition_similarity(
    table: np.ndarray, items: np.ndarray, bounds: np.ndarray, is_function_word: np.ndarray, first: int, second: int
) -> float:
    """Return the similarity of the definitions with indices `first` and `second`.

    It is P (0.7 + 0.17 R + 0.13 R Y), where P, R and Y are the similarities of the plain sememes, roles and symbols.
    The module's docstring describes `table`, `items`, `bounds` and `is_function_word`.
    """
    if is_function_word[first] != is_function_word[second]:
        return 0.0
    a, b = min(first, second), max(first, second)  # Makes tie-breaking in the matching symmetric.
    plain = _compute_part_similarity(table, items, bounds[a, 0], bounds[a, 1], bounds[b, 0], bounds[b, 1])
    roles = _compute_part_similarity(table, items, bounds[a, 1], bounds[a, 2], bounds[b, 1], bounds[b, 2])
    symbols = _compute_part_similarity(table, items, bounds[a, 2], bounds[a, 3], bounds[b, 2], bounds[b, 3])
    return plain * (0.7 + 0.17 * roles + 0.13 * roles * symbols)


@kernel
def score_candidate_definitions(
    table: np.ndarray,
    items: np.ndarray,
    bounds: np.ndarray,
    is_function_word: np.ndarray,
    first: int,
    candidates: np.ndarray,
) -> np.ndarray:
    """Return the similarity of definition `first` to each definition in the mask `candidates`, by branch and bound.

    A definition that provably cannot have the highest similarity gets 0. The module's docstring describes `table`,
    `items`, `bounds` and `is_function_word`.
    """
    max_similarities = np.zeros(len(table))
    for item in range(bounds[first, 0], bounds[first, 1]):
        for sememe in range(len(table)):
            max_similarities[sememe] = max(max_similarities[sememe], table[items[item, 1], sememe])
    scores = np.zeros(len(bounds))
    best = 0.0
    size = bounds[first, 1] - bounds[first, 0]
    for other in range(len(bounds)):
        # The score is at most P, and P is at most its value if every sememe were matched with its most similar one.
        other_size = bounds[other, 1] - bounds[other, 0]
        bound = _UNMATCHED_SIMILARITY * max(size - other_size, 0)
        for item in range(bounds[other, 0], bounds[other, 1]):
            bound += max(max_similarities[items[item, 1]], _UNMATCHED_SIMILARITY)
        if candidates[other] and bound >= (best - TIE_TOLERANCE) * max(size, other_size):
            scores[other] = compute_definition_similarity(table, items, bounds, is_function_word, first, other)
            best = max(best, scores[other])
    return scores
