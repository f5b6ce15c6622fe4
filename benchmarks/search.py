"""Compares the recipe `search` with BM25, TF-IDF and two static embedding models on retrieval collections, by nDCG@10.

The recipe, BM25 and TF-IDF see each collection's documents, but none of its queries or judgments.
"""

import argparse
import shutil
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import bm25s
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import Stemmer
from model2vec import StaticModel
from scipy.stats import zscore
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.timing import WORK_DIRECTORY, list_corpus_files, time_run
from corpusvec import Vectors, read_benchmark
from corpusvec.cli.tables import print_table
from corpusvec.evaluation.retrieval import Retrieval

COLLECTIONS = {"cranfield": "en", "cisi": "en", "scifact": "en", "nfcorpus": "en", "cmrc2018": "zh", "squad-es": "es"}
ENGLISH_MODELS = ("minishlab/potion-base-8M", "minishlab/potion-retrieval-32M")
HYBRID_BM25_WEIGHT = 0.3


def tokenize_for_bm25(texts: list[str], lang: str, prior: Vectors) -> list[list[str]]:
    """Return bm25s's stemmed tokens without stop words, or for Chinese the words that `prior` segments."""
    if lang == "zh":
        return [prior.tokenize(text) for text in texts]
    return bm25s.tokenize(texts, stopwords=lang, stemmer=Stemmer.Stemmer(lang), return_ids=False, show_progress=False)


def score_lexical_baselines(collection: Retrieval, lang: str, prior: Vectors) -> dict[str, np.ndarray]:
    """Return the scores of queries by documents under BM25 and under the cosine of sublinear TF-IDF."""
    documents = tokenize_for_bm25(collection.documents, lang, prior)
    queries = tokenize_for_bm25(collection.queries, lang, prior)
    bm25 = bm25s.BM25()
    bm25.index(documents, show_progress=False)
    tfidf = TfidfVectorizer(analyzer=list, sublinear_tf=True).fit(documents)
    return {
        "BM25": np.array([bm25.get_scores(query or [""]) for query in queries]),
        "TF-IDF": (tfidf.transform(queries) @ tfidf.transform(documents).T).toarray(),
    }


def score_methods(collection: Retrieval, lang: str, prior_path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the name of each method, and its scores of queries by documents."""
    prior = Vectors.load(prior_path)
    lexical_scores = score_lexical_baselines(collection, lang, prior)
    yield from lexical_scores.items()
    for name in ENGLISH_MODELS if lang == "en" else ():
        model = StaticModel.from_pretrained(name)
        yield name, model.encode(collection.queries) @ model.encode(collection.documents).T
    yield "general vectors", prior.embed(collection.queries) @ prior.embed(collection.documents).T

    corpus = WORK_DIRECTORY / f"{collection.name}.parquet"
    pq.write_table(pa.table({"text": collection.documents}), corpus)
    for name, settings in ("search, no prior", []), ("search", [f"train.prior={prior_path}"]):
        out = WORK_DIRECTORY / f"search-{collection.name}"
        shutil.rmtree(out, ignore_errors=True)
        run = time_run(out, [corpus], f"text.lang={lang}", *settings, arguments=("run", "search"))
        print(f"{collection.name}, {name}: {run.seconds:.1f} s", flush=True)
        vectors = Vectors.load(out)
        scores = vectors.embed(collection.queries) @ vectors.embed(collection.documents).T
        yield name, scores
    standardized = np.nan_to_num(zscore([scores, lexical_scores["BM25"]], axis=2))
    yield "search + BM25", standardized[0] + HYBRID_BM25_WEIGHT * standardized[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--collections", nargs="+", choices=COLLECTIONS, default=list(COLLECTIONS))
    parser.add_argument(
        "--priors", type=Path, help="a directory with a run for each language; by default they are trained"
    )
    args = parser.parse_args()
    WORK_DIRECTORY.mkdir(parents=True, exist_ok=True)
    priors = args.priors or WORK_DIRECTORY / "priors"
    results: dict[str, dict[str, float]] = {}
    for name in args.collections:
        lang = COLLECTIONS[name]
        if not (priors / lang).exists():
            time_run(priors / lang, list_corpus_files(args.data, lang), arguments=("run", f"{lang}-wikipedia"))
        collection = read_benchmark(args.data / lang / "retrieval" / name)
        assert isinstance(collection, Retrieval)
        for method, scores in score_methods(collection, lang, priors / lang):
            rankings = np.argsort(-scores, axis=1, kind="stable")[:, :11]
            results.setdefault(method, {})[name] = float(collection.score_rankings(rankings).mean())
    english = [name for name in args.collections if COLLECTIONS[name] == "en"]
    rows = [
        [method, *map(scores.get, args.collections), fmean(scores[name] for name in english) if english else None]
        for method, scores in results.items()
    ]
    print_table(["", *args.collections, "English mean"], rows, width=140)


if __name__ == "__main__":
    main()
