"""Retrofits word vectors to lexicons, with an optional search for the weights."""

from collections.abc import Callable, Iterable
from functools import cached_property
from os import PathLike
from typing import NamedTuple

import numpy as np

from corpusvec.errors import CorpusvecError
from corpusvec.fetch.catalog import resolve_resource_names
from corpusvec.lexicons import read_lexicons
from corpusvec.linalg.normalization import center_rows, normalize_rows
from corpusvec.linalg.whitening import whiten_rows
from corpusvec.train.retrofit.concepts import compute_concept_vectors
from corpusvec.train.retrofit.graph import LexiconGraph, build_graph
from corpusvec.train.retrofit.settings import RetrofitSettings
from corpusvec.train.retrofit.system import compute_coefficients, solve_jacobi, weight_link_groups
from corpusvec.vectors import Vectors
from corpusvec.vectors.ngrams import build_ngram_matrix
from corpusvec.vectors.oov import estimate_oov_vectors
from corpusvec.vectors.words import get_word_index

Scorer = Callable[[Vectors], float]
Paths = Iterable[str | PathLike[str]] | str | PathLike[str]

_SEARCH_FACTORS = (3.0, 1.5)


class RetrofitResult(NamedTuple):
    """The retrofitted `vectors`, the `coverage` of each lexicon in words, and the `weights` used, by setting name."""

    vectors: Vectors
    coverage: dict[str, int]
    weights: dict[str, float]


def retrofit(
    vectors: Vectors, lexicons: Paths, settings: RetrofitSettings | None = None, *, score: Scorer | None = None
) -> Vectors:
    """Move word vectors toward their neighbors in lexicons (Faruqui et al. 2015; Liang et al. 2018).

    Args:
        vectors: The vectors to retrofit. They are not modified.
        lexicons: One or more paths of lexicons, or names from `corpusvec fetch`.
        settings: The relations and weights. The default is `RetrofitSettings()`.
        score: A function that scores vectors. If given, the weights are tuned to maximize it.

    Returns:
        The retrofitted vectors.

    Raises:
        CorpusvecError: A lexicon is missing, malformed or has no word of `vectors`; `settings.weights` names an unknown
            lexicon; or `settings.tuning` is set without `score`.

    Example:
        ```python
        import corpusvec
        from corpusvec.train.retrofit import RetrofitSettings

        vectors = corpusvec.load("out/demo")
        retrofitted = corpusvec.retrofit(vectors, ["/usr/share/wordnet"], RetrofitSettings(antonyms=3))
        ```
    """
    if settings and settings.tuning and not score:
        raise CorpusvecError(
            "in Python, pass the tuning set as score=corpusvec.evaluation.tuning.make_tuning_scorer(files)"
        )
    return retrofit_and_report(vectors, lexicons, settings or RetrofitSettings(), score).vectors


def retrofit_and_report(
    vectors: Vectors, paths: Paths, settings: RetrofitSettings, score: Scorer | None
) -> RetrofitResult:
    """Retrofit `vectors` to the lexicons at `paths`, and also return the coverage and the weights used.

    `settings`, `score` and the errors are as for `retrofit`.
    """
    graph = build_graph(
        get_word_index(vectors),
        read_lexicons(resolve_resource_names([paths] if isinstance(paths, str | PathLike) else paths)),
        settings.relations,
        min_similarity=settings.min_similarity,
        antonyms=settings.antonyms > 0,
        concepts=settings.concepts > 0,
        add_words=settings.add_words,
    )
    retrofitter = Retrofitter(vectors, graph, center=settings.center)
    if score:
        settings = _search_weights(retrofitter, settings, score)
    return RetrofitResult(retrofitter.fit(settings), graph.coverage, _get_active_weights(graph, settings))


class Retrofitter:
    """Retrofits `vectors` to `graph`, caching what does not depend on the weights. `center` subtracts the mean."""

    def __init__(self, vectors: Vectors, graph: LexiconGraph, *, center: bool = False) -> None:
        self.vectors = vectors
        self.graph = graph
        self._center = center
        self._oov_vectors = estimate_oov_vectors(graph.added, vectors.words, vectors.matrix) if graph.added else None

    def fit(self, settings: RetrofitSettings) -> Vectors:
        """Return new vectors, retrofitted with the weights in `settings`."""
        matrix = self._build_unit_matrix()
        if settings.concepts:
            matrix += settings.concepts * self._concept_vectors
        if settings.characters:
            matrix += settings.characters * self._character_vectors
        if settings.concepts or settings.characters:
            matrix = normalize_rows(matrix)
        solve_jacobi(matrix, *compute_coefficients(self.graph, settings), settings.iterations)
        if settings.whiten:
            matrix = whiten_rows(matrix, settings.whiten)
        elif self._center:
            matrix = center_rows(matrix)
        source = self.vectors
        words, counts = source.words, source.counts
        if self.graph.added:
            nonzero_added_rows = np.flatnonzero(matrix[len(source) :].any(axis=1))
            words = words + [self.graph.added[row] for row in nonzero_added_rows]
            matrix = matrix[np.r_[: len(source), len(source) + nonzero_added_rows]]
            counts = None if counts is None else np.pad(counts, (0, len(nonzero_added_rows)))
        if source.teacher or source.pooling == "sum":  # The norms are the word weights in `embed`, so restore them.
            norms = np.pad(np.linalg.norm(source.matrix, axis=1), (0, len(words) - len(source)), constant_values=1)
            matrix = normalize_rows(matrix) * norms[:, None]
        return source.replace(words=words, matrix=matrix, counts=counts)

    def _build_unit_matrix(self) -> np.ndarray:
        """Return the normalized input. It is not cached, because `fit` overwrites it and a copy would double memory."""
        unit = center_rows(self.vectors.matrix) if self._center else normalize_rows(self.vectors.matrix)
        return unit if self._oov_vectors is None else np.vstack([unit, self._oov_vectors])

    @cached_property
    def _concept_vectors(self) -> np.ndarray:
        """The sum over all taxonomies. A second pass uses the first pass's vectors, whose classes are more coherent."""
        unit = center_rows(self._build_unit_matrix())
        total = np.zeros((), np.float32)
        for _ in range(2):
            adjusted = normalize_rows(unit + total)
            total = sum(
                (compute_concept_vectors(memberships, adjusted) for memberships in self.graph.concepts),
                np.zeros_like(unit),
            )
        return total

    @cached_property
    def _character_vectors(self) -> np.ndarray:
        # An empty range of n-gram lengths leaves only the Chinese characters.
        character_matrix, _ = build_ngram_matrix([*self.vectors.words, *self.graph.added], 1, 0)
        return compute_concept_vectors(character_matrix, center_rows(self._build_unit_matrix()))


def _get_active_weights(graph: LexiconGraph, settings: RetrofitSettings) -> dict[str, float]:
    """Return the nonzero weights by setting name."""
    groups = {f"weights.{name}": weight for name, (weight, _) in weight_link_groups(graph, settings).items()}
    scalars = settings.model_dump(include={"own_weight", "antonyms", "concepts", "characters"})
    return {name: weight for name, weight in (scalars | groups).items() if weight and name != "weights.all"}


def _search_weights(retrofitter: Retrofitter, settings: RetrofitSettings, score: Scorer) -> RetrofitSettings:
    """Maximize `score` by coordinate search, multiplying or dividing each weight by each of `_SEARCH_FACTORS`."""
    best_score = score(retrofitter.fit(settings))
    for factor in _SEARCH_FACTORS:
        for name, weight in _get_active_weights(retrofitter.graph, settings).items():
            for value in (round(weight * factor, 4), round(weight / factor, 4) or weight):
                group = name.removeprefix("weights.")
                update = {name: value} if group == name else {"weights": settings.weights | {group: value}}
                candidate = settings.model_copy(update=update)
                if (candidate_score := score(retrofitter.fit(candidate))) > best_score:
                    best_score, settings = candidate_score, candidate
                    break
    return settings
