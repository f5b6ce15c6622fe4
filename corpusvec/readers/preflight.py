"""Opens every input file before any is read, so that all errors are reported early and together."""

import logging
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from itertools import accumulate, chain, groupby
from typing import Any, NamedTuple

from corpusvec.errors import CorpusvecError
from corpusvec.readers.discovery import (
    EXCLUDED,
    SIDE_FILE,
    InputFile,
    SkippedFiles,
    build_empty_corpus_error,
    find_files,
)
from corpusvec.readers.formats import open_reader
from corpusvec.readers.formats.base import NotCorpusError, Reader
from corpusvec.readers.formats.unreadable import ArchiveError
from corpusvec.readers.formats.whole_file import MarkupFileReader
from corpusvec.readers.record_stats import RecordCounts, combine_file_errors
from corpusvec.readers.records import NoTextColumnError
from corpusvec.readers.settings import MB, DocumentSettings
from corpusvec.readers.stream import FileRange, check_unchanged

logger = logging.getLogger(__name__)

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

FILES_PER_TASK = 1000
_MAX_LOCAL_GROUPS = 3
_MAX_CONCURRENT_REQUESTS = 16
_TAIL_CHECK_MIN_BYTES = 16 * MB
_MAX_LOGGED_FILES = 3
_MAX_TRIAL_FILES = 5000
_MAX_TRIAL_BYTES = 32 * MB
_LANGUAGE_SAMPLE_FILES = 100
_LARGEST_SAMPLED_FILES = 10


class Corpus(NamedTuple):
    """A reader for each corpus file, and the skipped files with their reasons."""

    readers: list[Reader]
    skipped: SkippedFiles


class _OpenFailure(NamedTuple):
    message: str
    skipped_as: str | None = None
    """The skip reason if the file is not a corpus file, which is not an error."""
    may_be_attachment: bool = False


def open_corpus(inputs: Sequence[str], settings: DocumentSettings, mapper: Mapper = map) -> Corpus:
    """List `inputs` with `find_files` and open them with `open_files`, which describes `settings` and `mapper`."""
    return open_files(*find_files(inputs, settings), settings, mapper)


def open_files(
    files: Sequence[InputFile], skipped: SkippedFiles, settings: DocumentSettings, mapper: Mapper = map
) -> Corpus:
    """Detect the format of every file.

    Args:
        files: The files from `find_files`.
        skipped: The files that `find_files` skipped.
        settings: The settings of the `documents` section.
        mapper: A replacement for `map` that distributes groups of files, used if there are many.

    Returns:
        The readers, and all skipped files.

    Raises:
        CorpusvecError: Files are unusable, all of which the message names, or none is a corpus file.
    """
    groups = _group_files(files)
    # Starting Spark for a few groups would only delay the answer.
    mapped = (mapper if len(groups) > _MAX_LOCAL_GROUPS else map)(_open_group, groups)
    results = list(chain.from_iterable(mapped))
    readers = [result for result in results if isinstance(result, Reader)]
    # A site or a manual has downloads and data files among its pages.
    is_mostly_pages = 2 * sum(isinstance(reader, MarkupFileReader) for reader in readers) > len(readers)
    skipped = dict(skipped)
    errors = {}
    for file, result in zip(files, results, strict=True):
        if isinstance(result, Reader):
            continue
        if len(files) == 1:
            raise CorpusvecError(result.message)
        if result.skipped_as:
            skipped[file.location] = result.skipped_as
        elif result.may_be_attachment and is_mostly_pages:
            skipped[file.location] = "an attachment"
        elif settings.skip_unusable and readers:
            logger.info(result.message)
            skipped[file.location] = "unusable"
        else:
            errors[str(file)] = result.message
    if errors:
        errors |= _find_read_errors(readers, settings.max_bad_share)
        raise combine_file_errors(errors, " or documents.skip_unusable=true")
    if not readers:
        raise build_empty_corpus_error("the input", skipped)
    log_skipped_files(skipped)
    return Corpus(readers, skipped)


def detect_declared_language(files: Sequence[InputFile]) -> str | None:
    """Detect the language that dumps declare in their content or name.

    Args:
        files: The input files. If there are many, only a sample and the largest are opened.

    Returns:
        The language code, or None if no file declares one.

    Raises:
        CorpusvecError: The files declare several languages.
    """
    largest = sorted(files, key=lambda file: file.size)[-_LARGEST_SAMPLED_FILES:]
    examples: dict[str, InputFile] = {}
    for file in dict.fromkeys([*files[:: len(files) // _LANGUAGE_SAMPLE_FILES + 1], *largest]):
        try:
            if lang := open_reader(file).lang:
                examples.setdefault(lang, file)
        except CorpusvecError:
            continue  # `open_files` names it, with all the others.
    if len(examples) > 1:
        listed = ", ".join(f"{lang} ({file})" for lang, file in examples.items())
        raise CorpusvecError(
            f"the inputs are in several languages: {listed}. "
            "Run each language separately, or set --lang to the language whose rules apply to all"
        )
    return next(iter(examples), None)


def log_skipped_files(skipped: SkippedFiles) -> None:
    """Log the first `skipped` files of each reason: as a warning, unless they are excluded or side files."""
    by_reason = defaultdict(list)
    for file, reason in skipped.items():
        by_reason[reason].append(str(file))
    for reason, files in by_reason.items():
        suffix = f" and {len(files) - _MAX_LOGGED_FILES:,} more" if len(files) > _MAX_LOGGED_FILES else ""
        level = logging.INFO if reason in (SIDE_FILE, EXCLUDED) else logging.WARNING
        logger.log(level, "skipped as %s: %s%s", reason, ", ".join(files[:_MAX_LOGGED_FILES]), suffix)


def _group_files(files: Sequence[InputFile]) -> list[list[InputFile]]:
    """Split `files` into groups that take about equally long to open. A large file counts as 100 small ones."""
    costs = accumulate(1 + min(file.size >> 16, 100) for file in files)
    runs = groupby(zip(costs, files, strict=True), lambda pair: pair[0] // FILES_PER_TASK)
    return [[file for _, file in run] for _, run in runs]


def _open_group(files: Sequence[InputFile]) -> list[Reader | _OpenFailure]:
    if all(file.location.is_local for file in files):
        return list(map(_open_file, files))
    with ThreadPoolExecutor(_MAX_CONCURRENT_REQUESTS) as pool:
        return list(pool.map(_open_file, files))


def _open_file(file: InputFile) -> Reader | _OpenFailure:
    try:
        reader = open_reader(file)
        if file.size > _TAIL_CHECK_MIN_BYTES and reader.is_splittable:
            deque(reader.read(FileRange(1 - Fraction(MB, file.size))), maxlen=0)
    except NotCorpusError as error:
        check_unchanged(file)
        return _OpenFailure(str(error), skipped_as=error.file_type)
    except CorpusvecError as error:
        if file.size:  # A broken link is listed as empty.
            check_unchanged(file)
        return _OpenFailure(str(error), may_be_attachment=isinstance(error, ArchiveError | NoTextColumnError))
    return reader


def _find_read_errors(readers: Sequence[Reader], max_bad_share: float) -> dict[str, str]:
    """Read the smallest files of a run that fails anyway, so that their errors need no second attempt."""
    counts = RecordCounts()
    by_size = sorted(readers, key=lambda reader: reader.stream.file.size)[:_MAX_TRIAL_FILES]
    for reader, total in zip(by_size, accumulate(reader.stream.file.size for reader in by_size), strict=True):
        if total > _MAX_TRIAL_BYTES:
            break
        source = str(reader.stream.file)
        try:
            for batch in reader.read(FileRange()):
                counts.count_read(source, batch)
        except CorpusvecError as error:
            counts.problems[source] = str(error)
    return counts.find_mostly_bad_files(max_bad_share) | counts.problems
