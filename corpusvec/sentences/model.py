"""A ridge regression that combines similarity signals, stored as JSON."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from corpusvec.errors import CorpusvecError
from corpusvec.files.overwrite_protection import SENTENCE_MODEL, open_output
from corpusvec.sentences.signals import DEFAULT_SIGNALS, PAPER_SIGNALS, Signals
from sparkutils.storage.location import Location
from sparkutils.storage.manifests import read_record, write_record

_L2_PENALTY = 10.0
_MIN_PAIR_COUNT = 5


@dataclass(frozen=True)
class SentenceModel:
    """A linear model of sentence similarity: intercept + sum(weight * signal), clipped to the training range.

    Attributes:
        weights: The coefficient of each signal, by name.
        intercept: The constant term.
        lowest: The minimum training rating.
        highest: The maximum training rating.

    Example:
        ```python
        corpusvec.SentenceScorer(vectors).fit(pairs.first, pairs.second, pairs.gold).save("model.json")
        scorer = corpusvec.SentenceScorer(vectors, corpusvec.SentenceModel.load("model.json"))
        ```
    """

    weights: dict[str, float]
    intercept: float
    lowest: float
    highest: float

    @classmethod
    def fit(cls, signals: Signals, gold: np.ndarray, names: Sequence[str] = DEFAULT_SIGNALS) -> "SentenceModel":
        """Fit a ridge regression on standardized signals.

        Args:
            signals: The result of `SentenceScorer.signals` for the training pairs.
            gold: The rating of each pair.
            names: The signals to use as features.

        Returns:
            The fitted model.

        Raises:
            CorpusvecError: There are fewer than 5 pairs, or the ratings are all equal or not finite.
        """
        if len(gold) < _MIN_PAIR_COUNT or not np.isfinite(gold).all() or not np.ptp(gold):
            raise CorpusvecError(f"training needs at least {_MIN_PAIR_COUNT} pairs, with ratings that differ")
        features = np.column_stack([signals[name] for name in names]).astype(np.float64)
        mean = features.mean(axis=0)
        scale = np.maximum(features.std(axis=0), 1e-6)
        standardized = (features - mean) / scale
        regularized_gram = standardized.T @ standardized + _L2_PENALTY * np.eye(len(names))
        weights = np.linalg.solve(regularized_gram, standardized.T @ (gold - gold.mean())) / scale
        weights_by_name = dict(zip(names, weights.tolist(), strict=True))
        return cls(weights_by_name, float(gold.mean() - mean @ weights), float(gold.min()), float(gold.max()))

    def predict(self, signals: Signals) -> np.ndarray:
        """Return the predicted rating of each pair from its `signals`, which must include every key of `weights`."""
        terms = [weight * signals[name].astype(np.float64) for name, weight in self.weights.items()]
        return np.clip(self.intercept + np.sum(terms, axis=0), self.lowest, self.highest)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON.

        Args:
            path: A new file, or an existing sentence model to replace.

        Raises:
            CorpusvecError: `path` is another kind of file, or cannot be written.
        """
        with open_output(path, SENTENCE_MODEL) as temp_location:
            write_record(temp_location, asdict(self))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "SentenceModel":
        """Read a model that `save` or `corpusvec sts --save` wrote.

        Args:
            path: The JSON file.

        Returns:
            The model.

        Raises:
            CorpusvecError: `path` is not a sentence model.
        """
        try:
            record = read_record(Location.parse(path))
            weights = {name: float(weight) for name, weight in record["weights"].items()}
            if not weights or not weights.keys() <= {*PAPER_SIGNALS, *DEFAULT_SIGNALS, "alignment_all"}:
                raise ValueError
            return cls(weights, *(float(record[key]) for key in ("intercept", "lowest", "highest")))
        except (KeyError, ValueError, TypeError, AttributeError):
            raise CorpusvecError(f"{path} is not a sentence model: `corpusvec sts --save` writes one") from None
