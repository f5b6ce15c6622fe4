"""The settings of distillation."""

from pydantic import Field

from corpusvec.settings import Settings


class DistillSettings(Settings):
    """The `train.distill` settings, for distilling the sentence encoder `train.teacher` into word vectors."""

    snippets: int = Field(default=200_000, ge=0)
    """The maximum number of corpus snippets to encode. Running time depends on this and on the vocabulary size."""
