"""Measures how adding one article of mean length to 500 changes a release's vectors and a classifier's output."""

import argparse
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.linear_model import LogisticRegression

from benchmarks.timing import WORK_DIRECTORY, list_corpus_files
from corpusvec import Vectors
from corpusvec.cli.tables import print_table
from corpusvec.pipeline.recipe import load_recipe
from corpusvec.pipeline.releases.refresh import refresh
from sparkutils.executors.spark import SparkExecutor

ARTICLE_COUNT = 500
METHODS = {
    "default": (None, []),
    "best": ("best", []),
    **{method: (None, [f"train.method={method}"]) for method in ("sgns", "cbow", "emf", "dewe")},
}


def compute_changed_fraction(before: Vectors, after: Vectors, news: pa.Table) -> float:
    """Return the fraction of `news` labels that change when a classifier fitted on `before` is given `after`."""
    texts = news["text"].to_pylist()
    is_train = np.asarray(news["split"]) == "train"
    first = before.embed(texts)
    second = after.embed(texts)
    classifier = LogisticRegression(max_iter=1000).fit(first[is_train], np.asarray(news["label"])[is_train])
    return float(np.mean(classifier.predict(first[~is_train]) != classifier.predict(second[~is_train])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the benchmark data directory")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS), help="the methods to run")
    parser.add_argument("--file", type=int, default=0, help="which file of the corpus the articles come from")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="override a setting")
    args = parser.parse_args()

    directory = WORK_DIRECTORY / "steadiness"
    articles = pq.read_table(list_corpus_files(args.data)[args.file])[: ARTICLE_COUNT + 1]
    news = pq.read_table(args.data / "en/texts/ag-news.parquet")
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    lengths = np.array([len(text) for text in articles["text"].to_pylist()])
    added_index = np.abs(lengths - lengths.mean()).argmin()
    pq.write_table(articles.filter(np.arange(ARTICLE_COUNT + 1) != added_index), directory / "before.parquet")
    pq.write_table(articles, directory / "after.parquet")
    rows = []
    with SparkExecutor("steadiness", log_path=directory / "spark.log") as executor:
        executor.map(int, [0])  # Start one Spark context for all the refreshes.
        for name in args.methods:
            recipe, overrides = METHODS[name]
            releases = [
                refresh(
                    load_recipe(recipe, [*overrides, *args.set, f"inputs=['{directory / file}']"]), directory / name
                ).release
                for file in ("before.parquet", "after.parquet")
            ]
            before, after = (Vectors.load(str(release.folder)) for release in releases)
            changes = releases[1].counters["changes"]
            rows.append([name, f"{changes['mean_drift']:.4f}", f"{compute_changed_fraction(before, after, news):.2%}"])
    print_table(["method", "mean drift", "answers changed"], rows)


if __name__ == "__main__":
    main()
