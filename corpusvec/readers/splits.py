"""Divides the input among tasks of equal size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import groupby, pairwise

from corpusvec.readers.discovery import InputFile
from corpusvec.readers.formats.base import Reader
from corpusvec.readers.settings import MB
from corpusvec.readers.stream import FileRange

_MIN_TASK_BYTES = MB // 16
_MAX_TASK_BYTES = 96 * MB
_COMPRESSION_RATIO = 4
_OPENING_BYTES = 4096  # Opening a file takes as long as reading this much.
_COMPRESSED_SUFFIXES = (".bz2", ".gz", ".zst", ".zstd", ".parquet")
_MAX_MARKUP_GROUPS = 8  # With more changes of markup than this, every task gets a mixture anyway.
_MAX_ROUND_ROBIN_TASKS = 8  # More gain nothing, since each task reads the entire file.


@dataclass(frozen=True)
class Split:
    """The range of one file that a task reads."""

    reader: Reader
    file_range: FileRange = FileRange()  # noqa: RUF009


def plan_tasks(readers: Sequence[Reader], slot_count: int, split_bytes: int | None = None) -> list[list[Split]]:
    """Divide the concatenation of the files into tasks of equal size.

    Args:
        readers: The files, in order.
        slot_count: The number of tasks that can run concurrently.
        split_bytes: The stored bytes per task. If None, it follows the input size and `slot_count`.

    Returns:
        The splits of each task.
    """
    files = (reader.stream.file for reader in readers)
    weights = [
        max(1, file.size) if split_bytes else estimate_decompressed_size(file) + _OPENING_BYTES for file in files
    ]
    total = sum(weights)
    if split_bytes:
        task_count = math.ceil(total / split_bytes)
    else:
        task_count = min(
            slot_count * math.ceil(total / (slot_count * _MAX_TASK_BYTES)), math.ceil(total / _MIN_TASK_BYTES)
        )
    step = Fraction(total, task_count)
    tasks: list[list[Split]] = [[] for _ in range(task_count)]
    offset = 0
    for reader, weight in zip(readers, weights, strict=True):
        task_indices = range(offset * task_count // total, ((offset + weight) * task_count - 1) // total + 1)
        if len(task_indices) == 1:
            tasks[task_indices[0]].append(Split(reader))
        else:
            edges = [Fraction(0), *((task * step - offset) / weight for task in task_indices[1:]), Fraction(1)]
            for task, (start, end) in zip(task_indices, pairwise(edges), strict=True):
                file_range = FileRange(start, end, min(slot_count, _MAX_ROUND_ROBIN_TASKS))
                if reader.is_splittable or any(file_range.get_round_robin_mask()):
                    tasks[task].append(Split(reader, file_range))
        offset += weight
    return [task for task in tasks if task]


def plan_tasks_by_markup(
    readers: Sequence[Reader], lang: str, slot_count: int, split_bytes: int | None
) -> list[list[Split]]:
    """Plan each run of files with one markup separately, since markups differ widely in their cost per byte.

    `lang` determines the default markup. See `plan_tasks` for `readers`, `slot_count`, `split_bytes` and the result.
    """
    groups = [list(group) for _, group in groupby(readers, lambda reader: reader.get_markup(lang))]
    if len(groups) > _MAX_MARKUP_GROUPS:
        return plan_tasks(readers, slot_count, split_bytes)
    return [task for group in groups for task in plan_tasks(group, slot_count, split_bytes)]


def estimate_decompressed_size(file: InputFile) -> int:
    """Estimate the size of `file` in bytes after decompression, from its name alone."""
    return file.size * (_COMPRESSION_RATIO if file.location.name.lower().endswith(_COMPRESSED_SUFFIXES) else 1)
