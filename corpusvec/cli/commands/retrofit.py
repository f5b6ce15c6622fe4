"""The `retrofit` and `coverage` commands."""

import argparse
from typing import Any

from corpusvec.cli.commands.vectors import VECTORS_HELP
from corpusvec.cli.options import add_set_option
from corpusvec.errors import CorpusvecError


def register(commands: Any) -> None:
    """Add this module's commands to the registry `commands`."""
    parser = commands.add_parser("retrofit", help="move vectors towards their neighbours in lexicons")
    _add_input_arguments(parser)
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        metavar="PATH",
        help="a word2vec file if PATH ends in .txt, .txt.gz, .vec or .bin, otherwise a directory",
    )
    parser.add_argument("--recipe", help="a TOML file or a built-in recipe, whose retrofit settings are used")
    add_set_option(parser)
    parser.set_defaults(handler=_retrofit_vectors)

    parser = commands.add_parser("coverage", help="show the fraction of the vocabulary that each lexicon covers")
    _add_input_arguments(parser)
    parser.set_defaults(handler=_report_coverage)


def _add_input_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("vectors", metavar="VECTORS", help=VECTORS_HELP)
    parser.add_argument(
        "--lexicon",
        nargs="+",
        action="extend",
        default=[],
        metavar="PATH",
        help="a WordNet directory, a WN-LMF or Cilin file, HowNet's glossary.dat, a neighbour list, or a fetched name",
    )


def _retrofit_vectors(args: argparse.Namespace) -> None:
    from corpusvec.cli.scores import print_scores
    from corpusvec.evaluation import evaluate, read_benchmarks
    from corpusvec.evaluation.defaults import resolve_benchmark_files
    from corpusvec.evaluation.tuning import make_tuning_scorer
    from corpusvec.fetch.catalog import resolve_resource_names
    from corpusvec.files.overwrite_protection import SAVED_VECTORS, VECTORS_FILE, check_output
    from corpusvec.lexicons import list_lexicon_files
    from corpusvec.pipeline.recipe import load_recipe
    from corpusvec.settings import parse_overrides
    from corpusvec.train.retrofit.api import retrofit_and_report
    from corpusvec.vectors import Vectors

    prefixes = ("retrofit.", "evaluation.")
    overrides = parse_overrides(text if text.startswith(prefixes) else f"retrofit.{text}" for text in args.overrides)
    recipe = load_recipe(args.recipe, overrides | ({"retrofit.lexicons": args.lexicon} if args.lexicon else {}))
    if not (lexicons := recipe.retrofit.lexicons):
        raise CorpusvecError("pass at least one lexicon with --lexicon")
    name = args.output.lower()
    is_file_output = name.endswith((".txt", ".txt.gz", ".vec", ".bin"))
    input_paths = [
        args.vectors,
        *list_lexicon_files(resolve_resource_names(lexicons)),
        *resolve_resource_names(recipe.retrofit.tuning),
    ]
    check_output(args.output, VECTORS_FILE if is_file_output else SAVED_VECTORS, reads=input_paths)
    original = Vectors.load(args.vectors)
    benchmarks = read_benchmarks(resolve_benchmark_files(recipe.evaluation.files, (original.rules or recipe.text).lang))
    score = make_tuning_scorer(recipe.retrofit.tuning) if recipe.retrofit.tuning else None
    result, coverage, weights = retrofit_and_report(original, lexicons, recipe.retrofit, score)
    if is_file_output:
        result.export(args.output, "word2vec-binary" if name.endswith(".bin") else "word2vec")
    else:
        result.save(args.output)

    _print_coverage(coverage, len(original))
    print("\nWeights:", ", ".join(f"{name}={weight:g}" for name, weight in weights.items()))
    print(f"Wrote {len(result):,} words ({len(result) - len(original):,} added) to {args.output}\n")
    scores = {
        name: [score.as_dict() for score in evaluate(vectors, benchmarks, unknown=recipe.evaluation.unknown)]
        for name, vectors in (("scores_before", original), ("scores", result))
    }
    if any(score["covered"] for score in scores["scores"]):
        print_scores(scores)


def _report_coverage(args: argparse.Namespace) -> None:
    from corpusvec.fetch.catalog import resolve_resource_names
    from corpusvec.lexicons import read_lexicons
    from corpusvec.train.retrofit.graph import build_graph
    from corpusvec.vectors import Vectors
    from corpusvec.vectors.words import get_word_index

    vectors = Vectors.load(args.vectors)
    lexicons = read_lexicons(resolve_resource_names(args.lexicon))
    _print_coverage(build_graph(get_word_index(vectors), lexicons, ()).coverage, len(vectors))


def _print_coverage(coverage: dict[str, int], word_count: int) -> None:
    from corpusvec.cli.tables import print_table

    rows = [
        [name, covered_count, word_count, f"{covered_count / word_count:.1%}"]
        for name, covered_count in coverage.items()
    ]
    print_table(["lexicon", "words covered", "vocabulary", "share"], rows)
