import os

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpusvec import CorpusvecError, Vectors, embed_corpus, score_table
from corpusvec.pipeline.tools.table_job import open_table_job
from sparkutils.storage.parquet import write_part

VECTORS = Vectors(["cat", "dog"], np.eye(2, dtype=np.float32))
ROWS = pa.record_batch({"text": ["cat", "dog"], "sentence2": ["dog", "dog"]})


def open_job(out):
    return open_table_job("test", VECTORS, out, reads=[], executor="local", master=None, spark=None)


def write_rows(job):
    write_part(job.output_directory / "part-000000.parquet", ROWS.schema, [ROWS])


@pytest.mark.parametrize("function", [embed_corpus, score_table])
def test_second_job_is_rejected(tmp_path, function):
    pq.write_table(pa.table(ROWS), tmp_path / "input.parquet")
    with open_job(tmp_path / "out") as job:
        write_rows(job)
        with pytest.raises(CorpusvecError, match="another run is using"):
            function(VECTORS, tmp_path / "input.parquet", tmp_path / "out")
    assert pq.read_table(tmp_path / "out") == pa.table(ROWS)


def test_unfinished_table_has_no_rows(tmp_path):
    with open_job(tmp_path) as job:
        write_rows(job)
        assert pq.read_table(tmp_path).num_rows == 0
    assert sorted(os.listdir(tmp_path)) == ["_SUCCESS", "part-000000.parquet"]


def test_failed_job_can_be_repeated(tmp_path):
    def run_failing_job():
        with open_job(tmp_path) as job:
            write_rows(job)
            raise MemoryError

    with pytest.raises(MemoryError):
        run_failing_job()
    assert not list(tmp_path.rglob("*.parquet"))
    with open_job(tmp_path) as job:
        write_rows(job)
    assert pq.read_table(tmp_path) == pa.table(ROWS)
