"""Finds and downloads the newest complete dump of a Wikipedia."""

import json
import logging
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from corpusvec.errors import CorpusvecError
from corpusvec.fetch.download import Download, ProgressCallback, create_download_lock, download_all, fetch_text
from sparkutils.errors import redact_credentials

ORIGIN = "https://dumps.wikimedia.org"
CREDIT = "Wikipedia contributors, CC BY-SA"
_DATE_LINK_PATTERN = r'href="(?:[^"]*/)?(\d{4}-?\d\d-?\d\d)/?"'

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Dump:
    """A complete dump of one wiki, such as `eswiki`."""

    wiki: str
    date: str
    """The dump date, as YYYYMMDD."""
    files: list[Download]


def find_latest_dump(lang: str, *, mirror: str | None = None) -> Dump:
    """Find the newest complete dump among the `pages-articles` dumps and the monthly content exports.

    Args:
        lang: The Wikipedia language code.
        mirror: A base URL to use instead of Wikimedia's.

    Returns:
        The dump. If both layouts have the same date, `pages-articles` is chosen because it is smaller.

    Raises:
        CorpusvecError: If `lang` is invalid, a request fails, or there is no complete dump.
    """
    if not re.fullmatch(r"[a-z]+([-_][a-z]+)*", lang.lower()):
        raise CorpusvecError(f"{lang!r} is not a Wikipedia language code, such as en, es or zh")
    base_url = (mirror or ORIGIN).rstrip("/")
    wiki = lang.lower().replace("-", "_") + "wiki"
    layouts: dict[str, Callable[[str], list[Download]]] = {
        f"{base_url}/{wiki}/": _list_pages_articles_files,
        f"{base_url}/other/mediawiki_content_current/{wiki}/": _list_content_export_files,
    }
    candidates = []
    for index_url, list_files in layouts.items():
        dates = dict.fromkeys(re.findall(_DATE_LINK_PATTERN, fetch_text(index_url) or ""))
        candidates += [(date.replace("-", ""), f"{index_url}{date}/", list_files) for date in dates]
    for date, dump_url, list_files in sorted(candidates, key=lambda candidate: candidate[0], reverse=True):
        if files := list_files(dump_url):
            return Dump(wiki, date, files)
        logger.info("the dump of %s is not complete", date)
    description = "complete dump" if candidates else "dump"
    raise CorpusvecError(f"{redact_credentials(base_url)} has no {description} of {wiki}")


def fetch_dump(dump: Dump, parent_directory: Path, progress: ProgressCallback | None = None) -> Path:
    """Download `dump` into a subdirectory of `parent_directory`, reporting to `progress`, and return its path.

    The subdirectory is created only when all files are verified. Existing files in it are never replaced or moved.
    Raises `CorpusvecError` if a download fails.
    """
    directory = parent_directory / f"{dump.wiki}-{dump.date}"
    with create_download_lock(directory):
        missing = [file for file in dump.files if not (directory / file.name).exists()]
        exists_in_other_layout = missing == dump.files and any(directory.glob(f"{dump.wiki}-*.bz2"))
        if not missing or exists_in_other_layout:
            logger.info("%s already exists", directory)
            return directory
        partial_directory = parent_directory / f".{directory.name}.part"
        download_all(missing, partial_directory, progress)
        names = {file.name for file in missing}
        for file in list(partial_directory.iterdir()):
            if file.name not in names:  # Left by an incomplete download of the other layout.
                file.unlink()
            elif directory.exists():
                file.rename(directory / file.name)
        if directory.exists():
            partial_directory.rmdir()
        else:
            partial_directory.rename(directory)
    return directory


def _list_pages_articles_files(dump_url: str) -> list[Download]:
    """List the XML files of the multistream job, or none unless `dumpstatus.json` marks it as done."""
    if (status := fetch_text(f"{dump_url}dumpstatus.json")) is None:
        return []
    try:
        dump_job = json.loads(status)["jobs"].get("articlesmultistreamdump", {})
        files = dump_job["files"] if dump_job.get("status") == "done" else {}
        return [
            Download(dump_url + quote(name), name, "sha1", file["sha1"])
            for name, file in sorted(files.items())
            if ".xml" in name
        ]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise CorpusvecError(f"{dump_url}dumpstatus.json is not a valid dump status file: {error!r}") from None


def _list_content_export_files(dump_url: str) -> list[Download]:
    """List the files of a content export, or none if SHA256SUMS is missing, which means that it is incomplete."""
    dump_url += "xml/bzip2/"
    checksums = re.findall(
        r"(?m)^([0-9a-f]{64}) [ *]?(?:\./)?(\S+\.bz2)\s*$", fetch_text(f"{dump_url}SHA256SUMS") or ""
    )
    return [Download(dump_url + quote(name), name, "sha256", digest) for digest, name in checksums]
