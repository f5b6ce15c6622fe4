"""Arrow IPC files and streams, and the directories of Hugging Face's `datasets`."""

import pyarrow as pa
import pytest

from corpusvec.errors import CorpusvecError
from corpusvec.readers.formats import columnar
from tests.dumps import read_documents, read_texts, write_file

TEXTS = [f"post número {index}" for index in range(500)]


def write_arrow(path, table, new_writer=pa.ipc.new_stream, batch_size=70, compression=None):
    sink = pa.BufferOutputStream()
    with new_writer(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
        writer.write_table(table, batch_size)
    return write_file(path, sink.getvalue().to_pybytes())


@pytest.mark.parametrize("new_writer", [pa.ipc.new_file, pa.ipc.new_stream])
@pytest.mark.parametrize(("batch_size", "compression"), [(70, None), (500, "zstd")])
def test_splits_read_each_row_once(monkeypatch, tmp_path, new_writer, batch_size, compression):
    monkeypatch.setattr(columnar, "_MAX_BATCH_ROWS", 32)
    file = write_arrow(tmp_path / "a", pa.table({"id": range(500), "text": TEXTS}), new_writer, batch_size, compression)
    documents, _ = read_documents(file, slots=3, split_bytes=700)
    assert sorted((int(row["id"]), row["text"]) for row in documents) == list(enumerate(TEXTS))


@pytest.mark.parametrize("text_type", [pa.large_string(), pa.string_view(), pa.dictionary(pa.int32(), pa.string())])
def test_string_types(tmp_path, text_type):
    file = write_arrow(tmp_path / "a.arrow", pa.table({"content": pa.array(TEXTS, text_type)}))
    assert read_texts(file) == TEXTS


def test_nested_text_column(tmp_path):
    file = write_arrow(tmp_path / "a.arrow", pa.table({"translation": [{"en": text, "es": "no"} for text in TEXTS]}))
    assert read_texts(file, text_column="translation.en") == TEXTS


@pytest.mark.parametrize("new_writer", [pa.ipc.new_file, pa.ipc.new_stream])
def test_truncated_file_is_rejected(tmp_path, new_writer):
    file = write_arrow(tmp_path / "a.arrow", pa.table({"text": TEXTS}), new_writer)
    file.write_bytes(file.read_bytes()[:-1000])
    with pytest.raises(CorpusvecError, match=r"a\.arrow is damaged or truncated"):
        read_texts(file)


def test_saved_dataset(tmp_path):
    write_file(tmp_path / "dataset_dict.json", '{"splits": ["train", "test"]}')
    for split, texts in ("test", TEXTS[:100]), ("train", TEXTS[100:]):
        write_arrow(tmp_path / split / "data-00000-of-00001.arrow", pa.table({"text": texts}))
        write_arrow(tmp_path / split / "cache-c1e0ec71cbf77cd8.arrow", pa.table({"text": ["mapped"]}))
        write_file(tmp_path / split / "dataset_info.json", '{"description": ""}')
        write_file(tmp_path / split / "state.json", '{"_data_files": [{"filename": "data-00000-of-00001.arrow"}]}')
    assert read_texts(tmp_path) == TEXTS


def test_cached_dataset(tmp_path):
    write_arrow(tmp_path / "0123456789abcdef" / "json-train.arrow", pa.table({"text": TEXTS}))
    write_file(tmp_path / "0123456789abcdef" / "dataset_info.json", "{}")
    write_file(tmp_path / "0123456789abcdef_builder.lock", "123")
    write_arrow(tmp_path / "fedcba9876543210.incomplete" / "json-train.arrow", pa.table({"text": ["partial"]}))
    assert read_texts(tmp_path) == TEXTS


def test_state_file_without_dataset_is_read(tmp_path):
    write_file(tmp_path / "state.json", '{"text": "the state of the union"}')
    assert read_texts(tmp_path) == ["the state of the union"]
