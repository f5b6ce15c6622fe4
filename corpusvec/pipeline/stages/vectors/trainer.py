"""The interface between the vectors stage and a training method."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from corpusvec.linalg import Float32Matrix
from corpusvec.pipeline.stage import Counters, StageContext
from sparkutils.storage.location import Location
from sparkutils.storage.manifests import StageOutput


@dataclass(frozen=True)
class TrainedMatrices:
    """The result of training: one row per word and, if the method learns context vectors, one per context."""

    words: Float32Matrix
    contexts: Float32Matrix | None
    counters: Counters = field(default_factory=dict)
    singular_values: Float32Matrix | None = None
    refit: Callable[[StageContext], Float32Matrix] | None = None
    """Returns the word matrix for resampled counts. It is set only in a run with `train.replicates`."""


@dataclass(frozen=True)
class Trainer:
    """A training method, configured for one recipe. Fields that `StageSpec` also has are documented there."""

    train: Callable[[StageContext], TrainedMatrices]
    version: int
    needs: Sequence[str]
    settings: Mapping[str, Any]
    resources: Sequence[Location] = ()
    check_early: Callable[[Mapping[str, StageOutput]], None] = lambda outputs: None
    checkpoint: str | None = None
    """The name of the file from which `train` resumes. It is deleted once the vectors are saved."""
