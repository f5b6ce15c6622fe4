"""Serves an earlier release again."""

from corpusvec.errors import CorpusvecError
from corpusvec.pipeline.run_directory import RunDirectory


def rollback(run_directory: RunDirectory, number: int | None = None) -> int:
    """Publish an existing release.

    Args:
        run_directory: The run directory, which the caller has locked.
        number: The release to serve. The default is the one that the served release replaced.

    Returns:
        The number of the release that is now served.

    Raises:
        CorpusvecError: There is no such release.
    """
    releases = run_directory.list_releases()
    served_number = run_directory.read_served_release_number()
    if served_number is None or not releases:
        raise CorpusvecError(f"{run_directory} has no releases: `corpusvec refresh` makes them")
    if number is None and served_number in releases:
        number = releases[served_number].manifest["previous"]
    if number is None or number not in releases:
        label = f"before {served_number}" if number is None else number
        raise CorpusvecError(f"{run_directory} has no release {label}: it has {', '.join(map(str, releases))}")
    run_directory.publish_release(releases[number])
    return number
