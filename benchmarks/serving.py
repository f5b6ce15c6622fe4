"""The Spark ML model's `transform` against MLlib's, and the model2vec export against `embed` on STS-B.

python -m benchmarks.serving DATA RUN... [--rows 1000000] [--split test]

The first run, which should be English, is timed.
"""

import argparse
import json
import os
import shutil
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from model2vec import StaticModel
from pyspark.ml import PipelineModel
from pyspark.ml.feature import RegexTokenizer, Tokenizer, Word2VecModel
from pyspark.sql import SparkSession
from scipy.stats import spearmanr

import corpusvec
from benchmarks.timing import WORK_DIRECTORY, list_corpus_files, time_call
from corpusvec.ml import CorpusVecModel
from sparkutils.executors.jvm import get_java_home
from sparkutils.machine import get_cpu_count

OUTPUT_DIRECTORY = WORK_DIRECTORY / "serving"
WARM_UP_ROWS = 20_000


def compare_export(data: Path, vectors: corpusvec.Vectors, split: str) -> None:
    """Print the score of `vectors` and of their model2vec export on the STS-B `split` in `data`."""
    lang = vectors.rules.lang
    vectors.export(OUTPUT_DIRECTORY / lang, "model2vec")
    pairs = corpusvec.read_sentence_pairs(data / lang / "texts" / f"stsb-{split}.csv.gz")
    for name, embed in (
        ("embed", vectors.embed),
        ("model2vec", StaticModel.from_pretrained(OUTPUT_DIRECTORY / lang).encode),
    ):
        cosines = np.vecdot(embed(list(pairs.first)), embed(list(pairs.second)))
        print(f"STS-B {split}, {lang}, {name}: {spearmanr(cosines, pairs.gold).statistic:.3f}")


def write_sentences(data: Path, count: int) -> None:
    """Write distinct Wikipedia sentences from `data`, one file per core: a warm-up set and `count` timed rows."""
    texts = pa.concat_tables(map(pq.read_table, list_corpus_files(data)))["text"]
    sentences = pc.unique(pc.list_flatten(pc.split_pattern_regex(texts, r"\. |\n")))
    sentences = sentences.filter(pc.greater(pc.binary_length(sentences), 20))
    for name, rows in ("warm-up", sentences[-WARM_UP_ROWS:]), ("rows", sentences[:-WARM_UP_ROWS][:count]):
        (OUTPUT_DIRECTORY / name).mkdir(parents=True)
        size = -(-len(rows) // get_cpu_count())
        for part in range(get_cpu_count()):
            pq.write_table(
                pa.table({"text": rows.slice(part * size, size)}), OUTPUT_DIRECTORY / name / f"{part}.parquet"
            )


def to_mllib_model(vectors: corpusvec.Vectors) -> Word2VecModel:
    """Convert `vectors` to an MLlib model, by writing and loading MLlib's storage format."""
    directory = OUTPUT_DIRECTORY / "mllib"
    (directory / "data").mkdir(parents=True)
    (directory / "metadata").mkdir()
    pq.write_table(pa.table({"word": vectors.words, "vector": list(vectors.matrix)}), directory / "data" / "0.parquet")
    params = {"vectorSize": vectors.dim, "inputCol": "words", "outputCol": "features"}
    metadata = {"class": "org.apache.spark.ml.feature.Word2VecModel", "uid": "w2v", "timestamp": 0}
    metadata |= {"sparkVersion": "3.5.0", "paramMap": params, "defaultParamMap": {}}
    (directory / "metadata" / "part-00000").write_text(json.dumps(metadata))
    return Word2VecModel.load(str(directory))


def get_cpu_seconds() -> Counter[int]:
    """Return the CPU seconds of Spark's JVM and of each worker, by process id."""
    return Counter({child.pid: sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True)})


def compare_transform(data: Path, vectors: corpusvec.Vectors, count: int) -> None:
    """Time `transform` with `vectors` on `count` sentences from `data`, in corpusvec and in MLlib."""
    write_sentences(data, count)
    os.environ |= {"JAVA_HOME": get_java_home(), "PYSPARK_PYTHON": sys.executable}
    settings = {"spark.driver.memory": "3g", "spark.ui.showConsoleProgress": "false", "spark.log.level": "ERROR"}
    spark = SparkSession.builder.master(f"local[{get_cpu_count()}]").config(map=settings).getOrCreate()
    warm_up, rows = (spark.read.parquet(str(OUTPUT_DIRECTORY / name)) for name in ("warm-up", "rows"))
    mllib = to_mllib_model(vectors)
    columns = {"inputCol": "text", "outputCol": "words"}
    models = {
        "corpusvec": CorpusVecModel.from_vectors(vectors, inputCol="text", outputCol="features"),
        "MLlib, split at non-letters": PipelineModel([RegexTokenizer(pattern=r"\W+", **columns), mllib]),
        "MLlib, split at spaces, which misses a word before a comma": PipelineModel([Tokenizer(**columns), mllib]),
    }
    print(f"{rows.count():,} sentences, {len(vectors):,} words by {vectors.dim}")
    for name, model in models.items():
        # corpusvec's workers cache word lookups, so the second pass is closer to the rate of a long job.
        for title, frame in ("warm-up", warm_up), ("first pass", rows), ("second pass", rows):
            cpu_before = get_cpu_seconds()
            _, seconds = time_call(model.transform(frame).select("features").write.format("noop").mode("append").save)
            print(f"{name}, {title}: {seconds:.1f} s, {(get_cpu_seconds() - cpu_before).total():.1f} s of CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the benchmark data directory")
    parser.add_argument("runs", nargs="+", help="run directories")
    parser.add_argument("--rows", type=int, default=1_000_000, help="the number of rows to transform; 0 skips Spark")
    parser.add_argument("--split", choices=["dev", "test"], default="test", help="the STS-B split")
    args = parser.parse_args()
    shutil.rmtree(OUTPUT_DIRECTORY, ignore_errors=True)
    for run in args.runs:
        compare_export(args.data, corpusvec.load(run), args.split)
    if args.rows:
        compare_transform(args.data, corpusvec.load(args.runs[0]), args.rows)


if __name__ == "__main__":
    main()
