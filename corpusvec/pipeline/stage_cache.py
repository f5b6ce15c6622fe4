"""Reuse of work from a stage's earlier outputs: cleaned texts, parses and a teacher's encodings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from corpusvec.files.run_layout import RunLayout
from sparkutils.errors import JobError
from sparkutils.storage.location import Location
from sparkutils.storage.manifests import StageOutput, compute_fingerprint
from sparkutils.storage.parquet import read_part


@dataclass(frozen=True)
class StageCache:
    """The finished outputs of the stage that is being built.

    Attributes:
        run: The run directory.
        identity: The `stage`, `version` and `settings` of the output that is being built.
    """

    run: RunLayout
    identity: Mapping[str, Any]

    def find_outputs(self, is_reusable: Callable[[StageOutput], bool]) -> list[StageOutput]:
        """Return the outputs for which `is_reusable` is true, newest first."""
        outputs = filter(is_reusable, self.run.list_outputs(self.identity["stage"]))
        return sorted(outputs, key=lambda output: output.manifest["finished"], reverse=True)

    def has_same_settings(self, output: StageOutput) -> bool:
        """Return whether `output` has this stage's version and settings, and so differs only in its inputs."""
        expected, actual = (
            compute_fingerprint({key: record[key] for key in ("version", "settings")})
            for record in (self.identity, output.manifest)
        )
        return actual == expected


def read_cached_part(part: Location, columns: Sequence[str] | None = None) -> list[pa.RecordBatch]:
    """Return the `columns` of `part` by row group, or an empty list (a cache miss) if it is damaged or missing."""
    try:
        return list(read_part(part, columns))
    except JobError:
        return []
