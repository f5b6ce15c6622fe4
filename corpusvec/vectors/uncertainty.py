"""Confidence intervals and neighbor stability from the bootstrap replicates of vectors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from corpusvec.errors import CorpusvecError
from corpusvec.vectors.table import Term, VectorTable, compute_query_cosines, list_excluded_rows, rank_rows

Table = TypeVar("Table", bound=VectorTable)

_CONFIDENCE = 0.95
_CALIBRATION_FACTOR = 1.25
"""A resample cannot contain unseen word pairs, so replicates vary only about 0.8 times as much as new samples do."""


class Interval(NamedTuple):
    """A statistic with its 95% confidence interval.

    Attributes:
        estimate: The value for the whole corpus.
        low: The lower bound.
        high: The upper bound.
    """

    estimate: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.estimate:.3f} (95% interval {self.low:.3f} to {self.high:.3f})"


@dataclass(frozen=True)
class Neighbor:
    """One of the nearest words to a query. The last three fields are None without replicates.

    Attributes:
        word: The word.
        cosine: Its cosine with the query.
        count: Its count in the corpus, or None if the vectors have no counts.
        stability: The fraction of the replicates in whose list of nearest words it stays.
        low: The lower bound of the cosine's 95% confidence interval.
        high: The upper bound.
    """

    word: str
    cosine: float
    count: int | None
    stability: float | None = None
    low: float | None = None
    high: float | None = None


def compute_interval(vectors: Table, replicates: Sequence[Table], statistic: Callable[[Table], float]) -> Interval:
    """Evaluate `statistic` on `vectors` and on their `replicates`. See `Vectors.compute_interval`."""
    if not replicates:
        raise CorpusvecError(
            "an interval needs replicates, and these vectors have none: "
            "run with --set train.replicates=20, and load the run directory without a group"
        )
    estimate = float(statistic(vectors))
    values = np.array([float(statistic(replicate)) for replicate in replicates])
    if undefined_count := np.count_nonzero(~np.isfinite(values)):
        raise CorpusvecError(
            f"the statistic is NaN or infinite in {undefined_count} of {len(values)} replicates: "
            "a word that is in no document of a resample has a zero vector there"
        )
    margin = float(compute_margin(values))
    return Interval(estimate, estimate - margin, estimate + margin)


def compute_margin(replicate_values: np.ndarray) -> np.ndarray:
    """Return the half-width of a 95% interval: Student's t times the calibrated deviation of `replicate_values`.

    Percentiles would need hundreds of replicates (Efron and Tibshirani 1993). Each row belongs to one replicate.
    """
    from scipy.special import stdtrit  # Imported here, so that a query without replicates does not load SciPy.

    quantile = stdtrit(len(replicate_values) - 1, (1 + _CONFIDENCE) / 2)
    return np.asarray(quantile * _CALIBRATION_FACTOR * np.std(replicate_values, axis=0, ddof=1))


def describe_neighbors(
    vectors: VectorTable,
    replicates: Sequence[VectorTable],
    terms: Sequence[tuple[Term, int]],
    count: int,
    *,
    guess: bool | None,
    min_count: int,
) -> list[Neighbor]:
    """Find the nearest words to the signed `terms` in `vectors`, and repeat the query in each of `replicates`.

    See `Vectors.describe_similar` for the other arguments.
    """
    excluded_rows = list_excluded_rows(vectors, terms, min_count)
    cosines = compute_query_cosines(vectors, terms, guess=guess)
    rows = rank_rows(cosines, count, excluded_rows)
    counts = [None] * len(rows) if vectors.counts is None else vectors.counts[rows].tolist()
    columns = [[vectors.words[row] for row in rows.tolist()], cosines[rows].tolist(), counts]
    # Resampling documents does not measure the error of a guess.
    is_guessed = any(isinstance(term, str) and term not in vectors for term, _ in terms)
    if replicates and not is_guessed:
        replicate_cosines = np.empty((len(replicates), len(rows)))
        stays = np.empty((len(replicates), len(rows)), np.bool_)
        for index, replicate in enumerate(replicates):
            all_cosines = compute_query_cosines(replicate, terms, guess=False)
            replicate_cosines[index] = all_cosines[rows]
            stays[index] = np.isin(rows, rank_rows(all_cosines, count, excluded_rows))
        margin = compute_margin(replicate_cosines)
        bounds = np.clip([cosines[rows] - margin, cosines[rows] + margin], -1, 1)
        columns += [stays.mean(axis=0).tolist(), *bounds.tolist()]
    return [Neighbor(*fields) for fields in zip(*columns, strict=True)]
