"""The params shared by the estimator and its model. They use MLlib's names where those exist."""

from typing import Any, Self

from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import HasInputCol, HasMaxIter, HasOutputCol, HasSeed, HasStepSize
from pyspark.sql import DataFrame
from pyspark.sql.types import ArrayType, IntegralType, StringType

from corpusvec.errors import CorpusvecError


def _make_param(name: str, doc: str, converter: Any = TypeConverters.toInt) -> Param[Any]:
    return Param(Params._dummy(), name, doc, converter)


def _make_getter(name: str) -> Any:
    return lambda self: self.getOrDefault(name)


def make_setter(name: str) -> Any:
    """Return a method that sets the param `name`."""
    return lambda self, value: self._set(**{name: value})


class CorpusVecParams(HasInputCol, HasOutputCol, HasMaxIter, HasSeed, HasStepSize):
    """The params of `CorpusVec` and `CorpusVecModel`, with their getters and defaults."""

    vectorSize = _make_param("vectorSize", "the dimension of the vectors")
    minCount = _make_param("minCount", "the minimum number of occurrences for a word to be in the vocabulary")
    windowSize = _make_param("windowSize", "the number of context words on each side")
    numPartitions = _make_param("numPartitions", "has no effect: every core is used, and counts are exact")
    maxSentenceLength = _make_param("maxSentenceLength", "has no effect: sentences of any length are never split")
    lang = _make_param("lang", "the language of the texts, such as en, zh or es", TypeConverters.toString)
    recipe = _make_param("recipe", "a TOML file, or the name of a built-in recipe", TypeConverters.toString)
    settings = _make_param("settings", "any other settings, by dotted name", dict)
    workDir = _make_param(
        "workDir", "a directory for temporary files that all executors can access", TypeConverters.toString
    )

    getVectorSize, getMinCount, getWindowSize = map(_make_getter, ["vectorSize", "minCount", "windowSize"])
    getNumPartitions, getMaxSentenceLength = map(_make_getter, ["numPartitions", "maxSentenceLength"])
    getLang, getRecipe, getSettings, getWorkDir = map(_make_getter, ["lang", "recipe", "settings", "workDir"])

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(vectorSize=100, minCount=5, windowSize=5, numPartitions=1, maxSentenceLength=1000, seed=1)
        self._setDefault(maxIter=None, stepSize=None, lang=None, recipe=None, settings={}, workDir=None)

    def setInputCol(self, value: str) -> Self:
        """Set the name of the input column to `value`, and return this object."""
        return self._set(inputCol=value)

    def setOutputCol(self, value: str) -> Self:
        """Set the name of the output column to `value`, and return this object."""
        return self._set(outputCol=value)

    def _has_token_arrays(self, dataset: DataFrame) -> bool:
        """Validate the input column, and return whether it contains token arrays instead of strings."""
        if not self.isDefined("inputCol"):
            raise CorpusvecError("set inputCol to the column that contains the texts")
        data_type = dataset.select(self.getInputCol()).schema[0].dataType
        has_tokens = isinstance(data_type, ArrayType) and isinstance(data_type.elementType, StringType | IntegralType)
        if not (has_tokens or isinstance(data_type, StringType)):
            raise CorpusvecError(
                f"the column {self.getInputCol()} has type {data_type.simpleString()}, "
                "expected string, or an array of strings or integers"
            )
        return has_tokens
