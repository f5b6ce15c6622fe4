"""Sentence similarity on SemEval's Spanish pairs: quality, and speed against the same alignment in gensim.

python -m benchmarks.sentences DATA RUN [--pairs 50000] [--table 400000]
"""

import argparse
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from gensim.models import KeyedVectors

import corpusvec
from benchmarks.queries import to_keyed_vectors
from benchmarks.timing import CORPUSVEC, WORK_DIRECTORY, list_corpus_files, time_call, time_process


def align_with_gensim(keyed: KeyedVectors, first: list[str], second: list[str]) -> float:
    """Return the greedy alignment score of `first` and `second`. One cosine from `keyed` serves both directions."""
    first_words = set(first)
    second_words = set(second)
    best = dict.fromkeys(first_words & second_words, 1.0)
    for left in filter(keyed.has_index_for, first_words):
        for right in filter(keyed.has_index_for, second_words):
            if left not in second_words or right not in first_words:
                cosine = keyed.similarity(left, right)
                best[left] = max(best.get(left, -1), cosine)
                best[right] = max(best.get(right, -1), cosine)
    return float(np.mean([score for score in best.values() if score] or 0))


def read_corpus_pairs(data: Path, count: int) -> tuple[list[str], list[str]]:
    """Return up to `count` pairs of adjacent Spanish sentences from `data`. None is reused, to avoid cache hits."""
    sentences: list[str] = []
    for part in list_corpus_files(data, "es"):
        if len(sentences) < 2 * count:
            texts = pq.read_table(part)["text"].to_pylist()
            sentences += [
                sentence
                for text in texts
                for sentence in text.replace("\n", ". ").split(". ")
                if 40 < len(sentence) < 400
            ]
    count = min(count, len(sentences) // 2)
    return sentences[0 : 2 * count : 2], sentences[1 : 2 * count : 2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the benchmark data directory")
    parser.add_argument("run", help="a Spanish run directory")
    parser.add_argument("--pairs", type=int, default=50_000, help="the number of pairs to time")
    parser.add_argument("--table", type=int, default=400_000, help="pairs for the Spark job; 0 skips it")
    args = parser.parse_args()

    vectors = corpusvec.load(args.run)
    year_directories = [args.data / "es" / "benchmarks" / year for year in ("sts2014", "sts2015")]
    train, test = (
        corpusvec.read_sentence_pairs(
            year_directory / "STS.input.wikipedia.txt", year_directory / "STS.gs.wikipedia.txt"
        )
        for year_directory in year_directories
    )
    result = corpusvec.evaluate_sentences(corpusvec.SentenceScorer(vectors), train, test)
    for name, score in result.pearson.items():
        print("Pearson, {}: {:.3f} ({:.3f} to {:.3f})".format(name, score, *result.intervals[name]))

    # gensim receives tokenized text, and only a sample, since its rate is independent of the pair count.
    first, second = read_corpus_pairs(args.data, args.pairs)
    keyed = to_keyed_vectors(vectors)
    sample = [[vectors.tokenize(text) for text in side[:1000]] for side in (first, second)]
    expected, seconds = time_call(lambda: [align_with_gensim(keyed, *pair) for pair in zip(*sample, strict=True)])
    gensim_rate = len(expected) / seconds
    print(f"alignment on gensim: {gensim_rate:,.0f} pairs/s")
    signals, seconds = time_call(corpusvec.SentenceScorer(vectors).signals, first, second, ["alignment"])
    assert np.allclose(signals["alignment"][: len(expected)], expected, atol=1e-5)
    print(
        f"in corpusvec, from raw text: {len(first) / seconds:,.0f} pairs/s, {len(first) / seconds / gensim_rate:.0f}x"
    )
    _, seconds = time_call(corpusvec.SentenceScorer(vectors, result.model).similarities, first, second)
    print(f"the best model: {len(first) / seconds:,.0f} pairs/s, {len(first) / seconds / gensim_rate:.0f}x")

    if args.table:
        directory = WORK_DIRECTORY / "sentences"
        shutil.rmtree(directory, ignore_errors=True)
        result.model.save(directory / "model.json")
        table = pa.table(read_corpus_pairs(args.data, args.table), names=["sentence1", "sentence2"])
        pq.write_table(table, directory / "pairs.parquet")
        options = [
            "--model",
            directory / "model.json",
            "--table",
            directory / "pairs.parquet",
            "--out",
            directory / "scored",
        ]
        usage = time_process(CORPUSVEC, "sentences", args.run, *options)
        print(f"the Spark job, whole process: {len(table):,} pairs in {usage.seconds:.1f} s, {usage.peak_gb:.1f} GB")


if __name__ == "__main__":
    main()
