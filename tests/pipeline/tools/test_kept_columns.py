"""The columns that `embed` copies from its input."""

import csv
import json
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

from corpusvec import embed_corpus
from corpusvec.errors import CorpusvecError
from corpusvec.readers.formats import columnar
from corpusvec.vectors import Vectors
from sparkutils.executors.local import LocalExecutor
from tests.dumps import write_file

WORDS = ["cat", "dog", "eel"]
VECTORS = Vectors(WORDS, np.eye(3, dtype=np.float32))
ROWS = [{"number": number, "text": WORDS[number % 3]} for number in range(300)]


@pytest.fixture
def embed(monkeypatch, tmp_path):
    """Return a function that embeds `tmp_path/in` in this process, in several tasks."""
    monkeypatch.setattr(LocalExecutor, "map", lambda _, task, items: list(map(task, items)))
    monkeypatch.setattr(columnar, "_MAX_BATCH_ROWS", 16)
    (tmp_path / "in").mkdir()

    def embed(*names):
        options = {"keep_columns": names, "settings": {"split_bytes": 900}, "executor": "local"}
        embed_corpus(VECTORS, tmp_path / "in", tmp_path / "out", **options)
        return pq.read_table(tmp_path / "out")

    return embed


def write_csv(path):
    with path.open("w") as file:
        writer = csv.DictWriter(file, ["number", "text"])
        writer.writeheader()
        writer.writerows(ROWS)


@pytest.mark.parametrize(
    ("name", "write", "convert"),
    [
        ("a.parquet", lambda path: pq.write_table(pa.Table.from_pylist(ROWS), path, row_group_size=70), int),
        ("a.arrow", lambda path: feather.write_feather(pa.Table.from_pylist(ROWS), path, chunksize=70), int),
        ("a.jsonl", lambda path: path.write_text("".join(json.dumps(row) + "\n" for row in ROWS)), str),
        ("a.csv", write_csv, str),
    ],
)
def test_values_stay_with_their_rows(embed, tmp_path, name, write, convert):
    write(tmp_path / "in" / name)
    rows = embed("number", "text").to_pylist()
    assert {row["number"]: row["text"] for row in rows} == {convert(row["number"]): row["text"] for row in ROWS}
    expected = VECTORS.embed([row["text"] for row in rows])
    np.testing.assert_allclose([row["embedding"] for row in rows], expected, atol=1e-6)
    assert len(rows) == len(ROWS)


def test_partition_columns(embed, tmp_path):
    write_file(tmp_path / "in/day=2024-05-01/hour=7/shop=007/a.txt", "cat\n")
    write_file(tmp_path / "in/day=__HIVE_DEFAULT_PARTITION__/hour=23/shop=a%2Fb/a.txt", "dog\n")
    assert embed("day", "hour", "shop").sort_by("hour").select(["day", "hour", "shop"]).to_pylist() == [
        {"day": date(2024, 5, 1), "hour": 7, "shop": "007"},
        {"day": None, "hour": 23, "shop": "a/b"},
    ]


def test_kept_id_replaces_string_id(embed, tmp_path):
    pq.write_table(pa.table({"id": pa.array([5], pa.int32()), "text": ["cat"]}), tmp_path / "in/a.parquet")
    pq.write_table(pa.table({"id": [2**40], "text": ["dog"]}), tmp_path / "in/b.parquet")
    assert embed("id")["id"].to_pylist() == [5, 2**40]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("day", r"a\.parquet has no column or partition directory 'day' to keep: its columns are key, text"),
        ("key", "types int64 and string"),
        ("embedding", "cannot be kept"),
    ],
)
def test_unusable_column_is_rejected(embed, tmp_path, name, message):
    pq.write_table(pa.table({"key": [1], "text": ["cat"]}), tmp_path / "in/a.parquet")
    pq.write_table(pa.table({"key": ["x"], "text": ["dog"]}), tmp_path / "in/b.parquet")
    with pytest.raises(CorpusvecError, match=message):
        embed(name)
