"""Embeds a column of a DataFrame, on a classic session or over Spark Connect."""

import posixpath
from os import PathLike
from typing import Any, Self

from pyspark.ml import Model
from pyspark.ml.linalg import Vector
from pyspark.ml.util import DefaultParamsReader, DefaultParamsWriter, MLReadable, MLReader, MLWritable, MLWriter
from pyspark.sql import DataFrame, SparkSession, functions

from corpusvec.errors import CorpusvecError
from corpusvec.ml.archive import VectorArchive, open_on_executor
from corpusvec.ml.columns import add_vector_column
from corpusvec.ml.params import CorpusVecParams
from corpusvec.vectors import Vectors
from sparkutils.executors.connect_session import is_connect_session

_FORMAT_VERSION = 1
_WORDS_PER_TASK = 100_000


class CorpusVecModel(Model, CorpusVecParams, MLReadable["CorpusVecModel"], MLWritable):
    """A Spark ML model that adds a column with the embedding (`Vectors.embed`) of each text or token array.

    Create it with `CorpusVec.fit`, `from_vectors` or `load`. It works on classic sessions and on Spark Connect.

    Attributes:
        vectors: The `Vectors`, for local queries.

    Example:
        ```python
        model = CorpusVecModel.from_vectors("runs/wiki", inputCol="text", outputCol="features")
        embedded = model.transform(documents)
        ```
    """

    def __init__(self, archive: VectorArchive) -> None:
        """Wrap `archive`. For internal use by `from_vectors`, `load` and `CorpusVec.fit`."""
        super().__init__()
        self._archive = archive
        self.vectors = archive.open()
        self._set(vectorSize=self.vectors.dim)

    @classmethod
    def from_vectors(cls, vectors: Vectors | str | PathLike[str], **params: Any) -> Self:
        """Create a model from existing vectors. The model stores a copy of them.

        Args:
            vectors: A `Vectors` object, or any path that `corpusvec.load` accepts.
            **params: `inputCol` and `outputCol`.

        Returns:
            The model.

        Raises:
            CorpusvecError: The vectors cannot be loaded.

        Example:
            ```python
            model = CorpusVecModel.from_vectors("glove.txt", inputCol="text", outputCol="features")
            ```
        """
        if not isinstance(vectors, Vectors):
            vectors = Vectors.load(vectors)
        return cls(VectorArchive.from_vectors(vectors))._set(**params)

    def _transform(self, dataset: DataFrame) -> DataFrame:
        self._has_token_arrays(dataset)
        output_column = self.getOutputCol()
        if output_column in dataset.columns:
            raise CorpusvecError(f"the column {output_column} already exists: choose another outputCol")
        archive_name = self._archive.distribute(dataset.sparkSession)
        return add_vector_column(
            dataset,
            self.getInputCol(),
            output_column,
            lambda texts: open_on_executor(archive_name).embed(texts),
            self.vectors.dim,
        )

    def getVectors(self) -> DataFrame:
        """Return the vocabulary as a DataFrame with the columns `word` and `vector`, in the order of `vectors.words`.

        Example:
            ```python
            model.getVectors().show(5)
            ```
        """
        spark = SparkSession.active()
        word_count = len(self.vectors)
        archive_name = self._archive.distribute(spark)
        rows = spark.range(0, word_count, 1, 1 + word_count // _WORDS_PER_TASK)
        word = functions.udf(lambda row: open_on_executor(archive_name).words[row], useArrow=False)("id")
        table = add_vector_column(
            rows, "id", "vector", lambda ids: open_on_executor(archive_name).matrix[ids.to_numpy()], self.vectors.dim
        )
        return table.select(word.alias("word"), "vector")

    def findSynonymsArray(self, word: str | Vector, num: int) -> list[tuple[str, float]]:
        """Find the nearest neighbors of a word or a vector.

        Args:
            word: A word or a Spark ML vector.
            num: The number of neighbors.

        Returns:
            Words and their cosine similarities, nearest first.

        Raises:
            CorpusvecError: No vector can be found or estimated for `word`, or `num` is less than 1.

        Example:
            ```python
            model.findSynonymsArray("cat", 5)
            ```
        """
        return self.vectors.similar(word.toArray() if isinstance(word, Vector) else word, num)

    def findSynonyms(self, word: str | Vector, num: int) -> DataFrame:
        """Find the nearest neighbors of a word or a vector, as a DataFrame.

        Args:
            word: A word or a Spark ML vector.
            num: The number of neighbors.

        Returns:
            The columns `word` and `similarity`, nearest first.

        Raises:
            CorpusvecError: No vector can be found or estimated for `word`, or `num` is less than 1.

        Example:
            ```python
            model.findSynonyms("cat", 5).show()
            ```
        """
        return SparkSession.active().createDataFrame(
            self.findSynonymsArray(word, num), "word string, similarity double"
        )

    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader["CorpusVecModel"]:
        return _Reader()


def _get_metadata_context(spark: SparkSession) -> Any:
    """Return the object for metadata I/O. Before Spark 4, this must be the `SparkContext`."""
    return spark if is_connect_session(spark) else spark.sparkContext


class _Writer(MLWriter):
    def __init__(self, model: CorpusVecModel) -> None:
        super().__init__()
        self._model = model

    def _handleOverwrite(self, path: str) -> None:
        if not is_connect_session(self.sparkSession):
            super()._handleOverwrite(path)
            return
        from pyspark.ml.connect.readwrite import RemoteMLWriter

        RemoteMLWriter.handleOverwrite(path, shouldOverwrite=True)

    def saveImpl(self, path: str) -> None:
        archive = self._model._archive
        extra = {"format": _FORMAT_VERSION, "bytes": archive.size}
        DefaultParamsWriter.saveMetadata(self._model, path, _get_metadata_context(self.sparkSession), extra)
        archive.write(self.sparkSession, posixpath.join(path, "data"))


class _Reader(MLReader[CorpusVecModel]):
    def load(self, path: str) -> CorpusVecModel:
        metadata = DefaultParamsReader.loadMetadata(path, _get_metadata_context(self.sparkSession))
        if metadata.get("format") != _FORMAT_VERSION:
            raise CorpusvecError(f"{path} contains a {metadata['class']} that this version of corpusvec cannot read")
        model = CorpusVecModel(VectorArchive.read(self.sparkSession, posixpath.join(path, "data"), metadata["bytes"]))
        model._resetUid(metadata["uid"])
        DefaultParamsReader.getAndSetParams(model, metadata)
        return model
