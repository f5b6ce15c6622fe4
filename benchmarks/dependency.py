"""Levy and Goldberg's comparison: dependency contexts against windows of 2 and 5, on the same text."""

import argparse
from pathlib import Path

from benchmarks.timing import WORK_DIRECTORY, list_corpus_files, time_run
from corpusvec.cli.tables import print_table
from corpusvec.evaluation import compare, read_benchmarks
from corpusvec.vectors import Vectors

BENCHMARKS = ["EN-WS-353-SIM.txt", "EN-WS-353-REL.txt", "SimLex-999.txt", "questions-words.txt"]
WORDS = ["florida", "turing", "batman", "dancing", "object-oriented"]
WINDOWS = ["contexts.kind=window", "contexts.subsample=1e-4"]
CONTEXTS = {"dependency": [], "window 2": [*WINDOWS, "contexts.window=2"], "window 5": [*WINDOWS, "contexts.window=5"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the benchmark data directory")
    parser.add_argument("--files", type=int, default=5, help="use only this many files of the corpus")
    parser.add_argument("--method", choices=["sgns", "svd"], default="sgns", help="the training method")
    parser.add_argument("--min-count", type=int, default=10, help="the minimum count; the paper uses 100")
    parser.add_argument(
        "--out", type=Path, default=WORK_DIRECTORY / "dependency", help="a run directory; its parses are reused"
    )
    args = parser.parse_args()

    inputs = list_corpus_files(args.data)[: args.files]
    common_settings = [
        f"train.method={args.method}",
        f"vocabulary.min_count={args.min_count}",
        f"contexts.min_count={args.min_count}",
    ]
    models = {}
    for name, context_settings in CONTEXTS.items():
        run = time_run(
            args.out, inputs, *common_settings, *context_settings, arguments=["run", "dependency", "--until=vectors"]
        )
        models[name] = Vectors.load(args.out)
        for stage, output in run.outputs.items():
            print(f"{name}: {stage} took {output.seconds:.0f} s: {output.counters}")

    comparisons = compare(models, read_benchmarks(args.data / "en" / "benchmarks" / name for name in BENCHMARKS))
    print_table(
        ["", "", "covered", *models],
        [[result.name, result.metric, result.covered, *result.scores.values()] for result in comparisons],
    )
    for comparison in comparisons:
        print(comparison.name, comparison.metric, *comparison.differences, sep="\n  ")
    known_words = [word for word in WORDS if word in models["dependency"]]
    neighbor_rows = [
        [word, *(" ".join(neighbor for neighbor, _ in model.similar(word, 5)) for model in models.values())]
        for word in known_words
    ]
    print_table(["", *models], neighbor_rows)


if __name__ == "__main__":
    main()
