"""The settings of weighted matrix factorization."""

from pydantic import Field

from corpusvec.settings import Settings


class WmfSettings(Settings):
    """The `train.wmf` settings, for weighted matrix factorization."""

    sweeps: int = Field(default=6, ge=3, le=200)
    """The number of passes over the matrix, alternating between context and word vectors and ending with the words.

    More passes give slightly better vectors, and take proportionally longer.
    """
    power: float = Field(default=0.6, ge=0, le=1)
    """The weight of an observed word-context pair is its count raised to this power."""
    negatives: float = Field(default=5, gt=0)
    """The total weight spread over all pairs, observed or not, as a multiple of the observed pairs' total weight."""
    depth: float = Field(default=1.75, ge=0)
    """The PMI floor, in nats below zero. A pair with a lower PMI has the same target as an unobserved pair."""
    penalty: float = Field(default=130, ge=0)
    """The L2 regularization strength. It keeps rare words from overfitting their few contexts."""
