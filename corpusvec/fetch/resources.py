"""Downloads named benchmarks and lexicons into the cache."""

from difflib import get_close_matches
from urllib.parse import quote

from corpusvec.errors import CorpusvecError
from corpusvec.fetch.catalog import Resource, load_catalog
from corpusvec.fetch.download import Download, ProgressCallback, create_download_lock, download_all
from sparkutils.errors import redact_credentials

ORIGIN = "https://raw.githubusercontent.com"


def find_resource(name: str) -> Resource:
    """Return the catalog entry for `name`, ignoring case. Raises `CorpusvecError` if there is none."""
    if resource := load_catalog().get(name.lower()):
        return resource
    suggestions = get_close_matches(name.lower(), [*load_catalog(), "wikipedia"], n=1)
    hint = f"did you mean {suggestions[0]}?" if suggestions else "`corpusvec fetch` lists the available resources"
    raise CorpusvecError(f"unknown resource {name!r}: {hint}")


def fetch_resource(resource: Resource, *, mirror: str | None = None, progress: ProgressCallback | None = None) -> None:
    """Download a resource into the cache, and write its credit and licence to `_CREDIT.txt`.

    Args:
        resource: The catalog entry.
        mirror: A base URL to use instead of GitHub.
        progress: Called after each chunk.

    Raises:
        CorpusvecError: If a download fails.
    """
    base_url = (mirror or ORIGIN).rstrip("/")
    downloads = [
        Download(f"{base_url}/{quote(file['source'])}", file["name"], "sha256", file["sha256"])
        for file in resource.files
    ]
    with create_download_lock(resource.directory):
        download_all(downloads, resource.directory, progress)
        lines = [f"Credit: {resource.credit}", f"Licence: {resource.licence}", *(file.url for file in downloads), ""]
        (resource.directory / "_CREDIT.txt").write_text(redact_credentials("\n".join(lines)), encoding="utf-8")
