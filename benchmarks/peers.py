"""The trainers that corpusvec is compared with. They receive corpusvec's tokens, and only training is timed."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.timing import time_call
from corpusvec.vectors import Vectors
from sparkutils.machine import get_cpu_count
from sparkutils.storage.manifests import StageOutput
from sparkutils.storage.parquet import read_part

DIM = 300
MIN_COUNT = 10
WINDOW = 5
NEGATIVES = 5
SAMPLE = 1e-4
ALPHA = 0.05
EPOCHS = 5


def write_sentences(tokens: StageOutput, file: Path) -> Path:
    """Write `tokens` to `file` with one sentence per line, for gensim's `corpus_file` and fastText."""
    with file.open("w", encoding="utf-8") as stream:
        for batch in (batch for part in tokens.list_parts() for batch in read_part(part, ["sentences"])):
            lines = pc.binary_join(batch["sentences"].flatten().cast(pa.list_(pa.string())), " ")
            stream.writelines(line + "\n" for line in lines.to_pylist())
    return file


def train_gensim_word2vec(sentences: Path, *, skip_gram: bool) -> tuple[Vectors, float]:
    """Train skip-gram, or CBOW if `skip_gram` is false, on `sentences`. Return the vectors and the seconds."""
    from gensim.models import Word2Vec

    model, seconds = time_call(
        Word2Vec,
        corpus_file=str(sentences),
        sg=int(skip_gram),
        vector_size=DIM,
        min_count=MIN_COUNT,
        window=WINDOW,
        negative=NEGATIVES,
        sample=SAMPLE,
        alpha=ALPHA,
        epochs=EPOCHS,
        workers=get_cpu_count(),
    )
    return Vectors(model.wv.index_to_key, model.wv.vectors, counts=model.wv.expandos["count"]), seconds


def train_fasttext(sentences: Path) -> Any:
    """Return a fastText skip-gram model of `sentences`, with the default character n-grams of length 3 to 6."""
    import fasttext

    settings = {"dim": DIM, "minCount": MIN_COUNT, "ws": WINDOW, "neg": NEGATIVES, "t": SAMPLE, "lr": ALPHA}
    return fasttext.train_unsupervised(
        str(sentences), model="skipgram", epoch=EPOCHS, thread=get_cpu_count(), verbose=0, **settings
    )


def train_fasttext_vectors(sentences: Path) -> tuple[Vectors, float]:
    """Train fastText on `sentences`, and return the word vectors and the seconds."""
    model, seconds = time_call(train_fasttext, sentences)
    words = [word for word in model.words if word != "</s>"]
    return Vectors(words, np.stack([model[word] for word in words])), seconds


def train_mllib_word2vec(sentences: Path) -> tuple[Vectors, float]:
    """Train MLlib's Word2Vec on `sentences` for its default single epoch. Return the vectors and the seconds.

    MLlib supports only hierarchical softmax, and has no subsampling.
    """
    from pyspark.ml.feature import Word2Vec
    from pyspark.sql import functions

    with create_spark_session() as spark:
        lines = spark.read.text(str(sentences)).select(functions.split("value", " ").alias("words")).cache()
        lines.count()
        trainer = Word2Vec(
            vectorSize=DIM, minCount=MIN_COUNT, windowSize=WINDOW, numPartitions=get_cpu_count(), inputCol="words"
        )
        model, seconds = time_call(trainer.fit, lines)
        return collect_vectors(model), seconds


def create_spark_session() -> Any:
    """Return a local Spark session on all cores."""
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.master(f"local[{get_cpu_count()}]").config("spark.driver.memory", "12g")
    builder.config("spark.driver.maxResultSize", "0").config("spark.ui.enabled", "false")
    return builder.config("spark.driver.host", "127.0.0.1").getOrCreate()


def collect_vectors(model: Any) -> Vectors:
    """Return the word vectors of the MLlib `model`."""
    rows = model.getVectors().collect()
    return Vectors([row.word for row in rows], np.array([row.vector.toArray() for row in rows], np.float32))


PEERS = {
    "gensim-sg": partial(train_gensim_word2vec, skip_gram=True),
    "gensim-cbow": partial(train_gensim_word2vec, skip_gram=False),
    "fasttext": train_fasttext_vectors,
    "mllib": train_mllib_word2vec,
}
