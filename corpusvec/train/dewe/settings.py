"""The settings of DEWE. `train.epochs` is the number of iterations."""

from typing import Literal

from pydantic import Field

from corpusvec.settings import Settings


class DeweSettings(Settings):
    """The `train.dewe` settings, for vectors that use descriptions of words as side information."""

    articles: bool = True
    """Whether a word is described by the beginning of the corpus's article with that title."""
    descriptions: tuple[str, ...] = ()
    """Wordnets, or tables of words and descriptions. Each describes the words that earlier sources do not."""
    min_count: int = Field(default=2, ge=1)
    """The minimum number of descriptions in which a word must occur to be used as a feature."""
    reduction: Literal["vectors", "svd"] = "vectors"
    """How descriptions are reduced to `train.dim` dimensions: by summing word `vectors`, or by the paper's `svd`."""
    mu: float = Field(default=10.0, gt=0)
    """The L2 regularization strength of the matrix completion."""
    form: Literal["blend", "paper", "tadw", "descriptions", "joined"] = "blend"
    """Which vectors to produce.

    `blend` adds the vectors predicted from descriptions to the SVD vectors. `paper` is the paper's W'H, and `tadw`
    concatenates W' and (H T)'. The baselines are `descriptions`, the SVD of the description matrix T, and `joined`,
    which concatenates that with the SVD of SPPMI.
    """
    weight: float = Field(default=1.0, ge=0)
    """The weight of the description's vector in the `blend` form. The corpus's vector has weight 1."""
