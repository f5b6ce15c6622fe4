"""The `embed` command."""

import argparse
import json
from collections import Counter
from typing import Any

from corpusvec.cli.commands.vectors import VECTORS_HELP
from corpusvec.cli.options import add_executor_options, add_json_option, add_set_option
from corpusvec.errors import CorpusvecError


def register(commands: Any) -> None:
    """Add this module's commands to the registry `commands`."""
    parser = commands.add_parser("embed", help="write a vector for each record of a corpus")
    parser.add_argument("vectors", metavar="VECTORS", help=VECTORS_HELP)
    parser.add_argument(
        "--input",
        nargs="+",
        action="extend",
        required=True,
        metavar="PATH",
        help="files, directories and globs of the corpus, or table:NAME for a table in Spark's catalog",
    )
    parser.add_argument(
        "--out", required=True, metavar="DIR", help="a new directory for Parquet files with id and embedding columns"
    )
    parser.add_argument(
        "--keep-columns",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME",
        help="input columns or partition columns to copy to the output",
    )
    add_set_option(parser)
    add_executor_options(parser)
    add_json_option(parser)
    parser.set_defaults(handler=_embed_corpus)


def _embed_corpus(args: argparse.Namespace) -> None:
    from corpusvec.pipeline.recipe import load_recipe
    from corpusvec.pipeline.tools.embed_corpus import embed_corpus
    from corpusvec.readers.choices import describe_choices

    if unsupported := [override for override in args.overrides if not override.startswith("documents.")]:
        raise CorpusvecError(f"--set {unsupported[0]}: only documents.* can be set here; the vectors define text.*")
    settings = load_recipe(None, args.overrides).documents.model_dump(exclude_unset=True)
    result = embed_corpus(
        args.vectors,
        args.input,
        args.out,
        keep_columns=args.keep_columns,
        settings=settings,
        executor=args.executor,
        master=args.master,
    )
    if args.json:
        print(json.dumps({**result._asdict(), "path": args.out}, ensure_ascii=False))
        return
    print(f"Embedded {result.rows:,} records into {args.out}")
    print(f"Read as: {describe_choices(result.reading)}")
    for title, counts in ("Rows of zeros", result.empty), ("Files skipped", Counter(result.skipped_files.values())):
        if counts:
            print(f"{title}:", ", ".join(f"{count:,} {reason}" for reason, count in counts.items()))
