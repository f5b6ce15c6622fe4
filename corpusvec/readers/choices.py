"""Reports how the input was read: formats, encodings, text fields, and the prose that was left out."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from corpusvec.readers.coverage import check_coverage
from corpusvec.readers.formats.base import Reader
from corpusvec.readers.record_stats import RecordCounts

logger = logging.getLogger(__name__)

_MAX_VALUES = 20
_MAX_LOGGED_LOSSES = 3
_CHOICES = ("formats", "encodings", "text_fields", "unread_fields")


def audit_reading(readers: Sequence[Reader], counts: RecordCounts, lang: str) -> dict[str, Any]:
    """Check the coverage of a corpus that has been read, log its losses, and summarize the readers' choices.

    Args:
        readers: The files.
        counts: The counts of all tasks.
        lang: The language of the cleaning rules.

    Returns:
        File counts by value under `formats`, `encodings`, `text_fields` and `unread_fields`, and under `lost_prose`
        a list of files with their losses. Keys that would be empty are left out.

    Raises:
        CorpusvecError: Text fields that were detected, not set, contain little of a file's prose.
    """
    summary = {
        "formats": _count_values(reader.format_name for reader in readers),
        "encodings": _count_values(reader.stream.encoding for reader in readers),
        "text_fields": _count_values(name for reader in readers for name in reader.text_fields),
        "unread_fields": _count_values(name for reader in readers for name in reader.unread_fields),
        "lost_prose": [{"source": file, "loss": loss} for file, loss in check_coverage(readers, counts, lang).items()],
    }
    log_lost_prose(summary)
    return {name: value for name, value in summary.items() if value}


def log_lost_prose(summary: Mapping[str, Any]) -> None:
    """Log a warning for the first files under `lost_prose` in `summary`, a result of `audit_reading`."""
    losses = summary.get("lost_prose", [])
    for entry in losses[:_MAX_LOGGED_LOSSES]:
        logger.warning("%s: %s", entry["source"], entry["loss"])
    if len(losses) > _MAX_LOGGED_LOSSES:
        logger.warning("at least %d more files lost much of their prose", len(losses) - _MAX_LOGGED_LOSSES)


def describe_choices(summary: Mapping[str, Any]) -> str:
    """Format a result of `audit_reading` as one line.

    Args:
        summary: The result.

    Returns:
        For example "format csv; encoding utf-8; text field body". File counts are given where files differ.
    """
    file_count = sum(summary.get("formats", {}).values())
    parts = []
    for name in _CHOICES:
        if counts := summary.get(name):
            label = name.replace("_", " ").removesuffix("s" if len(counts) == 1 else "")
            values = (value if count == file_count else f"{value} ({count:,})" for value, count in counts.items())
            parts.append(f"{label} {', '.join(values)}")
    return "; ".join(parts)


def _count_values(values: Iterable[str]) -> dict[str, int]:
    return dict(Counter(values).most_common(_MAX_VALUES))
