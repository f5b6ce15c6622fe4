"""The `fetch` command."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from corpusvec.cli.terminal import create_console
from corpusvec.errors import CorpusvecError
from corpusvec.files.escaping import escape_control_characters

if TYPE_CHECKING:
    from corpusvec.fetch.download import ProgressCallback


def register(commands: Any) -> None:
    """Add this module's commands to the registry `commands`."""
    parser = commands.add_parser("fetch", help="download benchmarks, lexicons or a Wikipedia dump, and print the paths")
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="`wikipedia`, or resource names; omit to list the available resources"
    )
    parser.add_argument(
        "--lang", help="the language of the Wikipedia dump or of the listed resources, such as en, es or zh"
    )
    parser.add_argument(
        "-o", "--out", metavar="DIR", help="the parent directory for a Wikipedia dump (default: the cache)"
    )
    parser.add_argument(
        "--mirror", metavar="URL", help="download from this server, which must have the same paths as the default"
    )
    parser.add_argument(
        "--contact", metavar="TEXT", help="your e-mail address or web page, which Wikimedia requests from clients"
    )
    parser.set_defaults(handler=_run_fetch)


def _run_fetch(args: argparse.Namespace) -> None:
    from corpusvec.fetch.download import CONTACT_VARIABLE

    if args.contact:
        os.environ[CONTACT_VARIABLE] = args.contact
    if "wikipedia" in args.names:
        if len(args.names) > 1 or not args.lang:
            raise CorpusvecError("wikipedia requires --lang and no other names: corpusvec fetch wikipedia --lang en")
        _fetch_wikipedia(args)
    elif args.out:
        raise CorpusvecError("--out applies only to dumps; set CORPUSVEC_CACHE to store other resources elsewhere")
    elif args.names:
        _fetch_resources(args)
    else:
        _print_catalog(args.lang)


def _print_catalog(lang: str | None) -> None:
    from corpusvec.bundled import get_cache_directory
    from corpusvec.cli.tables import print_table
    from corpusvec.fetch.catalog import load_catalog

    rows = [
        [resource.name, resource.lang, resource.kind, "yes" if resource.is_fetched else "", resource.credit]
        for resource in load_catalog().values()
        if lang in (None, resource.lang)
    ]
    print_table(["name", "language", "kind", "fetched", "credit"], rows)
    print(f"\nThe cache is {get_cache_directory()}. For a dump: corpusvec fetch wikipedia --lang {lang or 'en'}")


def _fetch_resources(args: argparse.Namespace) -> None:
    from corpusvec.fetch.resources import fetch_resource, find_resource

    for resource in [find_resource(name) for name in args.names]:
        with _show_download_progress() as progress:
            fetch_resource(resource, mirror=args.mirror, progress=progress)
        print(f"{resource.name}: {resource.credit}. Licence: {resource.licence}.", file=sys.stderr)
        print(*resource.paths, sep="\n")


def _fetch_wikipedia(args: argparse.Namespace) -> None:
    from corpusvec.bundled import get_cache_directory
    from corpusvec.fetch.wikipedia import CREDIT, fetch_dump, find_latest_dump
    from corpusvec.files.overwrite_protection import check_outside_run_outputs

    parent = check_outside_run_outputs(args.out or get_cache_directory() / "wikipedia")
    if not parent.is_local:
        raise CorpusvecError(f"{parent}: a dump must be downloaded to a local directory; copy it from there")
    dump = find_latest_dump(args.lang, mirror=args.mirror)
    print(f"{dump.wiki} of {dump.date}, files: {len(dump.files)}. {CREDIT}.", file=sys.stderr)
    with _show_download_progress() as progress:
        dump_directory = fetch_dump(dump, Path(parent.path), progress)
    print(dump_directory.absolute())


@contextmanager
def _show_download_progress() -> Iterator["ProgressCallback"]:
    """Yield a callback that draws progress bars on standard error, since scripts read paths from standard output."""
    from rich import progress

    name_column = progress.TextColumn("{task.description}", markup=False)
    columns = (name_column, progress.BarColumn(), progress.DownloadColumn(), progress.TransferSpeedColumn())
    tasks: dict[str, progress.TaskID] = {}
    with progress.Progress(
        *columns, console=create_console(sys.stderr), transient=True, disable=not sys.stderr.isatty()
    ) as bars:

        def update_progress(name: str, downloaded_bytes: int, total_bytes: int | None) -> None:
            if name not in tasks:
                tasks[name] = bars.add_task(escape_control_characters(name))
            bars.update(
                tasks[name], completed=downloaded_bytes, total=total_bytes, visible=downloaded_bytes != total_bytes
            )

        yield update_progress
