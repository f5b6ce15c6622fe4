"""Measures the score gain from subwords, and how often they add unrelated neighbors with similar spelling."""

import argparse
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.headline import BENCHMARKS
from benchmarks.timing import WORK_DIRECTORY, list_corpus_files, time_run
from corpusvec import Vectors, evaluate
from corpusvec.bundled import get_sample_dump_path
from corpusvec.cli.tables import print_table
from corpusvec.train.subwords import SubwordSettings
from corpusvec.train.subwords.mixing import mix_subwords
from corpusvec.vectors.words import compute_cosines

SAMPLE_SIZE = 1500
NEIGHBOR_COUNT = 5
MAX_UNRELATED_COSINE = 0.15


def compute_look_alike_fraction(plain: Vectors, mixed: Vectors) -> float:
    """Return the fraction of sampled words with a top neighbor in `mixed` that is unrelated in `plain`."""
    rows = np.random.default_rng(1).permutation(len(plain))[:SAMPLE_SIZE]
    cosines = compute_cosines(mixed, rows)
    cosines[np.arange(len(rows)), rows] = -1
    nearest = np.argpartition(-cosines, NEIGHBOR_COUNT, axis=1)[:, :NEIGHBOR_COUNT]
    plain_cosines = np.take_along_axis(compute_cosines(plain, rows), nearest, axis=1)
    return float((plain_cosines < MAX_UNRELATED_COSINE).any(axis=1).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the benchmark data directory")
    parser.add_argument("--lang", choices=BENCHMARKS, default="en", help="the corpus language")
    parser.add_argument("--recipe", help="`demo` runs on the sample dump")
    parser.add_argument("--plain", metavar="VECTORS", help="vectors already trained without subwords")
    args = parser.parse_args()

    out = args.plain or WORK_DIRECTORY / "neighbours"
    if not args.plain:
        inputs = [get_sample_dump_path()] if args.recipe == "demo" else list_corpus_files(args.data, args.lang)
        settings = [f"text.lang={args.lang}", "train.characters.weight=0"]
        settings += [] if args.recipe == "demo" else ["vocabulary.min_count=10"]
        time_run(Path(out), inputs, *settings, arguments=["run", args.recipe or f"{args.lang}-wikipedia"])
    plain = Vectors.load(out)
    mixed = plain.replace(matrix=plain.matrix.copy())
    mix_subwords(mixed.words, mixed.matrix, plain.counts, SubwordSettings())
    files = [args.data / args.lang / "benchmarks" / name for name in BENCHMARKS[args.lang]]
    rows = []
    for name, vectors in ("without subwords", plain), ("with", mixed):
        scores = [score.as_dict() for score in evaluate(vectors, files, intervals=False) if score.metric != "3cosmul"]
        kinds = {kind["name"]: kind["score"] for kind in scores[-1].get("kinds", [])}
        mean = fmean(score["score"] for score in scores)
        fraction = compute_look_alike_fraction(plain, vectors)
        rows.append([name, mean, kinds.get("semantic"), kinds.get("syntactic"), f"{fraction:.1%}"])
    print_table(["vectors", "mean", "semantic", "syntactic", "words with a look-alike"], rows)


if __name__ == "__main__":
    main()
