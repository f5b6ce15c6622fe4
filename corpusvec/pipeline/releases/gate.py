"""The quality gate that a release must pass to be published."""

from collections.abc import Mapping
from statistics import fmean
from typing import Any

from pydantic import Field

from corpusvec.settings import Settings


class ReleaseSettings(Settings):
    """The quality gate and pruning of `corpusvec refresh`."""

    gate: bool = True
    """Whether to withhold a release that is worse than the served one. If false, every release is published."""
    max_score_drop: float = Field(default=0.03, ge=0)
    """The largest allowed decrease in the mean score, over the benchmarks that both releases were scored on."""
    max_corpus_drop: float = Field(default=0.1, ge=0, le=1)
    """The largest allowed decrease in the number of documents or of tokens, as a fraction."""
    keep: int | None = Field(default=None, ge=1)
    """The number of releases to keep when pruning after publication. If unset, nothing is deleted."""


def find_gate_failures(new: Mapping[str, Any], old: Mapping[str, Any], settings: ReleaseSettings) -> list[str]:
    """Compare a new release with the served one.

    Args:
        new: The counters of the new release.
        old: The counters of the served release.
        settings: The limits.

    Returns:
        A message for each exceeded limit. An empty list means that the release may be published.
    """
    if not settings.gate:
        return []
    failures = [
        f"{unit} fell from {old[unit]:,} to {new[unit]:,}, past release.max_corpus_drop = {settings.max_corpus_drop:g}"
        for unit in ("documents", "tokens")
        if new[unit] < old[unit] * (1 - settings.max_corpus_drop)
    ]
    common_benchmarks = [name for name, score in old["scores"].items() if score is not None and name in new["scores"]]
    if common_benchmarks:
        # A benchmark that can no longer be scored counts as 0.
        old_mean, new_mean = (
            fmean(counters["scores"][name] or 0 for name in common_benchmarks) for counters in (old, new)
        )
        if old_mean - new_mean > settings.max_score_drop:
            failures.append(
                f"the mean score fell from {old_mean:.3f} to {new_mean:.3f}, "
                f"past release.max_score_drop = {settings.max_score_drop:g}"
            )
    return failures
