"""Packs saved vectors into a tar file, which Spark distributes to executors and stores with a model.

Only APIs that Spark Connect supports are used, which rules out broadcast variables.
"""

import math
import tarfile
import threading
import uuid
from functools import lru_cache
from pathlib import Path
from typing import Self
from weakref import WeakSet

from pyspark import SparkFiles
from pyspark.sql import SparkSession, functions

from corpusvec.errors import CorpusvecError
from corpusvec.vectors import Vectors
from sparkutils.executors.connect_session import is_connect_session
from sparkutils.temporary import get_process_directory

_CHUNK_BYTES = 16 << 20


class VectorArchive:
    """A temporary copy of saved vectors on the driver, which can be distributed to executors."""

    def __init__(self) -> None:
        # Kept until the process exits: a DataFrame may outlive its model, and executors may join at any time.
        self._file = get_process_directory() / f"corpusvec-{uuid.uuid4().hex}.tar"
        self._directory = self._file.with_suffix("")
        self._sessions: WeakSet[SparkSession] = WeakSet()
        self._lock = threading.Lock()  # Cross-validation shares a model among threads.

    @classmethod
    def from_vectors(cls, vectors: Vectors) -> Self:
        """Create an archive of `vectors`, without their context vectors."""
        archive = cls()
        vectors.replace(contexts=None).save(archive._directory)
        return archive

    def open(self) -> Vectors:
        """Return the archived vectors, memory-mapped."""
        return Vectors.load(self._directory)

    def distribute(self, spark: SparkSession) -> str:
        """Send the archive to the executors of `spark`, and return the name to pass to `open_on_executor`."""
        with self._lock:
            if not self._file.exists():
                with tarfile.open(self._file, "w") as tar_file:
                    for file in self._directory.iterdir():
                        tar_file.add(file, file.name)
            if spark not in self._sessions:
                if is_connect_session(spark):
                    spark.addArtifacts(str(self._file), archive=True)
                else:
                    spark.sparkContext.addArchive(str(self._file))
                self._sessions.add(spark)
        return self._file.name

    def write(self, spark: SparkSession, path: str) -> None:
        """Write the archive with `spark` to `path`, as Parquet rows of `file`, `offset` and `content`.

        This works on every file system that Spark supports. The executors read the bytes from their copies, because the
        data may exceed what the driver can send in a task.
        """
        name = self.distribute(spark)
        chunks = [
            (file.name, offset)
            for file in sorted(self._directory.iterdir())
            for offset in range(0, file.stat().st_size, _CHUNK_BYTES)
        ]

        def read_chunk(chunk_index: int) -> tuple[str, int, bytearray]:
            file, offset = chunks[chunk_index]
            with Path(SparkFiles.get(name), file).open("rb") as stream:
                stream.seek(offset)
                return file, offset, bytearray(stream.read(_CHUNK_BYTES))

        task_count = math.ceil(self.size / (2 * _CHUNK_BYTES))
        chunk = functions.udf(read_chunk, "file string, offset long, content binary", useArrow=False)("id")
        spark.range(0, len(chunks), 1, task_count).select(chunk.alias("chunk")).select("chunk.*").write.parquet(path)

    @classmethod
    def read(cls, spark: SparkSession, path: str, size: int) -> Self:
        """Read an archive that `write` stored.

        Args:
            spark: The session to read with.
            path: The Parquet directory.
            size: The expected number of bytes: the `size` of the archive that was written.

        Returns:
            A local copy of the archive.

        Raises:
            CorpusvecError: The data does not have `size` bytes.
        """
        archive = cls()
        archive._directory.mkdir()
        received_bytes = 0
        for name, offset, content in spark.read.parquet(path).select("file", "offset", "content").toLocalIterator():
            if not 0 <= offset < size:
                break
            file = archive._directory / Path(name).name
            file.touch()
            with file.open("r+b") as stream:
                stream.seek(offset)
                received_bytes += stream.write(content)
        if received_bytes != size:
            raise CorpusvecError(f"{path} is damaged: it has {received_bytes:,} of the model's {size:,} bytes")
        return archive

    @property
    def size(self) -> int:
        """The total size of the archived files, in bytes."""
        return sum(file.stat().st_size for file in self._directory.iterdir())


@lru_cache(maxsize=4)
def open_on_executor(name: str) -> Vectors:
    """Open the distributed archive `name`. It is memory-mapped, so the workers of an executor share the matrix."""
    return Vectors.load(SparkFiles.get(name))
