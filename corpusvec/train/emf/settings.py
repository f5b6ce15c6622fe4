"""The settings of EMF and KbEMF. `train.epochs` is the number of iterations."""

from pydantic import Field

from corpusvec.settings import Settings
from corpusvec.train.retrofit.settings import Relation

KBEMF_SETTINGS = {"lexicons", "relations", "normalize", "gamma", "tuning"}
"""The settings that only KbEMF reads."""


class EmfSettings(Settings):
    """The `train.emf` settings, for explicit matrix factorization (EMF) and its knowledge-based form (KbEMF)."""

    negatives: float = Field(default=5.0, gt=0)
    """The expected number of negative samples per observed pair, k."""
    exact: bool | None = None
    """Whether the gradient is exact or sampled. Unset, it is exact for up to 5,000 words by 5,000 contexts."""
    lexicons: tuple[str, ...] = ()
    """Paths of lexicons, or names from `corpusvec fetch`. KbEMF needs at least one."""
    relations: tuple[Relation, ...] = ("synonyms", "hypernyms")
    """The relations that link words in KbEMF. See `retrofit.relations`."""
    normalize: bool = False
    """Whether a link between words of degrees d and d' has the weight 1 / sqrt(d * d') instead of 1.

    This reduces the penalty on words with many senses, and needs a larger `gamma`.
    """
    gamma: float = Field(default=1.0, ge=0)
    """The weight of the lexicon penalty, relative to counts that are scaled to a mean of 1,000 per word."""
    tuning: tuple[str, ...] = ()
    """Benchmark files on which to search for `gamma` between 0.01 and 100. The search trains up to ten times."""
