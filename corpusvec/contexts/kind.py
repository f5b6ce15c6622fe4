"""The interface that each kind of context implements."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pyarrow as pa

    from corpusvec.contexts.labelled import LabelledPairs
    from corpusvec.contexts.settings import ContextSettings
    from corpusvec.contexts.vocabulary import Vocabulary


@dataclass(frozen=True)
class ContextKind:
    """A kind of context. To add one, define a `KIND` in a module and list it in `settings._load_kind`."""

    stage: str
    """The stage that provides its text: `tokens` or `parses`."""
    columns: Callable[["Vocabulary"], Sequence[str]]
    """The columns of that stage that it reads."""
    extract_pairs: Callable[["pa.RecordBatch", "Vocabulary", "ContextSettings"], Iterator["LabelledPairs"]]
    """Yields the pairs of a batch of documents, in bounded batches."""
    compute_weights: Callable[["ContextSettings"], NDArray[np.int64]] = lambda settings: np.ones(1, np.int64)
    """Returns the weights of a typical token's contexts on one side, in descending order.

    Their count sizes the tasks.
    """
    specific_settings: frozenset[str] = frozenset()
    """The fields of `ContextSettings` that it reads, besides those that every kind reads."""
    subsample: float | None = 0.0
    """The default of `contexts.subsample`."""
    is_plain: Callable[["ContextSettings"], bool] = lambda settings: False
    """Whether the contexts are unlabelled window words, which are counted without materializing pairs."""
