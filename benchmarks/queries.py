"""Analogies, loading word2vec text, exporting and `corpusvec similar`, each compared with gensim.

python -m benchmarks.queries RUN [--words 200000] [--only analogies load export similar]
"""

import argparse
import sys

import numpy as np
from gensim.models import KeyedVectors

import corpusvec
from benchmarks.timing import CORPUSVEC, WORK_DIRECTORY, time_call, time_process
from corpusvec.bundled import get_gensim_data_path
from corpusvec.evaluation import analogies

OUTPUT_DIRECTORY = WORK_DIRECTORY / "queries"


def print_timing(label: str, our_seconds: float, gensim_seconds: float) -> None:
    """Print `label`, `our_seconds`, `gensim_seconds` and their ratio."""
    print(
        f"{label}: corpusvec {our_seconds:.2f} s, gensim {gensim_seconds:.2f} s, {gensim_seconds / our_seconds:.1f}x",
        flush=True,
    )


def to_keyed_vectors(vectors: corpusvec.Vectors) -> KeyedVectors:
    """Convert `vectors` to gensim's `KeyedVectors`."""
    keyed = KeyedVectors(vectors.dim)
    keyed.add_vectors(vectors.words, vectors.matrix)
    return keyed


def time_analogies(args: argparse.Namespace) -> None:
    """Time the Google analogies. corpusvec's time includes a cold start, 3CosMul and confidence intervals."""
    file = get_gensim_data_path("questions-words.txt")
    vectors = corpusvec.load(args.run).most_frequent(args.words)
    keyed = to_keyed_vectors(vectors)
    [score, _], our_seconds = time_call(corpusvec.evaluate, vectors, file)
    (accuracy, sections), gensim_seconds = time_call(keyed.evaluate_word_analogies, file)
    questions = corpusvec.read_benchmark(file).questions
    is_correct = analogies.solve_analogies(vectors, questions)[1][0]
    correct_questions = {
        tuple(map(str.upper, question)) for question, hit in zip(questions, is_correct, strict=True) if hit
    }
    print_timing(f"Google analogies, {len(vectors):,} words", our_seconds, gensim_seconds)
    differing_count = len(correct_questions ^ set(sections[-1]["correct"]))
    print(f"  accuracy {score.score:.5f} and {accuracy:.5f}; verdicts differ on {differing_count} of {score.covered:,}")


def build_large_vectors(args: argparse.Namespace) -> corpusvec.Vectors:
    """Repeat the run's vectors under new words up to `args.words` rows, so that the values are realistic."""
    vectors = corpusvec.load(args.run)
    rows = np.arange(args.words) % len(vectors)
    words = [f"{vectors.words[row]}~{index // len(vectors)}" for index, row in enumerate(rows)]
    return corpusvec.Vectors(words, vectors.matrix[rows])


def time_load(args: argparse.Namespace) -> None:
    """Time loading a word2vec text file of `args.words` rows."""
    build_large_vectors(args).export(OUTPUT_DIRECTORY / "large.txt")
    loaded, our_seconds = time_call(corpusvec.load, OUTPUT_DIRECTORY / "large.txt")
    keyed, gensim_seconds = time_call(KeyedVectors.load_word2vec_format, OUTPUT_DIRECTORY / "large.txt")
    assert loaded.words == keyed.index_to_key
    assert np.array_equal(loaded.matrix, keyed.vectors)
    print_timing(f"loading word2vec text, {len(loaded):,} by {loaded.dim}", our_seconds, gensim_seconds)


def time_export(args: argparse.Namespace) -> None:
    """Time writing both word2vec formats, and loading the binary one."""
    vectors = corpusvec.load(args.run).most_frequent(args.words)
    keyed = to_keyed_vectors(vectors)
    for format, binary in (("word2vec", False), ("word2vec-binary", True)):
        for name in "ours", "theirs":  # Exclude the time to delete the previous file.
            (OUTPUT_DIRECTORY / name).unlink(missing_ok=True)
        _, our_seconds = time_call(vectors.export, OUTPUT_DIRECTORY / "ours", format)
        _, gensim_seconds = time_call(keyed.save_word2vec_format, OUTPUT_DIRECTORY / "theirs", binary=binary)
        print_timing(f"writing {format}, {len(vectors):,} words", our_seconds, gensim_seconds)
    _, our_seconds = time_call(corpusvec.load, OUTPUT_DIRECTORY / "theirs")
    _, gensim_seconds = time_call(KeyedVectors.load_word2vec_format, OUTPUT_DIRECTORY / "theirs", binary=True)
    print_timing(f"loading word2vec-binary, {len(vectors):,} words", our_seconds, gensim_seconds)


def time_similar(args: argparse.Namespace) -> None:
    """Time one neighbor query as a whole process. gensim memory-maps its native format, its fastest option."""
    vectors = corpusvec.load(args.run)
    saved = OUTPUT_DIRECTORY / "vectors.kv"
    vectors.export(saved, "gensim")
    word = vectors.words[len(vectors) // 10]
    gensim_script = (
        "import sys, gensim; print(gensim.models.KeyedVectors.load(sys.argv[1], 'r').most_similar(sys.argv[2]))"
    )
    commands = [(CORPUSVEC, "similar", args.run, word), (sys.executable, "-c", gensim_script, saved, word)]
    our_seconds, gensim_seconds = np.median(
        [[time_process(*command).seconds for command in commands] for _ in range(5)], axis=0
    )
    print_timing("one query, whole process, median of 5", our_seconds, gensim_seconds)


def main() -> None:
    parts = {"analogies": time_analogies, "load": time_load, "export": time_export, "similar": time_similar}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="an English run directory")
    parser.add_argument(
        "--words", type=int, default=200_000, help="the words of the text file to load, and a cap elsewhere"
    )
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts), help="the parts to run")
    args = parser.parse_args()
    OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
    for name in args.only:
        parts[name](args)


if __name__ == "__main__":
    main()
