"""The `concordance` command."""

import argparse
import json
import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from corpusvec.cli.options import add_json_option

if TYPE_CHECKING:
    from corpusvec.analysis.concordance import Example


def register(commands: Any) -> None:
    """Add this module's command to the registry `commands`."""
    parser = commands.add_parser("concordance", help="show the sentences that contain a word or a pair of words")
    parser.add_argument("run", metavar="RUN", help="a run directory")
    parser.add_argument("word", metavar="WORD", help="a word, or a quoted phrase")
    parser.add_argument("other", metavar="WORD", nargs="?", help="a second word that the sentences must contain")
    parser.add_argument("-n", "--count", type=int, default=5, help="the number of sentences per group (default: 5)")
    parser.add_argument(
        "--groups",
        nargs="+",
        default=[],
        metavar="GROUP",
        help="search only these groups; a range such as 1954..1978 is shown as one group",
    )
    add_json_option(parser)
    parser.set_defaults(handler=_print_concordance)


def _print_concordance(args: argparse.Namespace) -> None:
    from corpusvec.analysis.concordance import concordance

    evidence_by_group = concordance(args.run, args.word, args.other, count=args.count, groups=args.groups)
    if args.json:
        print(json.dumps({group: asdict(item) for group, item in evidence_by_group.items()}, ensure_ascii=False))
        return
    if not evidence_by_group:
        query = repr(args.word) if args.other is None else f"both {args.word!r} and {args.other!r}"
        print(f"corpusvec: no sentence contains {query}", file=sys.stderr)
    for group, evidence in evidence_by_group.items():
        heading = f"{group or 'no group'}: " if any(evidence_by_group) else ""
        matches = _format_count(evidence.occurrence_count, "occurrence" if args.other is None else "sentence")
        print(f"{heading}{matches} in {_format_count(evidence.document_count, 'document')}")
        for example in evidence.examples:
            print(f"  {_format_location(example)}\t{_mark_matches(example)}")


def _format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _format_location(example: "Example") -> str:
    """Return the file name and the document id, since ids need only be unique within a file."""
    return f"{example.source.rpartition('/')[2]}:{example.document_id}"


def _mark_matches(example: "Example") -> str:
    text = example.text
    for start, end in reversed(example.spans):
        text = f"{text[:start]}[{text[start:end]}]{text[end:]}"
    return text
