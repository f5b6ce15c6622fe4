"""The `neighbors` command."""

import argparse
from typing import Any

from corpusvec.cli.commands.vectors import VECTORS_HELP


def register(commands: Any) -> None:
    """Add this module's commands to the registry `commands`."""
    parser = commands.add_parser("neighbors", help="write the nearest neighbours of every word to a Parquet file")
    parser.add_argument("vectors", metavar="VECTORS", help=VECTORS_HELP)
    parser.add_argument(
        "-o", "--out", required=True, metavar="FILE", help="a Parquet file with word, rank, neighbor and cosine columns"
    )
    parser.add_argument("-n", "--count", type=int, default=10, help="the neighbours of each word (default: 10)")
    parser.add_argument(
        "--limit", type=int, metavar="N", help="use only the N most frequent words, as queries and as neighbours"
    )
    parser.set_defaults(handler=_write_neighbors)


def _write_neighbors(args: argparse.Namespace) -> None:
    from corpusvec.vectors import Vectors
    from corpusvec.vectors.exports.neighbors import write_neighbors

    vectors = Vectors.load(args.vectors)
    vectors = vectors if args.limit is None else vectors.most_frequent(args.limit)
    row_count = write_neighbors(vectors, args.out, args.count, reads=[args.vectors])
    print(f"Wrote {row_count:,} neighbours of {len(vectors):,} words to {args.out}")
