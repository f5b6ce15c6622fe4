"""The `export` command."""

import argparse
from typing import Any

from corpusvec.cli.commands.vectors import VECTORS_HELP
from corpusvec.vectors.exports import DTYPES, FORMATS, export


def register(commands: Any) -> None:
    """Add this module's commands to the registry `commands`."""
    parser = commands.add_parser("export", help="write vectors for another tool")
    parser.add_argument("vectors", metavar="VECTORS", help=VECTORS_HELP)
    parser.add_argument(
        "--format", choices=FORMATS, default="word2vec", help="the output format (default: word2vec, a text format)"
    )
    parser.add_argument(
        "-o", "--out", required=True, metavar="PATH", help="the output file or directory, depending on the format"
    )
    parser.add_argument(
        "--dtype",
        choices=DTYPES,
        default="float32",
        help="the type of the values (default: float32); gensim also has float16, and model2vec all three",
    )
    parser.add_argument("--limit", type=int, metavar="N", help="export only the N most frequent words")
    parser.set_defaults(handler=_export_vectors)


def _export_vectors(args: argparse.Namespace) -> None:
    from corpusvec.vectors import Vectors

    vectors = Vectors.load(args.vectors)
    vectors = vectors if args.limit is None else vectors.most_frequent(args.limit)
    export(vectors, args.out, args.format, dtype=args.dtype, reads=[args.vectors])
    print(f"Wrote {len(vectors):,} words by {vectors.dim} to {args.out}")
