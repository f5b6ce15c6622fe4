"""The settings of skip-gram and CBOW."""

from typing import Literal, Self

from pydantic import Field

from corpusvec.settings import Settings

Method = Literal["sgns", "cbow"]


class SgnsSettings(Settings):
    """The `train.sgns` settings, for skip-gram and CBOW with negative sampling."""

    negatives: int = Field(default=5, ge=1, le=100)
    """The number of negative samples per observed pair, k. This is gensim's `negative`."""
    max_noise: int = Field(default=16, ge=1, le=1000)
    """The maximum number of negative samples per update. If more are needed, each gets a higher weight instead."""
    smoothing: float = Field(default=0.75, ge=0, le=1)
    """Negative samples are drawn in proportion to their count raised to this power. This is gensim's `ns_exponent`."""
    start: Literal["random", "svd", "wmf"] = "random"
    """How the vectors are initialized. `wmf` falls back to `svd` if the contexts are not plain words."""
    alpha: float = Field(default_factory=lambda values: 0.05 if values.get("start") == "random" else 0.02, gt=0, le=1)
    """The initial learning rate, which decays linearly to zero. Unset, it is 0.05 if `start` is `random`, else 0.02."""
    add_contexts: bool = False
    """Whether a word's vector is the sum of its word and context vectors. Contexts must be plain words."""
    center: bool | None = None
    """Whether to subtract the mean word vector. Unset, it is true for skip-gram, which benefits, and false for CBOW."""
    whiten: float = Field(default=0.0, ge=0, le=0.5)
    """Each principal axis of the word vectors is divided by its variance to this power.

    0 disables whitening, and 0.5 equalizes all variances. The context vectors are scaled inversely.
    """
    threads: int | None = Field(default=None, ge=1, le=1024)
    """The number of training threads. Unset, all cores are used. Results are reproducible only with one thread."""

    def with_method_defaults(self, method: Method) -> Self:
        """Return a copy in which an unset `center` has the default for `method`."""
        return self.model_copy(update={"center": method == "sgns" if self.center is None else self.center})
