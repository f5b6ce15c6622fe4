"""Compares `train.prior` on Cranfield with the prior alone, the corpus alone and gensim's continued training.

Settings for both tools are selected by retrieving each abstract from its title, after training without the titles.
"""

import argparse
import gzip
import json
import re
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks import peers
from benchmarks.headline import BENCHMARKS
from benchmarks.texts import score_cranfield
from benchmarks.timing import WORK_DIRECTORY, Run, list_corpus_files, time_call, time_run
from corpusvec import Vectors, evaluate
from corpusvec.cli.tables import print_table
from corpusvec.linalg.normalization import normalize_rows
from corpusvec.vectors.table import compute_unit_vectors
from corpusvec.vectors.words import get_word_index
from sparkutils.machine import get_cpu_count

GENSIM_GRID = [(5, 0.025, 1), (5, 0.05, 4), (20, 0.05, 1), (20, 0.05, 4), (20, 0.1, 1), (50, 0.05, 1)]
"""Epochs, the learning rate, and the length at which the prior's vectors start."""


def read_titles_and_abstracts(directory: Path) -> Iterator[list[str]]:
    """Return the titles and the abstracts in `directory`. Each abstract starts with its title."""
    xml = gzip.decompress((directory / "cran.all.1400.xml.gz").read_bytes()).decode()
    return (
        [" ".join(text.split()) for text in re.findall(f"(?s)<{tag}>(.*?)</{tag}>", xml)] for tag in ("title", "text")
    )


def compute_mean_reciprocal_rank(vectors: Vectors, titles: list[str], bodies: list[str]) -> float:
    """Return the mean reciprocal rank of each of `bodies` when `vectors` retrieves it from its title in `titles`."""
    cosines = vectors.embed(titles) @ vectors.embed(bodies).T
    return float(np.mean(1 / (cosines >= np.diag(cosines)[:, None]).sum(axis=1)))


def train_corpusvec(directory: Path, texts: list[str], prior_path: Path) -> tuple[Vectors, Vectors, Run, Path]:
    """Train on `texts` in `directory`, without and with the prior at `prior_path`.

    Returns:
        The vectors without the prior, the vectors with it, the latter's run, and the token file for gensim.
    """
    directory.mkdir(parents=True, exist_ok=True)
    corpus = directory / "corpus.jsonl"
    out = directory / "run"
    corpus.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    run = time_run(out, [corpus], "text.lang=en", f"train.prior={prior_path}", arguments=["run", "--until", "vectors"])
    joint = Vectors.load(out)
    time_run(out, [corpus], "text.lang=en", arguments=["run", "--until", "vectors"])
    return Vectors.load(out), joint, run, peers.write_sentences(run.outputs["tokens"], directory / "sentences.txt")


def train_gensim_from_prior(
    prior: Vectors, joint: Vectors, sentences: Path, epochs: int, alpha: float, length: float
) -> Vectors:
    """Continue gensim's skip-gram on `sentences` for `epochs` at rate `alpha`, from `prior` scaled to `length`.

    The result gets the counts and the `embed` of `joint`, because these improve any vectors.
    """
    from gensim.models import Word2Vec

    model = Word2Vec(sg=1, vector_size=prior.dim, sample=peers.SAMPLE, alpha=alpha, workers=get_cpu_count())
    model.build_vocab(corpus_file=str(sentences))
    matrix = length * compute_unit_vectors(
        prior, joint.words, get_word_index(prior).find_rows(joint.words), guess=False
    )
    rows = get_word_index(joint).find_rows(model.wv.index_to_key)
    is_known = matrix[rows].any(axis=1)
    model.wv.vectors[is_known] = matrix[rows[is_known]]
    model.syn1neg[is_known] = normalize_rows(matrix[rows[is_known]]) if length == 1 else 0
    model.train(corpus_file=str(sentences), total_words=model.corpus_total_words, epochs=epochs)
    matrix[rows] = model.wv.vectors
    return joint.replace(matrix=matrix)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the benchmark data directory")
    parser.add_argument("--prior", type=Path, help="a default run on English Wikipedia, trained if omitted")
    parser.add_argument("--work", type=Path, default=WORK_DIRECTORY / "prior", help="the working directory")
    args = parser.parse_args()
    if not args.prior:
        args.prior = args.work / "wikipedia"
        time_run(args.prior, list_corpus_files(args.data), arguments=["run", "en-wikipedia"])
    prior = Vectors.load(args.prior)
    directory = args.data / "en" / "texts" / "cranfield"
    titles, abstracts = read_titles_and_abstracts(directory)

    bodies = [abstract.removeprefix(title) for title, abstract in zip(titles, abstracts, strict=True)]
    corpus_only, joint, _, sentences = train_corpusvec(args.work / "bodies", bodies, args.prior)
    grid_scores = {
        parameters: compute_mean_reciprocal_rank(
            train_gensim_from_prior(prior, joint, sentences, *parameters), titles, bodies
        )
        for parameters in GENSIM_GRID
    }
    best = max(grid_scores, key=grid_scores.get)
    print("gensim's best epochs, learning rate and starting length:", *best)
    ranks = [
        compute_mean_reciprocal_rank(model, titles, bodies)
        for model in (prior, corpus_only, apply_joint_counts(prior, joint), joint)
    ]

    corpus_only, joint, run, sentences = train_corpusvec(args.work / "abstracts", abstracts, args.prior)
    gensim, seconds = time_call(train_gensim_from_prior, prior, joint, sentences, *best)
    models = {
        "the prior": (prior, None),
        "the abstracts": (corpus_only, None),
        "the prior, with the joint counts": (apply_joint_counts(prior, joint), None),
        "train.prior": (joint, run.outputs["vectors"].seconds),
        "gensim, continued": (gensim, seconds),
    }
    files = [args.data / "en" / "benchmarks" / name for name in BENCHMARKS["en"]]
    rows = []
    for (name, (vectors, seconds)), rank in zip(models.items(), [*ranks, grid_scores[best]], strict=True):
        scores = [result.score for result in evaluate(vectors, files, intervals=False) if result.metric != "3cosmul"]
        mean = None if vectors is corpus_only else fmean(scores)
        rows.append([name, rank, float(score_cranfield(directory, vectors.embed)), mean, seconds])
    print_table(["", "titles, MRR", "Cranfield, nDCG@10", "headline mean", "seconds of training"], rows)


def apply_joint_counts(prior: Vectors, joint: Vectors) -> Vectors:
    """Return the unchanged vectors of `prior` with the counts of `joint`, to isolate the effect of the counts."""
    rows = get_word_index(prior).find_rows(joint.words)
    is_known = rows >= 0
    return prior.replace(
        words=np.array(joint.words, object)[is_known],
        matrix=prior.matrix[rows[is_known]],
        counts=joint.counts[is_known],
    )


if __name__ == "__main__":
    main()
