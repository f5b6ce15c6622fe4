"""Counts the documents of each group, and reports those that have none."""

import logging
from collections import Counter

from corpusvec.errors import CorpusvecError
from corpusvec.group_names import sort_groups
from corpusvec.pipeline.stage import Counters, StageContext
from sparkutils.storage.location import Location
from sparkutils.storage.parquet import count_values

logger = logging.getLogger(__name__)

MAX_GROUPS = 2000


def count_groups(stage: StageContext, unreadable_count: int) -> Counters:
    """Count the documents that `stage` has written, by group.

    Args:
        stage: The documents stage, after deduplication.
        unreadable_count: The number of records with an unreadable date.

    Returns:
        The counters `groups`, and `ungrouped` and `unreadable_dates` unless they are zero.

    Raises:
        CorpusvecError: There is no group, or there are more than `MAX_GROUPS`.
    """
    settings = stage.recipe.documents
    parts = [file for file in stage.output_directory.list_children() if file.name.startswith("part-")]
    counts: Counter[str | None] = Counter()
    for part_counts in stage.executor.map(_count_part_groups, parts):
        counts.update(part_counts)
    ungrouped_count = counts.pop(None, 0)
    if not counts and unreadable_count:
        raise CorpusvecError(
            f"no value of documents.group_column={settings.group_column} is a date with a {settings.group_by}: "
            "set documents.date_format, or change documents.group_by"
        )
    if not counts:
        raise CorpusvecError(f"documents.group_column={settings.group_column} is empty in every document")
    if len(counts) > MAX_GROUPS:
        raise CorpusvecError(
            f"documents.group_column={settings.group_column} gives more than {MAX_GROUPS:,} groups, which is the "
            "limit: for dates, set documents.group_by to year or month"
        )
    counters: Counters = {"groups": {group: counts[group] for group in sort_groups(map(str, counts))}}
    counters |= +Counter(ungrouped=ungrouped_count, unreadable_dates=unreadable_count)
    log_ungrouped_documents(counters)
    return counters


def log_ungrouped_documents(counters: Counters) -> None:
    """Log a warning if the documents stage's `counters` show documents without a group."""
    if counters.get("ungrouped"):
        cause = "documents.group_column is empty"
        if unreadable_count := counters.get("unreadable_dates"):
            cause = f"{unreadable_count:,} dates are incomplete, relative or need documents.date_format"
        logger.warning("%s documents are in no group, and count only overall: %s", f"{counters['ungrouped']:,}", cause)


def _count_part_groups(part: Location) -> dict[str | None, int]:
    """Return enough counts to show that the limit is exceeded, without sending a column of ids to the driver."""
    return dict(count_values(part, "group").most_common(MAX_GROUPS + 2))
