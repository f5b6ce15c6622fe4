"""Trains vectors on a column of a DataFrame."""

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from pyspark.ml import Estimator
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import DataFrame, SparkSession, functions

from corpusvec.errors import CorpusvecError
from corpusvec.ml.model import CorpusVecModel
from corpusvec.ml.params import CorpusVecParams, make_setter
from corpusvec.pipeline.api import run
from corpusvec.pipeline.ignored_settings import find_ignored_settings
from corpusvec.pipeline.recipe import read_recipe
from corpusvec.pipeline.workers import ExecutorName
from sparkutils.executors.connect_session import is_connect_session
from sparkutils.executors.download import download_dataframe
from sparkutils.storage.location import Location
from sparkutils.temporary import get_process_directory, open_temporary_directory

_PARAM_TO_SETTING = {
    "vectorSize": "train.dim",
    "minCount": "vocabulary.min_count",
    "windowSize": "contexts.window",
    "maxIter": "train.epochs",
    "stepSize": "train.sgns.alpha",
    "seed": "train.seed",
    "lang": "text.lang",
}
# As in MLlib, duplicate rows are kept and tokens are not normalized.
_ROW_SETTINGS = {"documents.deduplicate": False}
_TOKEN_SETTINGS = {"documents.markup": "tokens", "phrases.find": False}


class CorpusVec(Estimator[CorpusVecModel], CorpusVecParams, DefaultParamsReadable, DefaultParamsWritable):
    """A Spark ML estimator that trains word vectors on a column of texts, or of arrays of tokens or integer ids.

    It runs the same pipeline as `corpusvec run`, and accepts the params of MLlib's `Word2Vec`. Each param has a getter
    and a setter, such as `getVectorSize` and `setVectorSize`. An explicitly set param overrides `settings`, which
    override `recipe`. `fit` returns a `CorpusVecModel`. On Spark Connect without `workDir`, the column is streamed to
    this machine, whose cores then do the work.

    Args:
        **params: `inputCol`, `outputCol`, `vectorSize`, `minCount`, `windowSize`, `maxIter`, `stepSize`, `seed`,
            `lang`, `recipe`, `settings` and `workDir`. `numPartitions` and `maxSentenceLength` are accepted and have no
            effect. `explainParams()` describes them all.

    Raises:
        TypeError: A param is unknown.

    Example:
        ```python
        from corpusvec.ml import CorpusVec

        model = CorpusVec(inputCol="text", outputCol="features", vectorSize=100).fit(documents)
        model.transform(documents).select("features").show()
        ```
    """

    setVectorSize, setMinCount, setWindowSize = map(make_setter, ["vectorSize", "minCount", "windowSize"])
    setMaxIter, setStepSize, setSeed = map(make_setter, ["maxIter", "stepSize", "seed"])
    setNumPartitions, setMaxSentenceLength = map(make_setter, ["numPartitions", "maxSentenceLength"])
    setLang, setRecipe, setSettings, setWorkDir = map(make_setter, ["lang", "recipe", "settings", "workDir"])

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self.setParams(**params)

    def setParams(self, **params: Any) -> Self:
        """Set the `params` that are not None, and return this estimator.

        Raises:
            TypeError: A param is unknown.
        """
        valid_names = [param.name for param in self.params]
        if unknown := [name for name in params if name not in valid_names]:
            raise TypeError(f"CorpusVec has no param {unknown[0]}: choose from {', '.join(valid_names)}")
        return self._set(**{name: value for name, value in params.items() if value is not None})

    def _fit(self, dataset: DataFrame) -> CorpusVecModel:
        has_tokens = self._has_token_arrays(dataset)
        text = functions.col(self.getInputCol())
        if has_tokens:
            words = functions.transform(text, lambda token: functions.regexp_replace(token.cast("string"), r"\s", "_"))
            text = functions.array_join(words, " ")
        recipe = self.getRecipe()
        settings = self._build_run_settings(has_tokens)
        last_stage = "retrofitted" if read_recipe(recipe, settings).retrofit.lexicons else "vectors"
        with self._prepare_run(dataset.select(text.alias("text"))) as (corpus, run_directory):
            executor: ExecutorName = "local" if isinstance(corpus, Path) else "auto"
            run(corpus, run_directory, recipe=recipe, settings=settings, until=last_stage, executor=executor)
            model = CorpusVecModel.from_vectors(run_directory)
        return self._copyValues(model._resetUid(self.uid))._set(vectorSize=model.vectors.dim)

    def _build_run_settings(self, has_tokens: bool) -> dict[str, Any]:
        """Merge set params over `settings`. MLlib's defaults are added only if there is no recipe."""
        values = {name: self.getOrDefault(name) for name in _PARAM_TO_SETTING}
        values |= {"minCount": max(values["minCount"], 1), "seed": values["seed"] % 2**32}
        values["maxIter"] = values["maxIter"] or None
        defaults = {} if self.getRecipe() else {_PARAM_TO_SETTING[name]: value for name, value in values.items()}
        overrides = {_PARAM_TO_SETTING[name]: value for name, value in values.items() if self.isSet(name)}
        explicit = self.getSettings() | overrides
        # Only explicit settings should be reported as having no effect.
        ignored = find_ignored_settings(read_recipe(self.getRecipe(), defaults | explicit))
        defaults = {name: value for name, value in defaults.items() if name not in ignored}
        return _ROW_SETTINGS | (_TOKEN_SETTINGS if has_tokens else {}) | defaults | explicit

    @contextmanager
    def _prepare_run(self, texts: DataFrame) -> Iterator[tuple[DataFrame | Path, str]]:
        """Yield the corpus and a temporary run directory. A Connect server may share no directory with its client."""
        if is_connect_session(texts.sparkSession) and not self.getWorkDir():
            with open_temporary_directory() as directory:
                download_dataframe(texts, directory / "texts.parquet")
                yield directory / "texts.parquet", str(directory / "run")
        else:
            with self._create_run_directory(texts.sparkSession) as run_directory:
                yield texts, run_directory

    @contextmanager
    def _create_run_directory(self, spark: SparkSession) -> Iterator[str]:
        """Yield a temporary run directory. It is deleted on exit, because the model has its own copy of the vectors."""
        if not (parent := self.getWorkDir()):
            is_local = re.fullmatch(r"local(\[.*)?", str(spark.sparkContext.master))
            parent = get_process_directory() if is_local else spark.sparkContext.getCheckpointDir()
        if not parent:
            raise CorpusvecError("on a cluster, set workDir to a directory that every executor can access")
        run_directory = Location.parse(re.sub("^file:/+", "/", str(parent))) / f"corpusvec-{uuid.uuid4().hex}"
        try:
            yield str(run_directory)
        finally:
            run_directory.delete()
