"""Compares model2vec exports of each dtype with `embed` in quality, and with potion-base-8M in encoding time."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from model2vec import StaticModel

from benchmarks.search import COLLECTIONS, ENGLISH_MODELS
from benchmarks.texts import Embed, read_paragraphs, score_sts
from benchmarks.timing import time_call
from corpusvec import Vectors, read_benchmark
from corpusvec.cli.tables import print_table
from corpusvec.evaluation.retrieval import Retrieval
from corpusvec.vectors.exports import DTYPES

PARAGRAPH_COUNT = 20_000
REPEAT_COUNT = 5


def score_retrieval(collection: Retrieval, embed: Embed) -> float:
    """Return the mean nDCG@10 of `embed` on `collection`."""
    scores = embed(collection.queries).astype(np.float32) @ embed(collection.documents).astype(np.float32).T
    return float(collection.score_rankings(np.argsort(-scores, axis=1, kind="stable")[:, :11]).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the benchmark data directory")
    parser.add_argument("vectors", help="the vectors to export")
    parser.add_argument("--lang", default="en", help="their language")
    parser.add_argument("--collection", choices=COLLECTIONS, help="a retrieval collection to score instead of STS-B")
    parser.add_argument("--dtypes", nargs="+", choices=DTYPES, default=list(DTYPES), help="the types to export")
    args = parser.parse_args()

    if args.collection:
        score = partial(score_retrieval, read_benchmark(args.data / args.lang / "retrieval" / args.collection))
    else:
        score = partial(score_sts, args.data, args.lang, "test")
    vectors = Vectors.load(args.vectors)
    models = {ENGLISH_MODELS[0]: StaticModel.from_pretrained(ENGLISH_MODELS[0], max_length=None)}
    for dtype in args.dtypes:
        with tempfile.TemporaryDirectory() as directory:
            vectors.export(directory, "model2vec", dtype=dtype)
            models[dtype] = StaticModel.from_pretrained(directory)
    paragraphs = read_paragraphs(args.data, args.lang)[:PARAGRAPH_COUNT]
    rows = [["embed", f"{score(vectors.embed):.4f}", None, None]]
    for name, model in models.items():
        seconds = min(time_call(model.encode, paragraphs)[1] for _ in range(REPEAT_COUNT))
        rows.append([name, f"{score(model.encode):.4f}", seconds, model.embedding.nbytes // 10**6])
    print_table([args.lang, args.collection or "STS-B", "seconds", "matrix MB"], rows)


if __name__ == "__main__":
    main()
