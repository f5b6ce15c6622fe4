"""Compares phrase detection with gensim's `Phrases`: speed, phrase analogies and Chinese segmentation."""

import argparse
import gzip
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from pathlib import Path

import pyarrow as pa
from gensim.models.phrases import ENGLISH_CONNECTOR_WORDS, FrozenPhrases, Phrases

from benchmarks import peers
from benchmarks.timing import CORPUSVEC, WORK_DIRECTORY, list_corpus_files, time_call, time_process, time_run
from corpusvec.cli.tables import print_table
from corpusvec.evaluation import evaluate
from corpusvec.pipeline.artifacts.token_ids import read_vocabulary
from corpusvec.text.phrases import matching
from corpusvec.text.rules import TextRules
from corpusvec.text.tokenizer import Tokenizer
from corpusvec.vectors import Vectors

FIND = "phrases.find=true"
MIN_COUNT = f"vocabulary.min_count={peers.MIN_COUNT}"


def read_sentences(path: Path) -> Iterator[list[str]]:
    """Yield the tokens of each line of `path`."""
    with path.open(encoding="utf-8") as lines:
        yield from (list(map(sys.intern, line.split())) for line in lines)


def fit_gensim_phrases(sentences: Sequence[list[str]]) -> Phrases:
    """Fit one pass on `sentences`, with the settings of gensim's examples. Longer phrases need a second pass."""
    return Phrases(sentences, connector_words=ENGLISH_CONNECTOR_WORDS)


def benchmark_speed(data: Path, file_count: int | None) -> None:
    """Time phrase detection on the same tokens, which corpusvec reads from disk and gensim has in memory."""
    out = WORK_DIRECTORY / "phrases-speed"
    shutil.rmtree(out, ignore_errors=True)
    time_process(CORPUSVEC, "warm-up")
    outputs = time_run(out, list_corpus_files(data)[:file_count], FIND, arguments=["run", "--until=phrases"]).outputs
    sentences = list(read_sentences(peers.write_sentences(outputs["tokens"], out / "sentences.txt")))
    model, count_seconds = time_call(fit_gensim_phrases, sentences)
    frozen, score_seconds = time_call(model.freeze)
    ours = outputs["phrases"]
    print(f"{outputs['tokens'].counters['tokens']:,} tokens")
    print_table(
        ["", "phrases", "seconds", "speed-up"],
        [
            [
                "corpusvec, up to five words",
                ours.counters["phrases"],
                ours.seconds,
                (count_seconds + score_seconds) / ours.seconds,
            ],
            ["gensim, one round", len(frozen.phrasegrams), count_seconds + score_seconds, 1.0],
        ],
    )


def benchmark_analogies(data: Path, file_count: int | None) -> None:
    """Score phrase analogies with the same corpus and trainer. gensim's output takes minutes, so it is cached."""
    inputs = list_corpus_files(data)[:file_count]
    ours, theirs, joined = (WORK_DIRECTORY / f"phrases-{name}-{len(inputs)}" for name in ("ours", "gensim", "joined"))
    tokens = time_run(ours, inputs, FIND, MIN_COUNT, arguments=["run", "--until=vectors"]).outputs["tokens"]
    if not joined.with_suffix(".txt").exists():
        sentences = list(read_sentences(peers.write_sentences(tokens, joined)))
        for _ in range(2):
            sentences = list(FrozenPhrases(fit_gensim_phrases(sentences))[sentences])
        joined.write_text("".join(" ".join(sentence) + "\n" for sentence in sentences), encoding="utf-8")
        joined.rename(joined.with_suffix(".txt"))
    pretokenized_settings = (
        "text.segmented=true",
        "documents.deduplicate=false",
        "documents.format=text",
        "documents.markup=plain",
    )
    time_run(
        theirs, [joined.with_suffix(".txt")], MIN_COUNT, *pretokenized_settings, arguments=["run", "--until=vectors"]
    )
    rows = []
    for name, out in ("corpusvec", ours), ("gensim's phrases", theirs):
        vectors = Vectors.load(out)
        for score in evaluate(vectors, data / "en/words/questions-phrases.txt", intervals=False):
            correct_count = round((score.score or 0) * score.covered)
            rows.append([name, len(vectors), score.metric, score.total, score.covered, correct_count])
    print_table(["", "words", "method", "questions", "covered", "right"], rows)


def compute_segmentation_f1(gold: Sequence[list[str]], predicted: Sequence[list[str]]) -> float:
    """Return the F1 of the word spans in `predicted` against `gold`, ignoring punctuation on both sides."""

    def to_spans(lines: Sequence[list[str]]) -> set[tuple[int, int, int]]:
        lengths = ([len(re.sub(r"[\W_]", "", word)) for word in line] for line in lines)
        return {
            (row, *span) for row, line in enumerate(lengths) for span in pairwise([0, *accumulate(filter(None, line))])
        }

    expected = to_spans(gold)
    actual = to_spans(predicted)
    return 2 * len(expected & actual) / (len(expected) + len(actual))


def benchmark_chinese(data: Path, file_count: int | None) -> None:
    """Measure the effect of detected words on Chinese segmentation of the SIGHAN PKU data."""
    with gzip.open(data / "zh/words/sighan-pku-gold.txt.gz", "rt", encoding="utf-8") as lines:
        gold = list(filter(None, map(str.split, lines)))
    texts, joints = Tokenizer(TextRules(lang="zh")).tokenize_with_joints(pa.array(map("".join, gold)))
    segmentations = {"no new words": (0, texts)}
    all_files = list_corpus_files(data, "zh")[:file_count]
    for name, inputs in ("Weibo", sorted((data / "zh/weibo").glob("*.parquet"))), ("Wikipedia and Weibo", all_files):
        out = WORK_DIRECTORY / f"phrases-zh-{len(inputs)}"
        run = time_run(out, inputs, FIND, "text.lang=zh", arguments=["run", "--until=vocabulary"])
        phrases = matching.PhraseTrie(read_vocabulary(run.outputs["vocabulary"]).phrases)
        segmentations[f"new words from {name}"] = len(phrases), phrases.merge_phrases(texts, joints)[0]
    rows = []
    for name, (phrase_count, words) in segmentations.items():
        lines = [[word for sentence in text for word in sentence] for text in words.to_pylist()]
        rows.append([name, phrase_count, f"{compute_segmentation_f1(gold, lines):.4f}"])
    print_table(["", "phrases", "F1"], rows)


def main() -> None:
    measures = {"speed": benchmark_speed, "analogies": benchmark_analogies, "chinese": benchmark_chinese}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the benchmark data directory")
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--files", type=int, help="use only this many files of the corpus")
    args = parser.parse_args()
    measures[args.measure](args.data, args.files)


if __name__ == "__main__":
    main()
