"""The Python entry points of the pipeline: for files or a Spark DataFrame, and for texts in memory."""

import reprlib
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

from corpusvec.errors import CorpusvecError
from corpusvec.pipeline.workers import ExecutorName, prestart_workers

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from corpusvec.vectors import Vectors
    from sparkutils.storage.manifests import StageOutput

Path = str | PathLike[str]

_TEXTS_REMEDY = "to train on texts or token lists, use corpusvec.train_vectors"
_CHECKED_INPUTS = 10


class _Default(int):
    """The default of an argument, which yields to a recipe's value as an equal explicit argument does not."""


_DEFAULT_DIM = _Default(300)
_DEFAULT_MIN_COUNT = _Default(5)


def run(
    corpus: "DataFrame | Path | Sequence[Path]",
    out: Path,
    *,
    recipe: Path | None = None,
    lang: str | None = None,
    settings: Mapping[str, Any] | None = None,
    until: str | None = None,
    executor: ExecutorName = "auto",
    spark: "SparkSession | None" = None,
) -> "dict[str, StageOutput]":
    """Train word vectors from a corpus, as `corpusvec run` does. Stages that are already finished are reused.

    Args:
        corpus: Paths, globs and `table:NAME`, or a Spark DataFrame with a text column and optionally `id` and `title`.
            A DataFrame is copied to the run directory and runs on its own session.
        out: The run directory.
        recipe: A TOML file, or the name of a built-in recipe.
        lang: The language of the corpus, such as `"en"`.
        settings: Values by dotted name, such as `{"train.dim": 100}`. They override the recipe.
        until: The last stage to build. The default is the report.
        executor: Where tasks run: `"auto"`, `"local"` or `"spark"`.
        spark: A classic or Connect session to use, which is left open.

    Returns:
        The finished outputs by stage name, in execution order.

    Raises:
        CorpusvecError: The corpus or a setting is invalid, or the run directory cannot be used.

    Example:
        >>> stages = corpusvec.run("dumps/", "out/en", lang="en", settings={"train.dim": 100})
        >>> vectors = corpusvec.load("out/en")
    """
    prestart_workers(executor, has_spark_argument=spark is not None or hasattr(corpus, "sparkSession"))
    # Imported here, so that these imports overlap those of the fork server.
    from corpusvec.pipeline.dataframe_input import store_dataframe
    from corpusvec.pipeline.recipe import load_recipe
    from corpusvec.pipeline.run import run as run_recipe
    from corpusvec.pipeline.run_directory import RunDirectory

    loaded_recipe = load_recipe(recipe, {"text.lang": lang or None, **(settings or {})})
    if isinstance(corpus, str | PathLike):
        inputs = [str(corpus)]
    elif isinstance(corpus, Sequence):
        _check_paths(corpus)
        inputs = list(map(str, corpus))
    elif hasattr(corpus, "sparkSession"):
        inputs = [str(store_dataframe(corpus, RunDirectory.parse(out)))]
        spark = spark or corpus.sparkSession
    else:
        raise CorpusvecError(
            f"corpus must be a path, a list of paths or a Spark DataFrame, got {type(corpus).__name__}: {_TEXTS_REMEDY}"
        )
    return run_recipe(
        loaded_recipe.model_copy(update={"inputs": tuple(inputs)}), out, until=until, executor=executor, spark=spark
    )


def train_vectors(
    corpus: Iterable[Any],
    *,
    lang: str | None = None,
    dim: int = _DEFAULT_DIM,
    min_count: int = _DEFAULT_MIN_COUNT,
    recipe: Path | None = None,
    settings: Mapping[str, Any] | None = None,
) -> "Vectors":
    """Train word vectors on texts or token lists, with the cores of this machine and without Java.

    The corpus is read once and streamed to a temporary directory, so it need not fit in memory. Progress is shown in a
    terminal or a notebook.

    Args:
        corpus: A list, a generator, or a pandas, polars or Arrow column. Its rows are texts, which are cleaned and
            tokenized, or lists of tokens or integer ids, which are kept as they stand. Nulls are skipped.
        lang: The language of the texts, such as `"zh"`. The default is English.
        dim: The dimension of the vectors. If omitted, a recipe's value applies.
        min_count: The minimum number of occurrences of a word. If omitted, a recipe's value applies.
        recipe: A TOML file, or the name of a built-in recipe.
        settings: Values by dotted name, such as `{"contexts.window": 10}`. They override all other arguments.

    Returns:
        The vectors, in memory. `save` stores them.

    Raises:
        CorpusvecError: The corpus is empty or of another type, or a setting is invalid.

    Example:
        >>> vectors = corpusvec.train_vectors(reviews["text"], dim=100)
        >>> items = corpusvec.train_vectors([[17, 4, 230], [4, 17, 9]], min_count=1)
    """
    prestart_workers("local", has_spark_argument=False)
    # Imported here, so that these imports overlap those of the fork server.
    from corpusvec.pipeline.in_memory import train_in_memory

    arguments = {"text.lang": lang or None, "train.dim": dim, "vocabulary.min_count": min_count}
    overrides = {name: value for name, value in arguments.items() if not isinstance(value, _Default)}
    return train_in_memory(corpus, recipe, overrides | dict(settings or {}))


def _check_paths(corpus: Sequence[Any]) -> None:
    """Raise `CorpusvecError` if the first items of `corpus` are token lists, or texts that name no file."""
    from corpusvec.readers.discovery import find_files
    from corpusvec.readers.phrases import has_several_words
    from corpusvec.readers.settings import DocumentSettings
    from sparkutils.errors import JobError

    for item in corpus[:_CHECKED_INPUTS]:
        if isinstance(item, Iterable) and not isinstance(item, str):
            raise CorpusvecError(f"corpus must contain paths, got a {type(item).__name__}: {_TEXTS_REMEDY}")
        if isinstance(item, str) and has_several_words(item) and not item.startswith("table:"):
            try:
                find_files([item], DocumentSettings())
            except (CorpusvecError, JobError, OSError, ValueError):
                raise CorpusvecError(f"{reprlib.repr(item)} names no file: {_TEXTS_REMEDY}") from None
