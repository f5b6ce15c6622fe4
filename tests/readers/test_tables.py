import json
import shutil
import struct
import uuid
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from pyarrow import fs

from corpusvec.errors import CorpusvecError
from corpusvec.pipeline.recipe import load_recipe
from corpusvec.pipeline.stages import documents
from sparkutils.storage.location import Location
from tests.dumps import read_texts, write_file

Z85_ALPHABET = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"


def make_rows(ids):
    return pa.table({"id": ids, "text": [f"post number {i}" for i in ids], "part": [f"a {i % 2}%" for i in ids]})


def read_with_library(root):
    return sorted(pa.table(DeltaTable(root).scan())["text"].to_pylist())


def commit(root, *actions):
    version = DeltaTable(root).version() + 1
    write_file(root / "_delta_log" / f"{version:020}.json", "\n".join(map(json.dumps, actions)))


def read_add_actions(root):
    lines = (root / "_delta_log" / f"{0:020}.json").read_text().splitlines()
    return [action["add"] for action in map(json.loads, lines) if "add" in action]


def commit_deletion_vector(root, add, rows):
    """Write a portable 64-bit Roaring bitmap of one array container, as the Delta protocol specifies."""
    bitmap = struct.pack(f"<IQIIIHHI{len(rows)}H", 1681511377, 1, 0, 12346, 1, 0, len(rows) - 1, 16, *rows)
    name = uuid.UUID(int=len(rows))
    content = b"\1" + struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    write_file(root / f"deletion_vector_{name}.bin", content)
    words = struct.unpack(">4I", name.bytes)
    encoded = "".join(Z85_ALPHABET[word // 85**power % 85] for word in words for power in range(4, -1, -1))
    vector = {"storageType": "u", "pathOrInlineDv": encoded, "offset": 1, "sizeInBytes": len(bitmap)}
    remove = {"path": add["path"], "dataChange": True}
    commit(root, {"remove": remove}, {"add": add | {"deletionVector": vector | {"cardinality": len(rows)}}})


@pytest.fixture
def table(tmp_path):
    root = tmp_path / "lake" / "my posts"
    write_deltalake(root, make_rows([90, 91]), partition_by=["part"])
    write_deltalake(root, make_rows(list(range(10))), mode="overwrite")
    DeltaTable(root).create_checkpoint()
    DeltaTable(root).delete("id < 3")
    DeltaTable(root).update(new_values={"text": "an edited post"}, predicate="id = 4")
    return root


@pytest.fixture
def table_with_deletion_vector(tmp_path):
    root = tmp_path / "my posts"
    configuration = {"delta.enableDeletionVectors": "true"}
    write_deltalake(root, make_rows(list(range(0, 60, 2))), partition_by=["part"], configuration=configuration)
    [add], [file] = read_add_actions(root), root.glob("*/*.parquet")
    pq.write_table(pq.ParquetFile(file).read(), file, row_group_size=7)
    commit_deletion_vector(root, add | {"size": file.stat().st_size}, [0, *range(7, 14), 20])
    return root


ROWS_AFTER_DELETION = [f"post number {2 * row}" for row in range(30) if row not in (0, *range(7, 14), 20)]


@pytest.mark.parametrize("pattern", ["my posts", "", "*/*", "**/*.parquet"])
def test_delta_snapshot(table, pattern):
    assert sorted(read_texts(table.parent / pattern)) == read_with_library(table)


def test_delta_partition_directory(table):
    [partition] = table.glob("part=*0%25")
    assert sorted(read_texts(partition)) == ["an edited post", "post number 6", "post number 8"]


@pytest.mark.parametrize("split_bytes", [200, 10**6])
def test_deletion_vector(table_with_deletion_vector, split_bytes):
    assert read_texts(table_with_deletion_vector, split_bytes=split_bytes, slots=3) == ROWS_AFTER_DELETION


def test_remote_delta_table(table, table_with_deletion_vector, monkeypatch):
    monkeypatch.setattr(Location, "_fs", fs.LocalFileSystem())
    assert sorted(read_texts(f"hdfs://cluster{table}")) == read_with_library(table)
    assert read_texts(f"hdfs://cluster{table_with_deletion_vector}") == ROWS_AFTER_DELETION


def test_column_mapping(tmp_path):
    rows = pa.table({"id": [1], "post": [{"body": "nested words"}], "text": ["plain words"]})
    write_deltalake(tmp_path, rows, configuration={"delta.columnMapping.mode": "name"})
    assert read_texts(tmp_path, text_column="text") == ["plain words"]
    assert read_texts(tmp_path, text_column="post.body") == ["nested words"]


def test_shallow_clone(tmp_path):
    write_deltalake(tmp_path / "source", make_rows([1]))
    [add] = read_add_actions(tmp_path / "source")
    DeltaTable.create(tmp_path / "clone", make_rows([1]).schema)
    commit(tmp_path / "clone", {"add": add | {"path": (tmp_path / "source" / add["path"]).as_uri()}})
    assert read_texts(tmp_path / "clone") == ["post number 1"]


def test_deletion_vector_changes_fingerprint(tmp_path):
    write_deltalake(tmp_path, make_rows([1, 2]), configuration={"delta.enableDeletionVectors": "true"})
    recipe = load_recipe(None, [f"inputs={json.dumps([str(tmp_path)])}"])
    settings = documents.plan_stage(recipe).settings
    assert documents.plan_stage(recipe).settings == settings
    commit_deletion_vector(tmp_path, read_add_actions(tmp_path)[0], [0])
    assert documents.plan_stage(recipe).settings != settings


def test_missing_data_file(table):
    shutil.rmtree(next(table.glob("part=*")))
    with pytest.raises(CorpusvecError, match="is missing, but is in the current snapshot"):
        read_texts(table)


@pytest.mark.parametrize(
    "action",
    [
        {"add": 7},
        {
            "protocol": {
                "minReaderVersion": 3,
                "minWriterVersion": 7,
                "readerFeatures": ["new"],
                "writerFeatures": ["new"],
            }
        },
    ],
)
def test_unreadable_log(table, action):
    commit(table, action)
    with pytest.raises(CorpusvecError, match="my posts is a Delta table"):
        read_texts(table)


@pytest.mark.parametrize("pattern", ["", "t", "t/data", "t/data/*.parquet", "t/data/a.parquet"])
@pytest.mark.parametrize(
    ("format_name", "metadata_files"),
    [("Iceberg", ["metadata/v1.metadata.json", "metadata/snap-1.avro"]), ("Hudi", [".hoodie/hoodie.properties"])],
)
def test_other_table_formats_are_rejected(tmp_path, format_name, metadata_files, pattern):
    for name in [*metadata_files, "data/a.parquet"]:
        write_file(tmp_path / "t" / name, "content")
    with pytest.raises(CorpusvecError, match=f"/t is an Apache {format_name} table"):
        read_texts(tmp_path / pattern)
