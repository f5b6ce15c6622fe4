"""The `similar`, `similarity` and `analogy` commands."""

import argparse
import json
import sys
from dataclasses import asdict
from typing import Any

from corpusvec.cli.options import add_json_option
from corpusvec.cli.tables import print_table

VECTORS_HELP = "a run directory, a model2vec directory, or a word2vec, GloVe or fastText file"

_TEXT_COLUMNS = ("cosine", "word", "count", "stability", "low", "high")


def register(commands: Any) -> None:
    """Add this module's commands to the registry `commands`."""
    parser = commands.add_parser("similar", help="list the nearest neighbours of one or more words")
    parser.add_argument("vectors", metavar="VECTORS", help=VECTORS_HELP)
    add_trailing_arguments(parser, "words", "WORD", "query words (quote a phrase)")
    for sign, description in [
        ("positive", "words to add to the query"),
        ("negative", "words to subtract from the query"),
    ]:
        parser.add_argument(f"--{sign}", nargs="+", action="extend", default=[], metavar="WORD", help=description)
    parser.add_argument(
        "--guess",
        action=argparse.BooleanOptionalAction,
        help="estimate an unknown word's vector from its subwords, or fail (default: only in a query of one word)",
    )
    parser.add_argument(
        "--min-count",
        type=int,
        metavar="N",
        help="list only words that occur at least N times in the corpus, with their counts",
    )
    _add_list_options(parser)
    parser.set_defaults(handler=_print_similar_words)

    parser = commands.add_parser("similarity", help="print the cosine of two words, with its confidence interval")
    parser.add_argument("vectors", metavar="VECTORS", help=VECTORS_HELP)
    parser.add_argument("first", metavar="WORD", help="a word")
    parser.add_argument("second", metavar="WORD", help="another word; the interval needs a run with train.replicates")
    add_json_option(parser)
    parser.set_defaults(handler=_print_similarity)

    parser = commands.add_parser("analogy", help='answer "A is to B as C is to what?"')
    parser.add_argument("vectors", metavar="VECTORS", help=VECTORS_HELP)
    for name in "abc":
        parser.add_argument(name, metavar=name.upper(), help=f"the word {name.upper()} of the analogy")
    _add_list_options(parser)
    parser.set_defaults(handler=_solve_analogy)


def add_trailing_arguments(parser: argparse.ArgumentParser, name: str, metavar: str, help: str) -> None:
    """Add to `parser` a positional argument `name` that takes zero or more values, shown with `metavar` and `help`.

    With `nargs="*"`, argparse would reject values that follow an option.
    """
    parser.add_argument(name, nargs="+", default=[], metavar=metavar, help=help).required = False


def _add_list_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-n", "--count", type=int, default=10, help="the number of words to list (default: 10)")
    add_json_option(parser)


def _print_similar_words(args: argparse.Namespace) -> None:
    from corpusvec.vectors import Vectors

    vectors = Vectors.load(args.vectors)
    positive = args.words + args.positive
    neighbors = vectors.describe_similar(
        positive, args.count, negative=args.negative, guess=args.guess, min_count=args.min_count or 0
    )
    rows = [{name: value for name, value in asdict(neighbor).items() if value is not None} for neighbor in neighbors]
    # Scripts read a cosine and a word from each line, so piped text has more columns only on request.
    if not (args.json or sys.stdout.isatty() or args.min_count is not None or vectors.replicates):
        rows = [{"word": row["word"], "cosine": row["cosine"]} for row in rows]
    if args.json and any(word not in vectors for word in positive + args.negative):
        rows = [row | {"guessed": True} for row in rows]
    _print_words(rows, args)


def _print_similarity(args: argparse.Namespace) -> None:
    from corpusvec.vectors import Vectors

    vectors = Vectors.load(args.vectors)
    if vectors.replicates:
        interval = vectors.compute_similarity_interval(args.first, args.second)
        fields = {"cosine": interval.estimate, "low": interval.low, "high": interval.high}
        text = str(interval)
    else:
        fields = {"cosine": vectors.similarity(args.first, args.second)}
        text = f"{fields['cosine']:.3f}"
    print(json.dumps(fields) if args.json else text)


def _solve_analogy(args: argparse.Namespace) -> None:
    from corpusvec.vectors import Vectors

    answers = Vectors.load(args.vectors).analogy(args.a, args.b, args.c, args.count)
    _print_words([{"word": word, "cosine": cosine} for word, cosine in answers], args)


def _print_words(rows: list[dict[str, Any]], args: argparse.Namespace) -> None:
    """Print `rows` as JSON, as an aligned table on a terminal, or else as tab-separated lines."""
    if args.json:
        print(json.dumps(rows, ensure_ascii=False))
        return
    rows = [row | {"word": row["word"] if row["word"].isprintable() else repr(row["word"])} for row in rows]
    columns = [name for name in _TEXT_COLUMNS if rows and name in rows[0]]
    table = [[row[name] for name in columns] for row in rows]
    if table and sys.stdout.isatty():
        print_table(columns, table)
        return
    for values in table:
        print("\t".join(f"{value:.3f}" if isinstance(value, float) else str(value) for value in values))
