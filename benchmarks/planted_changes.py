"""Measures how `diff` finds changes of meaning planted in half of a corpus, and what it flags when there are none."""

import argparse
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.metrics import average_precision_score

import corpusvec
from benchmarks.timing import WORK_DIRECTORY, list_corpus_files
from corpusvec.analysis.drift import Diff
from corpusvec.cli.tables import print_table

TARGET_COUNT = 180
COUNT_RANGE = (100, 5000)
DOCUMENT_FRACTIONS = (0.25, 0.5, 1.0)
WORD_PATTERN = re.compile(r"[^\W\d_]+")


def choose_pairs(texts: list[str], rng: np.random.Generator) -> dict[str, str]:
    """Return a target for each donor: random words of like frequency, with log-uniform counts in `COUNT_RANGE`."""
    counts: Counter[str] = Counter()
    for text in texts:
        counts.update(WORD_PATTERN.findall(text.lower()))
    available = {word: count for word, count in counts.items() if COUNT_RANGE[0] <= count <= COUNT_RANGE[1]}
    pairs = {}
    for count in np.geomspace(*COUNT_RANGE, TARGET_COUNT):
        nearest = np.argsort(np.abs(np.log(np.fromiter(available.values(), float) / count)), kind="stable")[:50]
        donor, target = np.array(list(available))[rng.choice(nearest, 2, replace=False)].tolist()
        pairs[donor] = target
        del available[donor], available[target]
    return pairs


def plant_changes(text: str, pairs: dict[str, str], rng: np.random.Generator) -> str:
    """Replace each donor in `text` by its target, with the probability of the pair in `DOCUMENT_FRACTIONS`."""
    is_active = rng.random(len(pairs)) < np.resize(DOCUMENT_FRACTIONS, len(pairs))
    active = {donor: target for (donor, target), keep in zip(pairs.items(), is_active, strict=True) if keep}
    return WORD_PATTERN.sub(lambda match: active.get(match[0].lower(), match[0]), text)


def train_run(texts: list[str], directory: Path) -> Path:
    """Train default vectors on `texts` in `directory`, unless it already has them."""
    corpus = directory.with_suffix(".parquet")
    if not corpus.exists():
        corpus.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table({"text": texts}), corpus, row_group_size=500)
    corpusvec.run(corpus, directory, lang="en", until="vectors")
    return directory


def score_ranking(changes: Diff, targets: set[str]) -> tuple[float, int, int]:
    """Return the average precision of the ranking, and the numbers of flagged targets and of other flagged words."""
    ranking = changes.rank_words()
    is_target = np.array([word in targets for word in ranking])
    precision = average_precision_score(is_target, -np.arange(len(ranking))) * is_target.sum() / len(targets)
    flagged_count = int(is_target[: changes.drifting or 0].sum())
    return float(precision), flagged_count, (changes.drifting or 0) - flagged_count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the benchmark data directory")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="each chooses the halves and the words")
    parser.add_argument("--files", type=int, default=5, help="how many files of the corpus to use")
    args = parser.parse_args()

    texts = pq.read_table(list_corpus_files(args.data)[: args.files], columns=["text"])["text"].to_pylist()
    rows = []
    for seed in args.seeds:
        rng = np.random.default_rng(seed)
        directory = WORK_DIRECTORY / "planted" / f"{args.files}-{seed}"
        first, second = ([texts[row] for row in half] for half in np.array_split(rng.permutation(len(texts)), 2))
        pairs = choose_pairs(texts, rng)
        before = train_run(first, directory / "first")
        unchanged = train_run(second, directory / "second")
        planted = train_run([plant_changes(text, pairs, rng) for text in second], directory / "planted")
        targets = set(pairs.values())
        # `replace` returns vectors that are detached from their run, and so from its documents.
        vectors_only = corpusvec.diff(corpusvec.load(before).replace(), corpusvec.load(planted).replace())
        null = corpusvec.diff(before, unchanged)
        scores = score_ranking(corpusvec.diff(before, planted), targets)
        rows.append([seed, *scores, score_ranking(vectors_only, targets)[0], null.drifting, null.tested])
    header = ["seed", "AP", "planted flagged", "others flagged", "AP, vectors only", "flagged, none planted", "tested"]
    print_table(header, rows)


if __name__ == "__main__":
    main()
