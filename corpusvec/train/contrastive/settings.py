"""The settings of contrastive training."""

from pydantic import Field

from corpusvec.settings import Settings


class ContrastiveSettings(Settings):
    """Settings of the step that trains the vectors for search."""

    epochs: int = Field(default=0, ge=0)
    """Number of passes over the corpus, each with four queries for every passage. 0 disables the step."""
    lexical_dim: int = Field(default=512, ge=0, le=10_000)
    """Number of dimensions that are added for matching exact words. More keep rare words apart; 0 adds none."""
    lexical_weight: float = Field(default=1.0, gt=0)
    """Norm of those dimensions in a typical passage, relative to the others. Raise it for names and identifiers."""
