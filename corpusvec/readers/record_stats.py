"""Counts records, so that read = kept + dropped, by reason."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc

from corpusvec.errors import CorpusvecError
from corpusvec.readers.records import BAD

_MAX_SAMPLES = 100
_MAX_FILES_PER_CAUSE = 500
_FILE_SPECIFIC_DETAILS = re.compile(r"\(it has .*\)|: ['\"].*|\d[\d,]*", re.DOTALL)


class BadRecord(NamedTuple):
    """The location and cause of a bad record. Its content may be personal data, and is never kept."""

    source: str
    reason: str
    record: int | None
    """Its number in the file, from 1. None if tasks read the file round-robin: see `locate_bad_records`."""


@dataclass
class RecordCounts:
    """The record counts of one task, or of several after `add`."""

    read: Counter[str] = field(default_factory=Counter)
    """By file, as `bad` and `text_bytes` are."""
    bad: Counter[str] = field(default_factory=Counter)
    text_bytes: Counter[str] = field(default_factory=Counter)
    """The size of the text after cleaning."""
    dropped: Counter[str] = field(default_factory=Counter)
    templates: Counter[str] = field(default_factory=Counter)
    cleaning: Counter[str] = field(default_factory=Counter)
    """How many records with markup were `cleaned`, and how many `reused` from an earlier run."""
    unreadable_dates: int = 0
    """The number of kept records whose `documents.group_column` is no usable date."""
    samples: list[BadRecord] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)
    """The error of each file that could not be read to its end."""

    @property
    def kept(self) -> int:
        """The number of records that were not dropped."""
        return self.read.total() - self.dropped.total()

    def count_read(self, source: str, raw: pa.RecordBatch, *, is_consecutive: bool = True) -> None:
        """Count records as their reader yields them, and keep the locations of some bad ones.

        Args:
            source: The file.
            raw: Its next records.
            is_consecutive: Whether the task reads an unbroken run of the file's records, so that they can be numbered.
        """
        first_number = self.read[source] + 1
        self.read[source] += len(raw)
        dropped = raw["dropped"]
        if dropped.null_count < len(dropped) and len(bad := pc.indices_nonzero(pc.is_in(dropped, pa.array(list(BAD))))):
            # Each file gets one sample, so that a message about it can name a record.
            capacity = max(_MAX_SAMPLES - len(self.samples), int(source not in self.bad))
            self.bad[source] += len(bad)
            self.samples += [
                BadRecord(source, dropped[row].as_py(), first_number + row if is_consecutive else None)
                for row in bad[:capacity].to_pylist()
            ]

    def count_dropped(self, reasons: pa.Array) -> None:
        """Count the non-null drop `reasons`."""
        self.dropped.update({row["values"]: row["counts"] for row in reasons.drop_null().value_counts().to_pylist()})

    def add(self, other: "RecordCounts") -> None:
        """Add the counts of `other`, the next task, whose records follow those counted so far."""
        self.samples += [
            sample._replace(record=sample.record and sample.record + self.read[sample.source])
            for sample in other.samples
        ]
        self.unreadable_dates += other.unreadable_dates
        for name in ("read", "bad", "text_bytes", "dropped", "templates", "cleaning", "problems"):
            getattr(self, name).update(getattr(other, name))

    def summarize_bad_records(self) -> dict[str, Any]:
        """Return what `check_limits` needs, as JSON values, so that a stricter limit can be applied later."""
        read = {source: self.read[source] for source in self.bad}
        read[""] = self.read.total() - sum(read.values())
        return {"read": read, "bad": self.bad, "samples": list(self._get_first_samples().values())}

    @classmethod
    def from_bad_summary(cls, summary: Mapping[str, Any]) -> Self:
        """Restore the counts from `summary`, a result of `summarize_bad_records`."""
        samples = [BadRecord(*sample) for sample in summary["samples"]]
        return cls(Counter(summary["read"]), Counter(summary["bad"]), samples=samples)

    def find_mostly_bad_files(self, max_bad_share: float) -> dict[str, str]:
        """Return an error message for each file whose fraction of bad records exceeds both 0.5 and `max_bad_share`."""
        return self._describe_bad_files(max(0.5, max_bad_share), max_bad_share)

    def _describe_bad_files(self, min_fraction: float, max_bad_share: float) -> dict[str, str]:
        """Return an error message for each file whose fraction of bad records exceeds `min_fraction`."""
        return {
            source: f"{source}: {self.bad[source]:,} of {self.read[source]:,} records are bad, more than "
            f"documents.max_bad_share ({max_bad_share:g}) allows. "
            f"{f'Record {sample.record:,}' if sample.record else 'One'} {BAD[sample.reason]}"
            for source, sample in self._get_first_samples().items()
            if self.bad[source] > min_fraction * self.read[source]
        }

    def _get_first_samples(self) -> dict[str, BadRecord]:
        return {sample.source: sample for sample in reversed(self.samples)}

    def check_limits(self, max_bad_share: float) -> None:
        """Check that the corpus is usable.

        Args:
            max_bad_share: The maximum fraction of bad records in the corpus.

        Raises:
            CorpusvecError: A file failed or is mostly bad, the corpus has too many bad records, or it is empty.
        """
        is_over_limit = self.bad.total() > max_bad_share * self.read.total()
        bad_files = (
            self._describe_bad_files(max_bad_share, max_bad_share)
            if is_over_limit
            else self.find_mostly_bad_files(max_bad_share)
        )
        if bad_files or self.problems:
            raise combine_file_errors(bad_files | self.problems)
        if not self.kept:
            first_file, *other_files = self.read or ["the input"]
            input_names = first_file + (f" and {len(other_files):,} more files" if other_files else "")
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.dropped.most_common())
            cause = (
                f"every record in {input_names} was dropped ({reasons})"
                if reasons
                else f"there is no record in {input_names}"
            )
            raise CorpusvecError(f"the corpus is empty: {cause}")


def combine_file_errors(messages: Mapping[str, str], advice: str = "") -> CorpusvecError:
    """Make one error for all the files that cannot be used.

    Args:
        messages: The error of each file. Those that differ only in numbers and examples are given once.
        advice: Continues the sentence on how to leave the files out.

    Returns:
        The error to raise.
    """
    if len(messages) == 1:
        return CorpusvecError(*messages.values())
    files_by_cause = defaultdict(list)
    for file in sorted(messages):
        files_by_cause[_FILE_SPECIFIC_DETAILS.sub("", messages[file].replace(file, ""))].append(file)
    lines = [f"{len(messages):,} files cannot be used. Fix them, or leave them out with documents.exclude{advice}."]
    for first_file, *other_files in sorted(files_by_cause.values(), key=len, reverse=True):
        lines += ["", messages[first_file]]
        if other_files:
            lines.append(f"The same applies to {len(other_files):,} more:")
            lines += [f"  {file}" for file in other_files[:_MAX_FILES_PER_CAUSE]]
        if len(other_files) > _MAX_FILES_PER_CAUSE:
            lines.append("  ...")
    return CorpusvecError("\n".join(lines))
