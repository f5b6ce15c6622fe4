"""The `contexts` and `export-pairs` commands."""

import argparse
import json
from typing import Any

from corpusvec.cli.options import add_json_option
from corpusvec.errors import CorpusvecError


def register(commands: Any) -> None:
    """Add this module's commands to the registry `commands`."""
    parser = commands.add_parser("contexts", help="list the contexts that a word's vector scores highest")
    parser.add_argument("vectors", metavar="VECTORS", help="a run directory")
    parser.add_argument("word", metavar="WORD", help="the word whose contexts to list")
    parser.add_argument("-n", "--count", type=int, default=10, help="the number of contexts (default: 10)")
    add_json_option(parser)
    parser.set_defaults(handler=_print_contexts)

    parser = commands.add_parser("export-pairs", help="write a run's (word, context) pairs in word2vecf's format")
    parser.add_argument("run", metavar="DIR", help="a run directory")
    parser.add_argument(
        "-o", "--output", required=True, metavar="PATH", help="the directory for the pairs file and both vocabularies"
    )
    parser.add_argument("--seed", type=int, default=1, help="the random seed for shuffling the pairs (default: 1)")
    parser.set_defaults(handler=_export_pairs)


def _print_contexts(args: argparse.Namespace) -> None:
    from corpusvec.cli.tables import print_table
    from corpusvec.vectors import Vectors
    from corpusvec.vectors.table import rank_words

    vectors = Vectors.load(args.vectors)
    if vectors.contexts is None:
        raise CorpusvecError(f"{args.vectors} has no context vectors: pass the `vectors` stage of a run")
    top_contexts = rank_words(vectors.contexts, vectors.contexts.matrix @ vectors[args.word], args.count)
    if args.json:
        print(json.dumps([{"context": context, "score": score} for context, score in top_contexts], ensure_ascii=False))
    else:
        print_table(["context", "score"], top_contexts)


def _export_pairs(args: argparse.Namespace) -> None:
    from corpusvec.pipeline.tools.word2vecf import CONTEXTS_FILE, PAIRS_FILE, WORDS_FILE, export_word2vecf

    pair_count = export_word2vecf(args.run, args.output, seed=abs(args.seed))
    command = f"word2vecf -train {PAIRS_FILE} -wvocab {WORDS_FILE} -cvocab {CONTEXTS_FILE}"
    print(f"Wrote {pair_count:,} pairs to {args.output}: {command}")
