"""The settings of the subword step."""

from pydantic import Field

from corpusvec.settings import Settings


class SubwordSettings(Settings):
    """The `train.characters` settings, for adding subword information to trained vectors."""

    weight: float = Field(default=0.5, ge=0)
    """The weight of subwords for the rarest words. The trained vector has weight 1, and 0 disables the step."""
    half_count: float = Field(default=20_000.0, gt=0)
    """A word with count n gets the subword weight `weight` * `half_count` / (`half_count` + n)."""
    shortest: int = Field(default=4, ge=1, le=10)
    """The minimum length of a stem, and the length of an ending, in characters. The word boundary counts as one."""
    longest: int = Field(default=6, ge=1, le=10)
    """The maximum length of a prefix or suffix, in characters."""
