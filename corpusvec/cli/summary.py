"""Prints the summary of a run: counters, durations and scores."""

from collections.abc import Collection, Mapping
from typing import Any

from corpusvec.cli.scores import print_scores
from corpusvec.cli.tables import format_cell, print_table
from sparkutils.storage.manifests import StageOutput

_TABLE_WIDTH = 100
_MAX_LISTED_GROUPS = 6


def print_summary(outputs: Mapping[str, StageOutput], reused: Collection[str] = (), *, detailed: bool = False) -> None:
    """Print a table of the stages, followed by the evaluation scores.

    Args:
        outputs: The stage outputs by stage name.
        reused: The stages to label as reused instead of showing a duration.
        detailed: Whether to include the long list of dropped template counts.
    """
    hidden_names = () if detailed else ("dropped_templates",)
    print_table(
        ["stage", "seconds", "counts"],
        [
            [
                name,
                "reused" if name in reused else f"{output.seconds:7.1f}",
                _format_counters(output.counters, hidden_names),
            ]
            for name, output in outputs.items()
        ],
        width=_TABLE_WIDTH,
    )
    counters = outputs["evaluation"].counters if "evaluation" in outputs else {}
    if counters.get("scores"):
        print()
        print_scores(counters)


def _format_counters(counters: Mapping[str, Any], hidden_names: Collection[str] = ()) -> str:
    """Format nested counters on one line. Lists, such as scores, are omitted because they have separate tables."""
    entries = []
    for name, value in counters.items():
        if name in hidden_names or isinstance(value, list):
            continue
        if name == "groups" and isinstance(value, dict) and len(value) > _MAX_LISTED_GROUPS:
            value = f"{len(value):,} ({next(iter(value))} to {next(reversed(value))})"
        text = f"({_format_counters(value) or 'none'})" if isinstance(value, dict) else format_cell(value)
        entries.append(f"{name} {text}")
    return ", ".join(entries)
