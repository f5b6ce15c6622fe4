"""Every job on a real Spark Connect server, which all the tests of this module share."""

import os
import random
from datetime import UTC, date, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyspark
import pytest

import corpusvec
from corpusvec.errors import CorpusvecError
from corpusvec.pipeline.executors import create_executor
from corpusvec.pipeline.recipe import load_recipe
from corpusvec.pipeline.releases.refresh import refresh
from corpusvec.pipeline.run import run
from corpusvec.vectors import Vectors
from sparkutils.errors import JobError
from sparkutils.executors import connect, connect_session
from sparkutils.executors.local import LocalExecutor
from sparkutils.storage.location import Location
from tests.corpora import generate_topical_documents, read_stored_cells, read_stored_rows, write_documents
from tests.servers import find_free_port, run_connect_server

pytest.importorskip("grpc", reason="needs the connect extra")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not any(Path(pyspark.__file__).parent.glob("jars/spark-connect_*.jar")),
        reason="PySpark 3.5 includes no server: add Maven's spark-connect_2.12 to its jars",
    ),
]

DOCUMENTS = generate_topical_documents(150)
VECTORS = Vectors(["cat", "dog"], np.eye(2, dtype=np.float32))


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with run_connect_server(tmp_path_factory.mktemp("connect")) as url:
        yield url


@pytest.fixture(scope="module")
def session(url):
    with connect_session.open_connect_session(url) as session:
        yield session


@pytest.fixture
def executor(session, tmp_path):
    return connect.ConnectExecutor(log_path=tmp_path / "log", spark=session)


def test_slots(executor):
    assert executor.slots == 2


def test_each_item_has_its_own_task(executor):
    def get_partition(item):
        from pyspark import TaskContext

        return item, TaskContext.get().partitionId()

    assert executor.map(get_partition, "abcde") == list(zip("abcde", range(5), strict=True))


def test_shuffle_large_blocks_and_empty_buckets(executor):
    block = random.Random(0).randbytes(100_000)
    merged = executor.shuffle(lambda i: [(2, block[i:]), (0, i)], [0, 1], lambda _, blocks: set(blocks), 3)
    assert merged == [{0, 1}, set(), {block, block[1:]}]


def test_shuffle_without_items(executor):
    assert executor.shuffle(list, [], lambda bucket, blocks: (bucket, list(blocks)), 2) == [(0, []), (1, [])]


def test_tree_sum(executor, monkeypatch):
    monkeypatch.setattr(connect, "_MAX_DRIVER_SUMMANDS", 2)
    assert executor.shuffle_sum(lambda i: [(i, 10**i)], [0, 3], lambda _, blocks: sum(blocks), 4) == 1001


def test_unshared_path_is_named(session, tmp_path):
    paths = [Location.parse(tmp_path / "elsewhere")]
    with pytest.raises(JobError, match=r"^/\S+/elsewhere is not shared.*mount$"):
        connect.ConnectExecutor(log_path=tmp_path / "log", spark=session, shared_paths=paths).map(abs, [1])


def test_unreachable_server_hides_token(monkeypatch):
    monkeypatch.setattr(connect_session, "_CONNECT_TIMEOUT_SECONDS", 0.2)
    address = f"sc://127.0.0.1:{find_free_port()}"
    with (
        pytest.raises(JobError, match=f"answered at {address} within"),
        connect_session.open_connect_session(f"{address}/;token=secret"),
    ):
        pass


def test_open_session_leaves_small_local_jobs_local(session, monkeypatch, tmp_path):
    monkeypatch.setenv("SPARK_HOME", "/opt/spark")
    out = Location.parse(tmp_path)
    assert isinstance(create_executor("auto", [], out, log_path=tmp_path / "log"), LocalExecutor)
    with create_executor("spark", [], out, log_path=tmp_path / "log") as executor:
        assert executor.spark is session
    assert not session.is_stopped


def test_spark_remote(url, monkeypatch, tmp_path):
    monkeypatch.setenv("SPARK_REMOTE", url)
    monkeypatch.setattr(connect_session, "_find_open_session", lambda: None)
    with create_executor("spark", [], None, log_path=tmp_path / "log") as executor:
        assert executor.spark.conf.get("spark.master") == "local[2]"
    assert executor.spark.is_stopped
    assert os.environ["SPARK_REMOTE"] == url


def test_master_url_opens_its_own_session(url, session, tmp_path):
    with create_executor("auto", [], None, log_path=tmp_path / "log", master=url) as executor:
        assert executor.spark.conf.get("spark.master") == "local[2]"
    assert (executor.spark.is_stopped, session.is_stopped) == (True, False)


def test_counts_match_local(session, tmp_path):
    files = [write_documents(tmp_path / f"{start}.jsonl", DOCUMENTS[start : start + 100]) for start in (0, 50)]
    recipe = load_recipe(None, {"inputs": list(map(str, files))})
    local = run(recipe, tmp_path / "local", until="sppmi", executor="local")
    remote = run(recipe, tmp_path / "remote", until="sppmi", spark=session)
    assert remote["documents"].counters["kept"] == len(DOCUMENTS)
    assert read_stored_rows(remote["vocabulary"]) == read_stored_rows(local["vocabulary"])
    for stage in "cooccurrence", "sppmi":
        assert read_stored_cells(remote[stage]) == read_stored_cells(local[stage])


def test_fit_needs_no_shared_directory(session, monkeypatch):
    from corpusvec.ml import CorpusVec

    monkeypatch.setenv("SPARK_CONNECT_MODE_ENABLED", "1")  # As `SparkSession.builder.getOrCreate` does.
    rows = session.createDataFrame([(text.split(),) for text in DOCUMENTS], "words array<string>")
    model = CorpusVec(inputCol="words", outputCol="features", vectorSize=8, minCount=1).fit(rows)
    assert set(model.vectors.words) == {word for text in DOCUMENTS for word in text.split()}


@pytest.fixture(scope="module")
def pets(session):
    session.sql(
        "create table pets using orc partitioned by (day) as select *, timestamp '2020-01-01 12:00:00Z' as seen from "
        "values (1, 'cat', 'cat', date '2024-05-01'), (2, 'dog', 'cat', date '2024-05-02') as t(key, text, other, day)"
    )
    return "table:pets"


def test_embed_table(session, pets, tmp_path):
    summary = corpusvec.embed_corpus(VECTORS, pets, tmp_path, keep_columns=["key", "day", "seen"], spark=session)
    assert summary.skipped_files == {}
    cat, dog = map(pytest.approx, VECTORS.embed(["cat", "dog"]).tolist())
    seen = datetime(2020, 1, 1, 12, tzinfo=UTC)
    assert pq.read_table(tmp_path).sort_by("key").drop_columns(["id", "empty"]).to_pylist() == [
        {"embedding": cat, "source": pets, "key": 1, "day": date(2024, 5, 1), "seen": seen},
        {"embedding": dog, "source": pets, "key": 2, "day": date(2024, 5, 2), "seen": seen},
    ]


def test_score_table(session, pets, tmp_path):
    corpusvec.score_table(VECTORS, pets, tmp_path, spark=session)
    scored = pq.read_table(tmp_path).sort_by("key")
    assert scored["similarity"].to_pylist() == pytest.approx([1, 0], abs=1e-3)
    assert scored["seen"].type == pa.timestamp("us", "UTC")


def test_missing_table(session, tmp_path):
    with pytest.raises(CorpusvecError, match=r"^table:absent cannot be read: \[TABLE_OR_VIEW_NOT_FOUND\].*$"):
        corpusvec.run("table:absent", tmp_path, spark=session)


def test_refresh_follows_table(session, tmp_path):
    def refresh_table(row_count):
        session.createDataFrame(zip(DOCUMENTS[:row_count]), "text string").createOrReplaceTempView("posts")
        recipe = load_recipe(None, {"inputs": ["table:posts"], "train.dim": 8})
        result = refresh(recipe, tmp_path, executor="local", spark=session)
        return result.unchanged, result.release.counters["documents"], (tmp_path / "input").stat().st_mtime_ns

    *first, copied_at = refresh_table(140)
    assert first == [False, 140]
    assert refresh_table(140) == (True, 140, copied_at)
    assert refresh_table(150)[:2] == (False, 150)
