"""Dense word vectors and their similarity queries."""

import logging
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, compress
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, get_args

import numpy as np

from corpusvec.errors import CorpusvecError
from corpusvec.linalg.normalization import compute_inverse_norms, normalize_rows
from corpusvec.vectors.subword_model import SubwordModel
from corpusvec.vectors.words import IdentifierIndex, MissingWordError, WordIndex, WordSpace, split_compound

if TYPE_CHECKING:
    from corpusvec.text.rules import TextRules
    from corpusvec.vectors.oov import OovVectorEstimator

logger = logging.getLogger(__name__)

Pooling = Literal["weighted", "sum"]
"""How `embed` combines the rows of a text's words."""

Term = str | np.ndarray
"""A word or a vector."""

_MAX_GUESSER_WORDS = 300_000
_MAX_EAGER_CHECK_BYTES = 64 << 20
"""A larger memory-mapped matrix is checked for NaN as its rows are used, so that opening it reads none of them."""
_FIELDS = (
    "words",
    "matrix",
    "rules",
    "markup",
    "phrases",
    "counts",
    "contexts",
    "subwords",
    "teacher",
    "pooling",
    "identifiers",
)


class VectorTable(WordSpace):
    """A float32 matrix with one row per word. See `Vectors` for the arguments, which are also attributes."""

    _directory: Path | None = None
    """The local directory that the vectors were opened from, which may contain groups and replicates."""

    def __init__(
        self,
        words: Iterable[str],
        matrix: np.ndarray,
        *,
        rules: "TextRules | None" = None,
        markup: str | None = None,
        phrases: Iterable[str] = (),
        counts: np.ndarray | None = None,
        contexts: "VectorTable | None" = None,
        subwords: SubwordModel | None = None,
        teacher: str | None = None,
        pooling: Pooling = "weighted",
        identifiers: bool = False,
    ) -> None:
        super().__init__(words, rules)
        self.matrix = _to_float32(matrix, "matrix")
        if counts is not None and not np.isfinite(_to_float32(counts, "counts")).all():
            raise CorpusvecError("counts contains NaN or infinity")
        self.counts = None if counts is None else np.asarray(counts, dtype=np.int64)
        self.markup = markup
        self.phrases = tuple(phrases)
        self.contexts = contexts
        self.subwords = subwords
        self.teacher = teacher
        self.pooling = pooling
        self.identifiers = identifiers
        if pooling not in get_args(Pooling):
            raise CorpusvecError(f"pooling must be one of {', '.join(get_args(Pooling))}, got {pooling!r}")
        if self.matrix.ndim != 2 or len(self.matrix) != len(self):
            raise CorpusvecError(f"{len(self):,} words require as many matrix rows, got shape {self.matrix.shape}")
        if self.counts is not None and self.counts.shape != (len(self),):
            raise CorpusvecError(f"{len(self):,} words require as many counts, got {self.counts.size:,}")
        if not isinstance(matrix, np.memmap) or matrix.nbytes <= _MAX_EAGER_CHECK_BYTES:
            check_finite(self)

    def replace(self, **changes: Any) -> Self:
        """Return a shallow copy with some constructor arguments changed.

        Args:
            **changes: New values, such as `matrix` or `rules`. A new `matrix` removes `subwords`, which belong to the
                old vector space.

        Returns:
            The new vectors. Unchanged attributes are shared with these.

        Raises:
            CorpusvecError: The shapes are inconsistent, or a value contains NaN or infinity.

        Example:
            ```python
            centered = vectors.replace(matrix=vectors.matrix - vectors.matrix.mean(axis=0))
            ```
        """
        if "matrix" in changes:
            changes.setdefault("subwords", None)
        return type(self)(**(self.__getstate__() | changes))

    def __repr__(self) -> str:
        return f"<Vectors: {len(self):,} words by {self.dim}>"

    def __getstate__(self) -> dict[str, Any]:
        """Return the arguments of the constructor. Caches contain locks, and are not pickled."""
        return {name: getattr(self, name) for name in _FIELDS}

    def __getitem__(self, words: str | Iterable[str]) -> np.ndarray:
        """Return a word's row, or a matrix with a row for each word of a list."""
        get_row = self._word_index.get_row
        words = self._convert_ids(words)
        return self._read_rows(get_row(words) if isinstance(words, str) else list(map(get_row, words)))

    @property
    def dim(self) -> int:
        """The dimension of the vectors."""
        return int(self.matrix.shape[1])

    def guess(self, words: str | Sequence[str]) -> np.ndarray:
        """Compute a unit vector for any string, including out-of-vocabulary words.

        A known word gets its normalized vector. Other vectors are estimated from the parts of a compound, or from
        subwords.

        Args:
            words: A string or a list of strings.

        Returns:
            An array of shape (dim,) or (len(words), dim). A string that shares no subword with the vocabulary gets
            zeros, and so does an unknown id.

        Example:
            ```python
            vectors.similar(vectors.guess("goverment"), 3)
            ```
        """
        words = self._convert_ids(words)
        if isinstance(words, str):
            return self.guess([words])[0]
        return compute_unit_vectors(self, words, self._word_index.find_rows(words))

    def most_frequent(self, count: int) -> Self:
        """Select the most frequent words.

        Args:
            count: The maximum number of words.

        Returns:
            Their vectors, in order of descending frequency.

        Raises:
            CorpusvecError: `count` is less than 1.

        Example:
            ```python
            vectors.most_frequent(50_000).export("small.txt")
            ```
        """
        _check_count(count)
        rows = get_most_frequent_rows(self, count)
        words = self.words[rows] if isinstance(rows, slice) else [self.words[row] for row in rows.tolist()]
        counts = None if self.counts is None else self.counts[rows]
        return self.replace(words=words, matrix=self.matrix[rows], counts=counts, subwords=self.subwords)

    def similarity(self, first: str, second: str) -> float:
        """Compute the cosine similarity of two words.

        Args:
            first: A word.
            second: Another word.

        Returns:
            The cosine, from -1 to 1.

        Raises:
            CorpusvecError: A word is not in the vocabulary. The error is also a `KeyError`.

        Example:
            ```python
            vectors.similarity("cat", "dog")
            ```
        """
        return float(normalize_rows(self[first]) @ normalize_rows(self[second]))

    def similar(
        self,
        query: Term | Iterable[Term] = (),
        count: int = 10,
        *,
        positive: Term | Iterable[Term] = (),
        negative: Term | Iterable[Term] = (),
        guess: bool | None = None,
        min_count: int = 0,
    ) -> list[tuple[str, float]]:
        """Find the nearest words to a sum of unit vectors.

        Args:
            query: A word, a vector, or a list of them. For a matrix of separate queries, use `find_neighbors`.
            count: How many words to return.
            positive: Further words or vectors to add.
            negative: Words or vectors to subtract.
            guess: Guess the vector of a missing word, and log a warning, instead of raising an error. By default
                only a query of one word is guessed, because the result of a longer one would hide a wrong guess.
            min_count: Return only words that occur at least this many times in the corpus.

        Returns:
            Words and their cosines, nearest first, without the words of the query.

        Raises:
            CorpusvecError: The query is empty, a word is missing, a vector has the wrong size, NaN or infinity, or
                `min_count` is set for vectors without counts.

        Example:
            ```python
            vectors.similar("paris", 5)
            vectors.similar(positive=["king", "woman"], negative="man")
            ```
        """
        terms = list_query_terms(*map(self._convert_ids, (query, positive, negative)))
        excluded_rows = list_excluded_rows(self, terms, min_count)
        cosines = compute_query_cosines(self, terms, guess=guess)
        return rank_words(self, cosines, count, excluded_rows=excluded_rows)

    def find_neighbors(self, queries: Term | Iterable[Term], count: int = 10) -> tuple[np.ndarray, np.ndarray]:
        """Find the nearest words to each of many queries, by exact search on all cores.

        Args:
            queries: Words, vectors, or a matrix with a vector in each row. A word is not its own neighbor.
            count: The number of neighbors of each query. It is reduced to the number of candidates.

        Returns:
            Indices into `words` and their cosines, each of shape (len(queries), count), nearest first.

        Raises:
            CorpusvecError: A word is missing, a vector has the wrong size, NaN or infinity, or `count` is less than 1.

        Example:
            ```python
            indices, cosines = vectors.find_neighbors(["paris", "war"], 5)
            [vectors.words[index] for index in indices[0]]
            ```
        """
        # Imported here, so that a query for a known word does not load numba.
        from corpusvec.linalg.top_k import find_top_cosines

        _check_count(count)
        terms = _list_terms(self._convert_ids(queries))
        is_word = np.array([isinstance(term, str) for term in terms], bool)
        own_rows = np.full(len(terms), -1, np.int64)
        own_rows[is_word] = self._word_index.find_rows(compress(terms, is_word))
        targets = np.asarray(self.matrix[own_rows])
        for index in np.flatnonzero(own_rows < 0).tolist():
            targets[index] = self._resolve_term(terms[index], guess=False)
        count = min(count, len(self) - int(is_word.any()))
        return find_top_cosines(targets, self.matrix, self._inverse_norms, count, own_rows)

    def analogy(self, a: str, b: str, c: str, count: int = 10) -> list[tuple[str, float]]:
        """Solve the analogy "`a` is to `b` as `c` is to ?" by cosine similarity with b - a + c (3CosAdd).

        Args:
            a: The first word of the example pair.
            b: The second word of the example pair.
            c: The first word of the pair to complete.
            count: The number of answers.

        Returns:
            Words and their cosines, best first, excluding `a`, `b` and `c`.

        Raises:
            CorpusvecError: A word is not in the vocabulary. The error is also a `KeyError`.

        Example:
            ```python
            vectors.analogy("man", "king", "woman", 3)
            ```
        """
        return self.similar([b, c], count, negative=a, guess=False)

    def _build_word_index(self) -> WordIndex:
        if self.identifiers:
            return IdentifierIndex(self.words, self.rules, self.counts, may_have_tags=False)
        return WordIndex(self.words, self.rules, self.counts, may_have_tags=self.markup != "tokens")

    def _convert_ids(self, terms: Any) -> Any:
        """Replace integers in `terms` with the ids that they stand for. Vectors of words take them as coordinates."""
        if not self.identifiers or isinstance(terms, str):
            return terms
        if isinstance(terms, Integral):
            return str(terms)
        items = list(terms)
        if any(isinstance(item, float | np.floating) for item in items):  # A vector.
            return items
        return [str(item) if isinstance(item, Integral) else item for item in items]

    def _read_rows(self, rows: int | list[int] | np.ndarray | slice) -> np.ndarray:
        """Return `matrix[rows]`, checked to be finite."""
        selected = self.matrix[rows]
        self._check_norms(_compute_squared_norms(selected), rows)
        return selected

    def _check_norms(self, norms: np.ndarray, rows: int | list[int] | np.ndarray | slice) -> None:
        if not (is_finite := np.isfinite(norms)).all():
            word = self.words[np.arange(len(self))[rows].flat[is_finite.argmin()]]
            raise CorpusvecError(f"the vector of {word!r} contains NaN, infinity or a number that is too large")

    @cached_property
    def _inverse_norms(self) -> np.ndarray:
        norms = np.sqrt(_compute_squared_norms(self.matrix))
        self._check_norms(norms, slice(None))
        return compute_inverse_norms(norms[:, None])

    @cached_property
    def _guesser(self) -> "OovVectorEstimator":
        # Imported here, so that a query for a known word does not load numba.
        from corpusvec.vectors.oov import OovVectorEstimator

        return OovVectorEstimator(*select_most_frequent(self, _MAX_GUESSER_WORDS))

    def _guess_missing(self, words: list[str]) -> np.ndarray:
        if self.identifiers:
            return np.zeros((len(words), self.dim), np.float32)
        if self.subwords:
            return self.subwords.embed(words)
        unit_vectors = self._guesser(self.rules.normalize_all(words) if self.rules else words)
        phrases = {index: parts for index, word in enumerate(words) if len(parts := split_compound(word)) > 1}
        if phrases:
            parts = list(chain.from_iterable(phrases.values()))
            rows = self._word_index.find_rows(parts)
            weighted = compute_unit_vectors(self, parts, rows) * self._word_index.compute_weights(rows)[:, None]
            unit_vectors[list(phrases)] = normalize_rows(
                np.add.reduceat(weighted, np.cumsum([0, *map(len, phrases.values())])[:-1])
            )
        return unit_vectors

    def _resolve_term(self, term: Term, guess: bool) -> np.ndarray:
        if not isinstance(term, str):
            if (vector := _to_float32(term, "a query vector")).shape != (self.dim,):
                raise CorpusvecError(f"a query vector must have shape ({self.dim},), got {vector.shape}")
            if not np.isfinite(_compute_squared_norms(vector)):
                raise CorpusvecError("a query vector contains NaN, infinity or a number that is too large")
            return vector
        if guess and term not in self and (vector := self.guess([term])[0]).any():
            logger.warning("%r is not among the words of these vectors: its vector is guessed from its subwords", term)
            return vector
        return self[term]

    def _compute_pair_cosines(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.vecdot(*(normalize_rows(self._read_rows(rows).astype(np.float64)) for rows in (left, right)))

    def _compute_cosines(self, rows: np.ndarray, others: np.ndarray | slice) -> np.ndarray:
        inverse_norms = self._inverse_norms[others]
        cosines = normalize_rows(self.matrix[rows]) @ self.matrix[others].T
        cosines *= inverse_norms
        return cosines


def check_finite(vectors: VectorTable) -> None:
    """Check every row of `vectors`, which may be memory-mapped or have been modified in place.

    Raises:
        CorpusvecError: A row contains NaN or infinity.
    """
    vectors._read_rows(slice(None))


def get_inverse_norms(vectors: VectorTable) -> np.ndarray:
    """Return 1 / |row| for each row of `vectors`, and 0 for a row of zeros. The array is cached.

    Raises:
        CorpusvecError: A row contains NaN or infinity.
    """
    return vectors._inverse_norms


def get_most_frequent_rows(vectors: VectorTable, count: int) -> slice | np.ndarray:
    """Return the rows of the `count` most frequent words: a slice if `vectors` are in frequency order."""
    order = vectors._word_index.frequencies.order
    return slice(count) if order is None else order[:count]


def select_most_frequent(vectors: VectorTable, count: int) -> tuple[list[str], np.ndarray]:
    """Return the `count` most frequent words of `vectors`, without any tags, and their rows of the matrix."""
    rows = get_most_frequent_rows(vectors, count)
    words = vectors._word_index.untagged_words
    return words[rows] if isinstance(rows, slice) else [words[row] for row in rows.tolist()], vectors._read_rows(rows)


def compute_unit_vectors(
    vectors: VectorTable, words: Sequence[str], rows: np.ndarray, *, guess: bool = True
) -> np.ndarray:
    """Compute a unit vector for each of `words`.

    Args:
        vectors: The vectors to take them from.
        words: Any strings.
        rows: Their rows, and -1 for those that are missing.
        guess: Guess the vector of a missing word. Otherwise it is zero.

    Returns:
        A float32 row for each word.
    """
    unit_vectors = normalize_rows(vectors._read_rows(rows))
    if len(missing := np.flatnonzero(rows < 0)):
        unit_vectors[missing] = vectors._guess_missing([words[index] for index in missing.tolist()]) if guess else 0
    return unit_vectors


def list_query_terms(
    query: Term | Iterable[Term], positive: Term | Iterable[Term], negative: Term | Iterable[Term]
) -> list[tuple[Term, int]]:
    """Return each term of `query` and `positive` with the sign 1, and each of `negative` with -1.

    Raises:
        CorpusvecError: There is no term.
    """
    if isinstance(query, np.ndarray) and query.ndim == 2 and len(query) > 1:
        raise CorpusvecError(
            f"query is a matrix of shape {query.shape}: use find_neighbors to search for each row, "
            "or positive= to search for their sum"
        )
    groups = [(query, 1), (positive, 1), (negative, -1)]
    terms = [(term, sign) for group, sign in groups for term in _list_terms(group)]
    if not terms:
        raise CorpusvecError("the query must contain at least one word or vector")
    return terms


def compute_query_cosines(vectors: VectorTable, terms: Sequence[tuple[Term, int]], *, guess: bool | None) -> np.ndarray:
    """Return the cosine of each row of `vectors` with the signed sum of `terms`. See `similar` for `guess`."""
    try:
        rows = [vectors._resolve_term(term, len(terms) == 1 if guess is None else guess) for term, _ in terms]
    except MissingWordError as error:
        if guess is None and len(terms) > 1 and not vectors.identifiers:
            raise MissingWordError(f"{error}: omit it, or pass --guess (guess=True) to use its spelling") from None
        raise
    target = np.sum([sign * normalize_rows(row) for row, (_, sign) in zip(rows, terms, strict=True)], axis=0)
    inverse_norms = vectors._inverse_norms
    return np.asarray(vectors.matrix @ normalize_rows(target) * inverse_norms)


def list_excluded_rows(vectors: VectorTable, terms: Sequence[tuple[Term, int]], min_count: int) -> np.ndarray:
    """Return the rows of `vectors` that are words of `terms`, or have a count below `min_count`.

    Raises:
        CorpusvecError: `min_count` is positive and the vectors have no counts.
    """
    rows = vectors._word_index.find_rows(term for term, _ in terms if isinstance(term, str))
    if min_count <= 0:
        return rows[rows >= 0]
    if vectors.counts is None:
        raise CorpusvecError(f"min_count is {min_count}, but these vectors have no counts: open the run directory")
    return np.union1d(rows[rows >= 0], np.flatnonzero(vectors.counts < min_count))


def rank_words(
    vectors: VectorTable, scores: np.ndarray, count: int, *, excluded_rows: Sequence[int] | np.ndarray = ()
) -> list[tuple[str, float]]:
    """Select the words with the highest scores.

    Args:
        vectors: The vectors whose words are ranked.
        scores: A score for each row.
        count: How many words to return.
        excluded_rows: Rows to leave out.

    Returns:
        Words and their scores, highest first.

    Raises:
        CorpusvecError: `count` is less than 1.
    """
    return [(vectors.words[row], float(scores[row])) for row in rank_rows(scores, count, excluded_rows).tolist()]


def rank_rows(scores: np.ndarray, count: int, excluded_rows: Sequence[int] | np.ndarray) -> np.ndarray:
    """Return the indices of the `count` highest `scores`, highest first, without `excluded_rows`."""
    _check_count(count)
    rows = np.delete(np.arange(len(scores)), np.asarray(excluded_rows, np.int64))
    if count < len(rows):
        rows = np.sort(rows[np.argpartition(-scores[rows], count - 1)[:count]])
    return rows[np.argsort(-scores[rows], kind="stable")]


def _check_count(count: int) -> None:
    if count < 1:
        raise CorpusvecError(f"count must be at least 1, got {count}")


def _to_float32(values: Any, name: str) -> np.ndarray:
    try:
        with np.errstate(over="ignore"):
            return np.ascontiguousarray(values, dtype=np.float32)
    except (TypeError, ValueError) as error:
        raise CorpusvecError(f"{name} must be an array of numbers: {error}") from None


def _compute_squared_norms(rows: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        return np.asarray(np.vecdot(rows, rows))


def _list_terms(terms: Term | Iterable[Term]) -> list[Any]:
    items = [terms] if isinstance(terms, str) else list(terms)
    is_vector = items and isinstance(items[0], int | float | np.number)
    return [items] if is_vector else items
