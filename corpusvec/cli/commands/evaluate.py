"""The `evaluate` and `compare` commands."""

import argparse
import json
import re
import sys
from textwrap import shorten
from typing import TYPE_CHECKING, Any

from corpusvec.cli.commands.vectors import VECTORS_HELP, add_trailing_arguments
from corpusvec.cli.options import add_json_option
from corpusvec.errors import CorpusvecError

if TYPE_CHECKING:
    from corpusvec.evaluation import Benchmark, Comparison
    from corpusvec.evaluation.predictions import SimilarityModel

_MAX_DESCRIPTION_LENGTH = 400
_FILES_HELP = "benchmark files, directories or fetched names (default: all that are available for the language)"


def register(commands: Any) -> None:
    """Add this module's commands to the registry `commands`."""
    parser = commands.add_parser("evaluate", help="score vectors on word pairs, analogies and rated or labelled texts")
    parser.add_argument("vectors", metavar="VECTORS", help=f"{VECTORS_HELP}; or a Cilin or HowNet file")
    add_trailing_arguments(parser, "files", "FILE", _FILES_HELP)
    parser.add_argument(
        "--unknown",
        choices=["skip", "median", "zero", "guess"],
        default="skip",
        help="how to score a pair with an unknown word: skip it (default), use the median similarity, use 0, "
        "or estimate the word's vector from its subwords",
    )
    parser.add_argument("--sections", action="store_true", help="show analogies by section in the table")
    _add_shared_options(parser)
    parser.set_defaults(handler=_evaluate_vectors)

    parser = commands.add_parser("compare", help="compare sets of vectors on benchmarks, with significance tests")
    parser.add_argument(
        "paths",
        nargs="+",
        metavar="VECTORS",
        help="two or more sets of vectors, optionally followed by benchmark files",
    )
    parser.add_argument("--files", "--on", nargs="+", action="extend", default=[], metavar="FILE", help=_FILES_HELP)
    _add_shared_options(parser)
    parser.set_defaults(handler=_compare_vectors)


def _add_shared_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--similar-related",
        nargs=2,
        metavar=("SIMILAR", "RELATED"),
        help="add the precision-recall test on these two splits (automatic for files named X-SIM and X-REL)",
    )
    add_json_option(parser)


def _evaluate_vectors(args: argparse.Namespace) -> None:
    from corpusvec.cli.scores import print_scores
    from corpusvec.evaluation import evaluate

    model = _open_model(args.vectors)
    results = evaluate(model, _load_benchmarks(args.files, args.similar_related, model), unknown=args.unknown)
    scores = [score.as_dict() for score in results]
    if args.json:
        print(json.dumps(scores, ensure_ascii=False))
    else:
        print_scores({"scores": scores}, sections=args.sections)


def _compare_vectors(args: argparse.Namespace) -> None:
    from dataclasses import asdict

    from corpusvec.evaluation import compare
    from corpusvec.pipeline.tools.differing_settings import find_differing_settings

    models = {path: _open_model(path) for path in args.paths[:2]}
    files = list(args.files)
    for path in args.paths[2:]:
        if _is_benchmark(path):
            files.append(path)
        else:
            models[path] = _open_model(path)
    comparisons = compare(models, _load_benchmarks(files, args.similar_related, *models.values()))
    settings = find_differing_settings(list(models))
    if args.json:
        print(
            json.dumps([asdict(comparison) | {"settings": settings} for comparison in comparisons], ensure_ascii=False)
        )
    else:
        _print_comparisons(_build_display_names(settings), comparisons)


def _build_display_names(settings: dict[str, dict[str, Any]]) -> dict[str, str]:
    """Name each path. Its distinguishing settings replace a path that ends in a fingerprint, and follow any other."""
    descriptions = {}
    for path, values in settings.items():
        assignments = (f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in values.items())
        descriptions[path] = shorten(", ".join(assignments), _MAX_DESCRIPTION_LENGTH)
    names = {path: f"{path} ({text})" if text else path for path, text in descriptions.items()}
    for path, text in descriptions.items():
        if text and re.search(r"/[0-9a-f]{16}/?$", path) and list(descriptions.values()).count(text) == 1:
            names[path] = text
    return names


def _open_model(path: str) -> "SimilarityModel":
    from corpusvec.fetch.catalog import resolve_resource_names
    from corpusvec.lexicons import open_taxonomy
    from corpusvec.vectors import Vectors

    path = resolve_resource_names([path])[0]
    return open_taxonomy(path) or Vectors.load(path)


def _is_benchmark(path: str) -> bool:
    from corpusvec.evaluation import read_benchmarks

    try:
        return bool(read_benchmarks([path]))
    except CorpusvecError:
        return False


def _load_benchmarks(files: list[str], split_paths: list[str] | None, *models: "SimilarityModel") -> list["Benchmark"]:
    from corpusvec.evaluation import build_similar_vs_related, read_benchmark, read_benchmarks
    from corpusvec.evaluation.defaults import resolve_benchmark_files

    lang = next((rules.lang for model in models if (rules := getattr(model, "rules", None))), "en")
    split_benchmarks = [build_similar_vs_related(*map(read_benchmark, split_paths))] if split_paths else []
    paths = resolve_benchmark_files(files, lang) if files or not split_benchmarks else []
    benchmarks = read_benchmarks([*paths, *split_benchmarks])
    if not benchmarks:
        raise CorpusvecError(f"no benchmark is available for {lang}: pass a file, or see `corpusvec fetch`")
    for benchmark in benchmarks:
        for note in benchmark.notes:
            print(f"corpusvec: {note}", file=sys.stderr)
    return benchmarks


def _print_comparisons(names: dict[str, str], comparisons: list["Comparison"]) -> None:
    from corpusvec.cli.scores import format_interval
    from corpusvec.cli.tables import print_table

    labels = {name: chr(ord("A") + index) if index < 26 else f"M{index + 1}" for index, name in enumerate(names)}
    teachers = {path: teacher for row in comparisons for path, teacher in row.teachers.items()}
    for path, label in labels.items():
        print(f"{label}: {names[path]}" + (f", with the teacher {teachers[path]}" if path in teachers else ""))
    print()
    print_table(
        ["benchmark", "metric", *labels.values(), "covered by all", "total"],
        [[row.name, row.metric, *row.scores.values(), row.covered, row.total] for row in comparisons],
    )
    print()
    rows = []
    for comparison in comparisons:
        for difference in comparison.differences:
            first, second = labels[difference.first], labels[difference.second]
            verdict = (
                f"{second if difference.low > 0 else first} is better" if difference.significant else "not significant"
            )
            cells = [difference.difference, format_interval(difference.low, difference.high), verdict]
            rows.append([comparison.name, comparison.metric, f"{second} - {first}", *cells])
    print_table(["benchmark", "metric", "pair", "difference", "95% interval", "verdict"], rows)
