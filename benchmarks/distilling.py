"""Times the `distilled` recipe, and compares its STS-B score and speed with the teacher and with a plain run.

With the default number of snippets, a language takes several minutes. No STS text is used for training.
"""

import argparse
import shutil
from pathlib import Path

from benchmarks.texts import score_sts
from benchmarks.timing import WORK_DIRECTORY, list_corpus_files, time_call, time_run
from corpusvec import Vectors, evaluate
from corpusvec.cli.tables import print_table
from corpusvec.linalg.normalization import normalize_rows
from corpusvec.train.teacher import DistillSettings
from corpusvec.train.teacher.encoder import Encoder
from corpusvec.train.teacher.models import find_teacher


def measure_language(args: argparse.Namespace, lang: str) -> None:
    """Train and score the models of `lang` with the command-line options `args`."""
    out = args.work / lang
    inputs = list_corpus_files(args.data, lang)[: args.files]
    teacher = find_teacher("auto", lang)  # Downloading is not timed.
    shutil.rmtree(out, ignore_errors=True)
    settings = f"text.lang={lang}", f"train.distill.snippets={args.snippets}"
    run = time_run(out, inputs, *settings, arguments=["run", "distilled"])
    distilled = Vectors.load(out)
    counters = run.outputs["encodings"].counters
    print(f"{lang}, with the teacher {teacher.name}: {counters['words']:,} words, {counters['snippets']:,} snippets")
    print(
        f"the whole run: {run.seconds:.0f} s, {run.peak_gb:.1f} GB; encoding: {run.outputs['encodings'].seconds:.0f} s"
    )
    time_run(out, inputs, *settings, "train.teacher=", arguments=["run", "distilled"])
    plain = Vectors.load(out)
    encoder = Encoder(teacher.get_directory())

    rows = []
    models = {"no teacher": plain, "distilled": distilled, "the teacher, on one core": None}
    for name, vectors in models.items():
        embed = vectors.embed if vectors else lambda texts: normalize_rows(encoder.encode(texts))
        embed(["Setting up is not timed."])
        score, seconds = time_call(score_sts, args.data, lang, args.split, embed)
        rows.append([name, float(score), seconds])
        if lang == "zh":
            pairs = args.data / "zh" / "benchmarks" / "multisimlex-zh.tsv"
            rows[-1].append(vectors and evaluate(vectors, pairs, unknown="guess", intervals=False)[0].score)
    print_table(["", f"STS-B {args.split}", "seconds for it", *(["Multi-SimLex"] if lang == "zh" else [])], rows)
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the benchmark data directory")
    parser.add_argument("--lang", nargs="+", default=["en"], help="the corpus language")
    parser.add_argument(
        "--snippets", type=int, default=DistillSettings().snippets, help="the number of snippets to encode"
    )
    parser.add_argument("--files", type=int, help="use only this many files of the corpus")
    parser.add_argument("--split", choices=["test", "dev"], default="test", help="the data split; tune on dev only")
    parser.add_argument("--work", type=Path, default=WORK_DIRECTORY / "distilling", help="the working directory")
    args = parser.parse_args()
    for lang in args.lang:
        measure_language(args, lang)


if __name__ == "__main__":
    main()
