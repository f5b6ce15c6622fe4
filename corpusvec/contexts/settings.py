"""Settings for the vocabulary, the contexts and the SPPMI matrix."""

from typing import Literal

from pydantic import Field, field_validator

from corpusvec.contexts.kind import ContextKind
from corpusvec.settings import Settings

NO_CONTEXT_MESSAGE = (
    "no word has a context: every sentence has at most one word after filtering. "
    "Lower vocabulary.min_count, and leave contexts.subsample unset"
)

_COMMON_SETTINGS = {"kind", "subsample", "seed"}


def _load_kind(name: str) -> ContextKind:
    """Import and return the context kind `name`. This is the registry of context kinds."""
    if name == "dependency":
        from corpusvec.contexts.dependency import KIND
    else:
        from corpusvec.contexts.window import KIND
    return KIND


class VocabularySettings(Settings):
    """The `vocabulary` section: which words get a vector."""

    min_count: int = Field(default=5, ge=0)
    """The minimum number of occurrences of a word. As in MLlib and gensim, 0 and 1 both keep every word."""
    max_size: int | None = Field(default=None, ge=1)
    """The maximum number of words; the most frequent are kept. Unset, there is no limit."""

    @field_validator("min_count")
    @classmethod
    def _normalize_min_count(cls, min_count: int) -> int:
        return max(min_count, 1)


class ContextSettings(Settings):
    """The `contexts` section: how (word, context) pairs are extracted."""

    kind: Literal["window", "dependency"] = "window"
    """`window` uses nearby words as contexts. `dependency` uses syntactic neighbors with their relations."""
    window: int = Field(default=5, ge=1, le=20)
    """The window size, in words on each side. Applies to window contexts only."""
    weighting: Literal["flat", "linear", "harmonic"] = "linear"
    """The relative weight of a window context at distance d.

    It is 1 for `flat`, (window + 1 - d) / window for `linear`, and 1 / d for `harmonic`.
    """
    positional: bool = False
    """Whether to distinguish window contexts by their offset from the word, as in `star/+1`."""
    subsample: float | None = Field(
        default_factory=lambda values: _load_kind(values.get("kind", "window")).subsample, ge=0, le=1
    )
    """The subsampling threshold t: a token of frequency f is kept with probability sqrt(t/f) + t/f. 0 keeps all.

    Unset, it is 0 for dependency contexts. For windows it is max(1e-4, 1 / vocabulary size, 25 / token count), and a
    word that is never subsampled keeps its nearest neighbor if its sentence would lose all other tokens.
    """
    seed: int = Field(default=1, ge=0, lt=2**32)
    """The random seed for subsampling."""
    min_count: int = Field(default=5, ge=1)
    """The minimum number of pairs in which a dependency or positional context must occur."""

    @property
    def definition(self) -> ContextKind:
        """The implementation of `kind`."""
        return _load_kind(self.kind)

    @property
    def is_plain(self) -> bool:
        """Whether the contexts are the words of the vocabulary, without labels."""
        return self.definition.is_plain(self)

    @property
    def pairs_per_token(self) -> int:
        """The approximate number of contexts per token."""
        return 2 * len(self.definition.compute_weights(self))

    def list_effective_settings(self) -> set[str]:
        """Return the names of the settings that affect the pairs of this kind."""
        return _COMMON_SETTINGS | self.definition.specific_settings | (set() if self.is_plain else {"min_count"})


class SppmiSettings(Settings):
    """The `sppmi` section: how counts become shifted positive pointwise mutual information (PMI)."""

    shift: float = Field(default=1.0, gt=0)
    """The shift k: ln k is subtracted from every PMI value. 1 gives positive PMI."""
    smoothing: float = Field(default=0.75, gt=0, le=1)
    """The exponent applied to context counts (context distribution smoothing). 1 disables smoothing."""
