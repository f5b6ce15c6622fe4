"""Measures how often a similarity's 95% bootstrap interval contains its mean over independent samples of documents."""

import argparse
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

import corpusvec
from benchmarks.timing import WORK_DIRECTORY, list_corpus_files
from corpusvec.cli.tables import print_table
from corpusvec.linalg.normalization import normalize_rows
from corpusvec.vectors.uncertainty import compute_margin

_COUNT_BANDS = ((5, 30), (30, 100), (100, 1000), (1000, 10**9))
_QUERIES_PER_BAND = 300


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the benchmark data directory")
    parser.add_argument("--samples", type=int, default=8, help="the number of disjoint samples")
    parser.add_argument("--resampled", type=int, default=1, help="how many of them get replicates and are scored")
    parser.add_argument("--documents", type=int, default=300, help="the number of documents in a sample")
    parser.add_argument("--replicates", type=int, default=20, help="train.replicates")
    parser.add_argument("--seed", type=int, default=1, help="the seed of the samples and the word pairs")
    args = parser.parse_args()

    rng = np.random.default_rng(args.seed)
    table = pq.read_table(list_corpus_files(args.data))
    rows = rng.permutation(len(table))[: args.samples * args.documents].reshape(args.samples, args.documents)
    samples = []
    for index, sample_rows in enumerate(rows):
        directory = WORK_DIRECTORY / f"coverage-{args.seed}-{args.documents}" / str(index)
        if not (corpus := directory / "corpus.parquet").exists():
            directory.mkdir(parents=True, exist_ok=True)
            pq.write_table(table.take(sample_rows), corpus)
        settings = {"train.replicates": args.replicates if index < args.resampled else 0}
        corpusvec.run(corpus, directory / "run", settings=settings, until="vectors")
        samples.append(corpusvec.load(directory / "run"))

    # The last sample only selects the pairs, so that the selection does not bias their similarities.
    *samples, selector = samples
    words = sorted(set(selector.words).intersection(*(sample.words for sample in samples)))
    word_counts = dict(zip(selector.words, np.asarray(selector.counts), strict=True))
    counts = np.array([word_counts[word] for word in words])
    unit_rows = normalize_rows(selector[words])
    results = []
    for low, high in _COUNT_BANDS:
        queries = rng.permutation(np.flatnonzero((low <= counts) & (counts < high)))[:_QUERIES_PER_BAND]
        nearest = np.argsort(unit_rows[queries] @ unit_rows.T)[:, -2]
        for kind, partners in (("nearest", nearest), ("random", rng.integers(len(words), size=len(queries)))):
            pairs = [words[row] for row in queries], [words[row] for row in partners]
            results.append([f"{low}+", kind, len(queries), *_score_intervals(samples, args.resampled, *pairs)])
    print(f"{int(np.sum(samples[0].counts)):,} tokens in the first sample")
    print_table(["count", "pairs", "number", "coverage", "deviation of replicates", "deviation of samples"], results)


def _score_intervals(
    samples: list[corpusvec.Vectors], resampled_count: int, first_words: list[str], second_words: list[str]
) -> tuple[float, float, float]:
    """Return the coverage, the root mean square of the standard errors, and that of the samples' deviations."""

    def compute_similarities(vectors: corpusvec.Vectors) -> np.ndarray:
        return np.vecdot(normalize_rows(vectors[first_words]), normalize_rows(vectors[second_words]))

    estimates = np.array(list(map(compute_similarities, samples)))
    is_covered = []
    errors = []
    for index, sample in enumerate(samples[:resampled_count]):
        values = np.array(list(map(compute_similarities, sample.replicates)))
        errors.append(values.std(axis=0, ddof=1))
        expected = np.delete(estimates, index, axis=0).mean(axis=0)
        is_covered.append(abs(estimates[index] - expected) <= compute_margin(values))
    return np.mean(is_covered), np.mean(np.square(errors)) ** 0.5, estimates.var(axis=0, ddof=1).mean() ** 0.5


if __name__ == "__main__":
    main()
