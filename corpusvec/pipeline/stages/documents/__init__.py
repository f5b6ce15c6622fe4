"""The documents stage: reads, cleans and deduplicates the input records, and counts the dropped ones by reason."""

import json
from collections import Counter
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from typing import Any

from corpusvec.pipeline.recipe import Recipe
from corpusvec.pipeline.stage import Counters, StageContext, StageSpec
from corpusvec.pipeline.stages.documents.cleaning_cache import CachingCleaner
from corpusvec.pipeline.stages.documents.deduplication import remove_duplicates
from corpusvec.pipeline.stages.documents.group_counts import count_groups, log_ungrouped_documents
from corpusvec.pipeline.stages.documents.parts import get_documents_schema, write_document_parts
from corpusvec.readers.choices import audit_reading, log_lost_prose
from corpusvec.readers.discovery import InputFile, SkippedFiles, find_files
from corpusvec.readers.documents import Cleaner, clean_texts, locate_bad_records
from corpusvec.readers.formats import html, markdown
from corpusvec.readers.formats.base import COLUMNAR_SUFFIXES, get_suffix
from corpusvec.readers.groups import check_group_columns
from corpusvec.readers.preflight import log_skipped_files, open_files
from corpusvec.readers.record_stats import RecordCounts
from corpusvec.readers.splits import plan_tasks_by_markup
from sparkutils.storage.manifests import StageOutput

_BAD_RECORDS_FILE = "_bad_records.jsonl"
_BAD_COUNTS_FILE = "_bad_counts.json"
_SKIPPED_LIST_FILE = "_skipped_files.txt"
_MAX_REPORTED_TEMPLATES = 20
_MAX_STORED_BAD_RECORDS = 1000
# These only tune performance, set limits, or select files, which the fingerprint lists anyway.
_UNFINGERPRINTED_SETTINGS = {"split_bytes", "max_bad_share", "max_record_mb", "exclude"}
_GROUP_SETTINGS = {"group_column", "group_by", "date_format"}
_HTML_BASED_FORMATS = html.SUFFIXES | markdown.SUFFIXES | {"warc"}


def plan_stage(recipe: Recipe) -> StageSpec:
    """Find the input files of `recipe` and plan the stage. Raises `CorpusvecError` if an input is missing."""
    settings = recipe.documents
    files, skipped = find_files(recipe.inputs, settings)
    files.sort(key=str)
    broken_links = {file.location for file in files if not (file.size or file.location.exists())}
    if broken_links:
        open_files(files, skipped, settings)  # Reports the broken links even if the stage is reused.
    excluded: dict[str, Any] = dict.fromkeys(_UNFINGERPRINTED_SETTINGS, True)
    if not settings.has_groups:
        excluded |= dict.fromkeys(_GROUP_SETTINGS, True) | {"per_input": {"__all__": _GROUP_SETTINGS}}
    return StageSpec(
        build=partial(_build, files, skipped),
        version=3,
        settings={
            "lang": recipe.text.lang,
            **settings.model_dump(mode="json", exclude=excluded),
            **_get_library_versions(files),
            **_describe_delta_versions(files),
        },
        files=[file.location for file in files if file.location not in broken_links],
        check_reused=partial(_check_reused_output, settings.max_bad_share, skipped),
    )


def _describe_delta_versions(files: Sequence[InputFile]) -> dict[str, dict[str, int]]:
    """Return the Delta table versions. A commit can delete rows or rename columns without changing a data file."""
    versions = {str(file.location.parent): file.delta.table_version for file in files if file.delta}
    return {"delta_versions": versions} if versions else {}


def _get_library_versions(files: Sequence[InputFile]) -> dict[str, str]:
    """Return the versions of only those libraries that `files` may need, so an upgrade invalidates no other corpus."""
    kinds = {kind for file in files for kind in (get_suffix(file), file.settings.format, file.settings.markup)}
    names = ["pyromark", "selectolax"] if kinds & _HTML_BASED_FORMATS else []
    if any(not file.settings.encoding and get_suffix(file) not in COLUMNAR_SUFFIXES for file in files):
        names.append("chardet")
    return {name: version(name) for name in names}


def _check_reused_output(max_bad_share: float, skipped: SkippedFiles, output: StageOutput) -> None:
    """Log the warnings and raise the errors that building `output` would."""
    log_skipped_files(skipped)
    log_lost_prose(output.counters)
    log_ungrouped_documents(output.counters)
    if (file := output.folder / _BAD_COUNTS_FILE).exists():
        RecordCounts.from_bad_summary(json.loads(file.read())).check_limits(max_bad_share)


def _build(files: Sequence[InputFile], skipped_by_discovery: SkippedFiles, stage: StageContext) -> Counters:
    settings = stage.recipe.documents
    readers, skipped = open_files(files, skipped_by_discovery, settings, stage.executor.map)
    check_group_columns(readers)
    schema = get_documents_schema(settings.has_groups)
    tasks = plan_tasks_by_markup(readers, stage.recipe.text.lang, stage.executor.slots, settings.split_bytes)
    anchor_file = stage.output_directory / "_anchors.parquet"
    cleaner: Cleaner = clean_texts
    previous_outputs = stage.cache.find_outputs(stage.cache.has_same_settings)
    if previous_outputs and "cleaned" in previous_outputs[0].counters:
        cleaner = CachingCleaner.prepare(stage.executor, previous_outputs[0], anchor_file)
    results = stage.executor.map(
        partial(write_document_parts, stage.output_directory, stage.recipe.text.lang, schema, cleaner), enumerate(tasks)
    )
    anchor_file.delete()
    counts = RecordCounts()
    for _, task_counts in results:
        counts.add(task_counts)
    if counts.samples:
        locate_bad_records(readers, counts, settings.max_bad_share)
        lines = (
            json.dumps(record._asdict(), ensure_ascii=False) + "\n"
            for record in counts.samples[:_MAX_STORED_BAD_RECORDS]
        )
        (stage.output_directory / _BAD_RECORDS_FILE).write("".join(lines).encode())
        (stage.output_directory / _BAD_COUNTS_FILE).write(json.dumps(counts.summarize_bad_records()).encode())
    if skipped:
        (stage.output_directory / _SKIPPED_LIST_FILE).write(
            "".join(f"{file}\n" for file in skipped).encode(errors="replace")
        )
    counts.check_limits(settings.max_bad_share)
    reading_counters = audit_reading(readers, counts, stage.recipe.text.lang)
    if settings.deduplicate:
        all_parts = [part for parts, _ in results for part in parts]
        counts.dropped += remove_duplicates(stage.executor, stage.output_directory, all_parts, schema)
        counts.check_limits(settings.max_bad_share)
    counters: Counters = {
        "read": counts.read.total(),
        "kept": counts.kept,
        "dropped": dict(counts.dropped.most_common()),
    }
    counters |= {"files": len(readers), **reading_counters}
    if settings.has_groups:
        counters |= count_groups(stage, counts.unreadable_dates)
    if skipped:
        counters |= {"skipped_files": len(skipped), "skipped_as": dict(Counter(skipped.values()).most_common())}
    if counts.cleaning:
        counters |= {"cleaned": 0, **+counts.cleaning}
    if counts.templates:
        counters["dropped_templates"] = dict(counts.templates.most_common(_MAX_REPORTED_TEMPLATES))
    return counters
