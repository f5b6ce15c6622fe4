"""The `diff` command."""

import argparse
import json
from collections.abc import Iterable, Mapping
from typing import Any

from corpusvec.cli.commands.vectors import VECTORS_HELP
from corpusvec.cli.options import add_executor_options, add_json_option
from corpusvec.cli.tables import print_table
from corpusvec.errors import CorpusvecError


def register(commands: Any) -> None:
    """Add this module's commands to the registry `commands`."""
    parser = commands.add_parser("diff", help="find the words whose use differs between two runs, groups or vectors")
    parser.add_argument("before", metavar="A", help=f"the old vectors, or the run for --groups: {VECTORS_HELP}")
    # With nargs="?", argparse would reject a B that follows an option.
    parser.add_argument("after", metavar="B", help="the new vectors; omitted with --groups").required = False
    parser.add_argument(
        "--groups",
        nargs=2,
        metavar=("OLD", "NEW"),
        help="compare two groups of the run A, each a value or a range such as 1954..1978",
    )
    parser.add_argument(
        "--words", nargs="+", action="extend", metavar="WORD", help="report these words, whether or not they changed"
    )
    parser.add_argument(
        "--min-count",
        type=int,
        default=0,
        metavar="N",
        help="test and rank only words that occur at least N times on each side",
    )
    parser.add_argument(
        "-n", "--count", type=int, help="the number of words to list (default: 20, and 300 in the HTML file)"
    )
    parser.add_argument(
        "-o", "--out", metavar="PAGE", help="also write the result, with example sentences, to this HTML file"
    )
    add_executor_options(parser)
    add_json_option(parser)
    parser.set_defaults(handler=_diff_vectors)


def _diff_vectors(args: argparse.Namespace) -> None:
    from corpusvec.files.overwrite_protection import check_output, open_output
    from corpusvec.pipeline.tools.diff import diff
    from corpusvec.vectors import Vectors

    if bool(args.after) == bool(args.groups):
        raise CorpusvecError("pass either two sets of vectors (diff A B), or one run and --groups OLD NEW")
    if args.out:
        from corpusvec.report.changes import CHANGES_PAGE, PAGE_WORD_COUNT, render_changes

        check_output(args.out, CHANGES_PAGE, reads=[args.before, args.after or args.before])
    if args.groups:
        names = [f"{args.before}@{group}" for group in args.groups]
        old, new = (Vectors.load(args.before, group=group) for group in args.groups)
    else:
        names = [args.before, args.after]
        old, new = map(Vectors.load, names)
    changes = diff(old, new, min_count=args.min_count, executor=args.executor, master=args.master)

    def summarize_changes(default_count: int) -> dict[str, Any]:
        count = default_count if args.count is None else args.count
        return changes.build_summary(changes.describe_words(args.words) if args.words else changes.most_changed(count))

    if args.out:
        page = render_changes(summarize_changes(PAGE_WORD_COUNT), names[0], names[1], (old, new))
        with open_output(args.out, CHANGES_PAGE) as output_file:
            output_file.write(page.encode(errors="replace"))
    summary = summarize_changes(20)
    if args.json:
        print(json.dumps(summary, ensure_ascii=False))
        return
    print("{shared:,} shared words, {lost:,} only in A and {new:,} only in B.".format_map(summary))
    print(f"Mean drift {changes.mean_drift:.3f}.")
    if changes.drifting is not None:
        print(f"Drifting: {changes.drifting:,} of {changes.tested:,} tested words, at a false discovery rate of 0.05.")
    print_changed_words(summary["words"], changes.notes)


def print_changed_words(words: Iterable[Mapping[str, Any]], notes: Iterable[str]) -> None:
    """Print `notes`, and then the statistics and neighbours of each entry of `words`, if there is any."""
    for note in notes:
        print(note)
    rows = [
        [
            change["word"],
            *change.get("counts", (None, None)),  # Releases written by version 0.2 have no counts or q-values.
            change["drift"],
            None if change["excess"] is None else f"{change['excess']:.1f}",
            None if change.get("q_value") is None else f"{change['q_value']:.2g}" + " *" * change["drifting"],
            " ".join(change["before"]),
            " ".join(change["after"]),
        ]
        for change in words
    ]
    if rows:
        print()
        header = ["word", "count A", "count B", "drift", "excess", "q-value", "neighbours before", "neighbours after"]
        print_table(header, rows)
