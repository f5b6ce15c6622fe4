"""Settings of phrase detection."""

from pydantic import Field

from corpusvec.settings import Settings

MAX_WORDS = 5
"""The maximum number of words in a detected phrase."""


class PhraseSettings(Settings):
    """The `phrases` section of a recipe."""

    find: bool = False
    """Detect phrases, hyphenated terms and out-of-dictionary Chinese words, and train vectors for them too."""
    min_count: int = Field(default=5, ge=2)
    """The minimum number of occurrences of a phrase.

    A phrase must also reach `vocabulary.min_count`, and counts toward `vocabulary.max_size`.
    """
    threshold: float = Field(default=0.5, gt=0, le=1)
    """The minimum normalized PMI of a phrase, in (0, 1]. Higher values give fewer phrases.

    Titles, topics and capitalized names need a lower score, and hyphenated terms need none.
    """
