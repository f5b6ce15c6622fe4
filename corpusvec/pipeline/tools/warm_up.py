"""Compiles the numba kernels and creates the JVM class archive at installation, so that first runs are fast."""

import json
from contextlib import nullcontext
from importlib.util import find_spec
from pathlib import Path

from corpusvec.bundled import get_sample_dump_path
from corpusvec.pipeline.executors import ExecutorName
from corpusvec.pipeline.recipe import load_recipe
from corpusvec.pipeline.run import ProgressListener, run
from corpusvec.pipeline.tools.diff import diff
from corpusvec.sentences.scorer import SentenceScorer
from corpusvec.settings import parse_overrides
from corpusvec.vectors import Vectors
from sparkutils.executors.jvm import find_java_home
from sparkutils.executors.session import open_spark_context
from sparkutils.temporary import open_temporary_directory

_SENTENCES = "The cat sat on the mat. A dog barked at the cat in the garden.\n" * 5


def warm_up(progress: ProgressListener, executor: ExecutorName = "auto") -> None:
    """Run small jobs that together compile the common kernels and, on Spark, record the classes that the JVM loads.

    Args:
        progress: Receives the progress of each job.
        executor: Where the jobs run. `auto` is Spark if Java is installed.

    Raises:
        JobError: Spark could not start.
    """
    if executor == "auto":
        executor = "spark" if find_java_home() else "local"
    with (
        open_temporary_directory() as scratch,
        open_spark_context("corpusvec", "local[*]", Path(scratch, "spark.log"), record_classes=True)
        if executor == "spark"
        else nullcontext(),
    ):
        out = Path(scratch, "run")
        sentences = Path(scratch, "sentences.txt")

        def run_small_job(corpus: Path, *settings: str) -> None:
            overrides = {"inputs": [corpus], "train.dim": 32} | parse_overrides(settings)
            run(
                load_recipe(None, overrides),
                out,
                executor=executor,
                progress=progress,
            )

        for method in "wmf", "svd":
            run_small_job(get_sample_dump_path(), f"train.method={method}")
        for method in "sgns", "cbow":
            run_small_job(get_sample_dump_path(), f"train.method={method}", "train.epochs=1")
        groups = "documents.group_column=timestamp", "documents.group_by=year"
        run_small_job(get_sample_dump_path(), *groups, "train.replicates=2")
        run_small_job(get_sample_dump_path(), "phrases.find=true")
        run_small_job(get_sample_dump_path(), "train.contrastive.epochs=1", "train.contrastive.lexical_dim=32")
        _compare_small_runs(Path(scratch), executor)
        vectors = Vectors.load(out)
        vectors.find_neighbors(["war"])
        vectors.embed(["A goverment at war"])
        vectors.embed(["<p>A page of HTML</p>"], markup="html")
        SentenceScorer(vectors).similarity("a war", "the peace")
        vectors.export(Path(scratch, "vectors.txt"), "word2vec")
        Vectors.load(Path(scratch, "vectors.txt"))
        if find_spec("en_core_web_sm"):
            sentences.write_text(_SENTENCES)
            run_small_job(sentences, "contexts.kind=dependency", "contexts.min_count=1", "vocabulary.min_count=1")


def _compare_small_runs(directory: Path, executor: ExecutorName) -> None:
    """Compile the kernels of the test for changed use, which needs two runs with different documents."""
    for name in "before", "after":
        corpus = directory / f"{name}.jsonl"
        corpus.write_text("\n".join(json.dumps({"text": f"{_SENTENCES} {name} {index}"}) for index in range(20)))
        run(load_recipe(None, {"inputs": [corpus], "train.dim": 4}), directory / name, executor=executor)
    diff(directory / "before", directory / "after", executor=executor)
