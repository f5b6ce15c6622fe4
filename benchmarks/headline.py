"""Measures the time and quality of whole corpusvec runs, compared with peers that are trained on the same tokens."""

import argparse
import json
import shutil
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks import peers
from benchmarks.timing import CORPUSVEC, WORK_DIRECTORY, list_corpus_files, time_call, time_process, time_run
from corpusvec.cli.tables import print_table
from corpusvec.evaluation import evaluate
from corpusvec.text.rules import TextRules
from corpusvec.train.subwords import SubwordSettings
from corpusvec.train.subwords.mixing import mix_subwords
from corpusvec.vectors import Vectors

BENCHMARKS = {
    "en": ["combined.tab", "SimLex-999.txt", "men-test.tsv", "rw.txt", "EN-MTurk-287.txt", "questions-words.txt"],
    "es": ["ws353-es.fixed.tab", "es-simlex.dataset"],
    "zh": ["pku-500.tsv", "wordsim-240.txt", "wordsim-297.txt", "multisimlex-zh.tsv", "CA8-semantic.txt"],
}
NO_SUBWORDS = "--set=train.characters.weight=0"
GENSIM_EQUIVALENT_OPTIONS = [f"--set=train.epochs={peers.EPOCHS}", NO_SUBWORDS]
CONFIGURATIONS = {
    "no-subwords": [NO_SUBWORDS],
    "default": [],
    "on-spark": ["--master=local[*]"],
    "svd": ["--set=train.method=svd"],
    "best": ["best"],
    "sgns": ["--set=train.method=sgns", *GENSIM_EQUIVALENT_OPTIONS],
    "cbow": ["--set=train.method=cbow", *GENSIM_EQUIVALENT_OPTIONS],
}


def with_subwords(vectors: Vectors) -> Vectors:
    """Return a copy of `vectors` with corpusvec's default subword mixing applied."""
    matrix = vectors.matrix.copy()
    mix_subwords(list(vectors.words), matrix, vectors.counts, SubwordSettings())
    return vectors.replace(matrix=matrix)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the benchmark data directory")
    parser.add_argument("--lang", choices=BENCHMARKS, default="en", help="the corpus language")
    parser.add_argument(
        "--ours",
        nargs="+",
        choices=CONFIGURATIONS,
        default=["no-subwords", "default", "best"],
        help="the corpusvec configurations to run",
    )
    parser.add_argument("--peers", nargs="*", choices=peers.PEERS, default=["gensim-sg"], help="the peers to run")
    parser.add_argument("--files", type=int, help="use only this many files of the corpus")
    args = parser.parse_args()

    data = args.data / args.lang
    out = WORK_DIRECTORY / "headline"
    inputs = list_corpus_files(args.data, args.lang)[: args.files]
    benchmarks = [data / "benchmarks" / name for name in BENCHMARKS[args.lang]]
    # The peers are slow, so the saved results of rows that were not requested are kept.
    results_path = WORK_DIRECTORY / f"headline-{args.lang}-{len(inputs)}.json"
    results: dict[str, dict[str, Any]] = json.loads(results_path.read_text()) if results_path.exists() else {}

    def record_result(name: str, vectors: Vectors, **figures: Any) -> None:
        with_rules = Vectors(vectors.words, vectors.matrix, rules=TextRules(lang=args.lang))
        main_scores = [
            score for score in evaluate(with_rules, benchmarks, intervals=False) if score.metric != "3cosmul"
        ]
        scores = {score.name: score.score for score in main_scores}
        mean = fmean(score.score for score in main_scores)
        scores |= {kind.name: kind.score for score in main_scores for kind in score.kinds}
        results[name] = figures | {"words": len(vectors), "scores": scores, "mean": mean}
        results_path.write_text(json.dumps(results, indent=1))
        print(name, json.dumps(results[name]), flush=True)

    time_process(CORPUSVEC, "warm-up")
    for name in args.ours:
        shutil.rmtree(out, ignore_errors=True)
        common_settings = f"text.lang={args.lang}", f"vocabulary.min_count={peers.MIN_COUNT}", f"train.dim={peers.DIM}"
        run = time_run(out, inputs, *common_settings, arguments=["run", *CONFIGURATIONS[name]])
        stages = {stage: output.seconds for stage, output in run.outputs.items()}
        figures = {"seconds": run.seconds, "peak_gb": run.peak_gb, "tokens": run.outputs["tokens"].counters["tokens"]}
        record_result(f"corpusvec {name}", Vectors.load(out), **figures, stages=stages)

    sentences = peers.write_sentences(run.outputs["tokens"], WORK_DIRECTORY / "sentences.txt")
    for name in args.peers:
        vectors, seconds = peers.PEERS[name](sentences)
        record_result(name, vectors, seconds=seconds)
        if name == "gensim-sg":
            mixed, mixing_seconds = time_call(with_subwords, vectors)
            record_result("gensim-sg, our subwords", mixed, seconds=seconds + mixing_seconds)

    peer_seconds = results.get("gensim-sg", {}).get("seconds")
    print_table(
        ["", "seconds", "speed-up", "peak GB", "words", "mean", *next(iter(results.values()))["scores"]],
        [
            [
                name,
                result["seconds"],
                peer_seconds and peer_seconds / result["seconds"],
                result.get("peak_gb"),
                result["words"],
                result["mean"],
                *result["scores"].values(),
            ]
            for name, result in results.items()
        ],
    )


if __name__ == "__main__":
    main()
