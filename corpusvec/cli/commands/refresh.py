"""The `refresh`, `releases`, `rollback` and `prune` commands."""

import argparse
import sys
from collections.abc import Mapping
from typing import Any

from corpusvec.cli.commands.diff import print_changed_words
from corpusvec.cli.options import add_run_options, get_recipe_overrides
from corpusvec.cli.tables import print_table

_MAX_EXAMPLE_WORDS = 12
_GATE_FAILED_EXIT_CODE = 3
"""The exit code of a refresh whose release failed the quality gate."""


def register(commands: Any) -> None:
    """Add this module's commands to the registry `commands`."""
    parser = commands.add_parser("refresh", help="build and publish a release from the current corpus")
    add_run_options(parser)
    parser.set_defaults(handler=_refresh_release)

    parser = commands.add_parser("releases", help="list the releases of a run directory")
    parser.add_argument("directory", metavar="DIR", help="a run directory")
    parser.set_defaults(handler=_print_releases)

    parser = commands.add_parser("rollback", help="serve the previous release, or a specified one")
    parser.add_argument("directory", metavar="DIR", help="a run directory")
    parser.add_argument(
        "--to",
        type=int,
        metavar="N",
        help="the release to serve, even one that failed the gate (default: the previous one)",
    )
    parser.set_defaults(handler=_roll_back_release)

    parser = commands.add_parser("prune", help="delete old releases, and the stage outputs that are no longer needed")
    parser.add_argument("directory", metavar="DIR", help="a run directory")
    parser.add_argument(
        "--keep", type=int, default=3, metavar="N", help="the number of newest releases to keep (default: 3)"
    )
    parser.set_defaults(handler=_prune_releases)


def _refresh_release(args: argparse.Namespace) -> int:
    from corpusvec.cli.progress import TerminalProgress
    from corpusvec.cli.summary import print_summary
    from corpusvec.pipeline.recipe import load_recipe
    from corpusvec.pipeline.releases.refresh import CHANGES_FILE, refresh

    recipe = load_recipe(args.recipe, get_recipe_overrides(args))
    with TerminalProgress() as progress:
        result = refresh(recipe, args.out, executor=args.executor, master=args.master, progress=progress)
    release_directory = result.release.folder
    if result.unchanged:
        print(f"Nothing has changed since release {release_directory.name}.")
        return 0
    print()
    print_summary(result.outputs, progress.reused)
    if "changes" in result.release.counters:
        _print_changes(result.release.counters["changes"])
        print(f"Every word's change: {release_directory / CHANGES_FILE}")
    if result.gate_failures:
        print(
            f"corpusvec: release {release_directory.name} is held back: {'; '.join(result.gate_failures)}. "
            "To publish it, refresh again with --set release.gate=false",
            file=sys.stderr,
        )
        return _GATE_FAILED_EXIT_CODE
    print(f"\nRelease {release_directory.name} is now the latest: {release_directory}")
    return 0


def _print_changes(changes: Mapping[str, Any]) -> None:
    print()
    rows = [
        [kind, changes.get(kind), " ".join(words[:_MAX_EXAMPLE_WORDS])] for kind, words in changes["examples"].items()
    ]
    if changes.get("drifting") is not None:  # Releases written by version 0.1 list these under "examples".
        rows.append(["drifting", changes["drifting"], " ".join(change["word"] for change in changes["words"])])
    print_table(["words", "count", "examples"], rows)
    print_changed_words(changes.get("words", []), changes.get("notes", []))


def _print_releases(args: argparse.Namespace) -> None:
    from statistics import fmean

    from corpusvec.files.run_layout import RunLayout

    layout = RunLayout.parse(args.directory)
    layout.read_current_outputs()  # Raises a descriptive error if this is not a run directory.
    latest = layout.read_served_release_number()
    rows = []
    for number, release in layout.list_releases().items():
        counters = release.counters
        changes = counters.get("changes", {})
        scores = [score for score in counters["scores"].values() if score is not None]
        notes = [
            note for note, applies in [("latest", number == latest), ("teacher", "teacher" in counters)] if applies
        ]
        rows.append(
            [
                f"{number} ({', '.join(notes)})" if notes else str(number),
                release.manifest["finished"][:16].replace("T", " "),
                *(counters[name] for name in ("documents", "tokens", "words")),
                *(changes.get(name) for name in ("new", "lost", "mean_drift")),
                fmean(scores) if scores else None,
            ]
        )
    print_table(["release", "made (UTC)", "documents", "tokens", "words", "new", "lost", "drift", "mean score"], rows)


def _roll_back_release(args: argparse.Namespace) -> None:
    from corpusvec.pipeline.releases.rollback import rollback
    from corpusvec.pipeline.run_directory import RunDirectory

    run_directory = RunDirectory.parse(args.directory)
    with run_directory.lock(must_exist=True):
        number = rollback(run_directory, args.to)
    print(f"Release {number} is now the latest.")


def _prune_releases(args: argparse.Namespace) -> None:
    from corpusvec.pipeline.releases.prune import prune
    from corpusvec.pipeline.run_directory import RunDirectory

    run_directory = RunDirectory.parse(args.directory)
    with run_directory.lock(must_exist=True):
        deleted = prune(run_directory, args.keep)
    print("\n".join(f"deleted {key}" for key in deleted) or "Nothing to delete.")
