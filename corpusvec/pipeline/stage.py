"""The declaration of a stage (`StageSpec`) and the context in which it is built (`StageContext`)."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corpusvec.pipeline.recipe import Recipe
from corpusvec.pipeline.stage_cache import StageCache
from sparkutils.executors.interface import Executor
from sparkutils.storage.location import Location
from sparkutils.storage.manifests import StageOutput

Counters = dict[str, Any]
"""Statistics for the manifest and the summary table: numbers, or one level of named numbers such as `dropped`."""


@dataclass(frozen=True)
class StageContext:
    """The state of one execution of a stage. It stays on the driver; tasks receive locations and settings.

    Attributes:
        recipe: The inputs and settings.
        output_directory: The directory that the stage writes.
        outputs: The outputs that this run has built or reused so far, by stage name.
        executor: Runs the stage's tasks and reports their progress.
        progress: Reports progress on the driver. It takes the completed fraction and a note, such as the loss.
        scratch: A local temporary directory, deleted at the end of the run.
        cache: The previous outputs of this stage, whose results may be reused.
    """

    recipe: Recipe
    output_directory: Location
    outputs: Mapping[str, StageOutput]
    executor: Executor
    progress: Callable[[float, str], None]
    scratch: Path
    cache: StageCache

    def localize_output(self, stage: str) -> Path:
        """Return a local path to the output of the finished `stage`, downloading it if it is remote."""
        return self.outputs[stage].folder.localize(self.scratch)

    def open_local_directory(self) -> AbstractContextManager[Path]:
        """Open a local directory whose contents become this stage's output when the block ends."""
        return self.output_directory.stage_locally(self.scratch)


@dataclass(frozen=True)
class StageSpec:
    """The declaration of a stage for one recipe.

    The fingerprint is computed from `version`, `needs`, `settings`, `files` and `resources`.
    """

    build: Callable[[StageContext], Counters]
    """Writes the stage's output and returns its counters."""
    version: int
    """Increment this when the same inputs and settings would produce different output."""
    needs: Sequence[str] = ()
    """The names of the stages whose outputs this stage reads."""
    settings: Mapping[str, Any] | None = None
    """Exactly the settings and model versions that affect the output, as JSON values."""
    files: Sequence[Location] = ()
    """Large external files and directories, identified by path, size and modification time."""
    resources: Sequence[Location] = ()
    """Lexicons and benchmarks, identified by content, because their paths on a cluster change with each job."""
    resumable: bool = False
    """Whether `build` resumes from the files of an interrupted run. If false, the directory is emptied first."""
    check_early: Callable[[Mapping[str, StageOutput]], None] = lambda outputs: None
    """Called with the outputs so far before each stage up to this one is built, so that the run can fail early."""
    check_reused: Callable[[StageOutput], None] = lambda output: None
    """Called with this stage's output before it is reused, to enforce limits that are not in the fingerprint."""
