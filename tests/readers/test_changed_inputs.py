import bz2
import gzip
import io
import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpusvec.readers import documents
from corpusvec.readers.discovery import find_files
from corpusvec.readers.preflight import open_corpus, open_files
from corpusvec.readers.record_stats import RecordCounts
from corpusvec.readers.settings import DocumentSettings
from corpusvec.readers.splits import Split
from corpusvec.readers.stream import InputChangedError
from tests.dumps import build_dump, build_page, write_file

LINES = "".join(f"post number {number}\n" for number in range(200)).encode()


def make_parquet():
    content = io.BytesIO()
    pq.write_table(pa.table({"text": LINES.decode().splitlines()}), content)
    return content.getvalue()


FILES = {
    "posts.txt": LINES,
    "posts.gz": gzip.compress(LINES),
    "posts.bz2": bz2.compress(LINES),
    "posts.csv": b"text\n" + LINES,
    "posts.jsonl": b'{"text": "one"}\n' * 50,
    "notes.md": LINES,
    "dump.xml": build_dump(build_page(1, "One."), build_page(2, "Two.")),
    "posts.parquet": make_parquet(),
}


def truncate(path):
    os.truncate(path, path.stat().st_size // 2)


def replace_with_same_size(path):
    mtime_ns = path.stat().st_mtime_ns + 10**6
    path.write_bytes(path.read_bytes().replace(b"o", b"a"))
    os.utime(path, ns=(mtime_ns, mtime_ns))


def read_lazily(path):
    [reader] = open_corpus([str(path)], DocumentSettings()).readers
    return documents.read_records([Split(reader)], "en", RecordCounts())


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("change", [truncate, replace_with_same_size, os.remove])
def test_change_before_reading(tmp_path, name, change):
    batches = read_lazily(write_file(tmp_path / name, FILES[name]))
    change(tmp_path / name)
    with pytest.raises(InputChangedError, match=f"{name} changed while"):
        list(batches)


def test_truncation_during_reading(tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "_MERGED_BYTES", 1)
    batches = read_lazily(write_file(tmp_path / "posts", (b"word " * 200 + b"\n") * 8000))
    next(batches)
    truncate(tmp_path / "posts")
    with pytest.raises(InputChangedError, match="posts changed while"):
        list(batches)


def test_change_is_never_skipped(tmp_path):
    settings = DocumentSettings(skip_unusable=True)
    for name in ("posts.txt", "posts.parquet"):
        write_file(tmp_path / name, FILES[name])
    files, skipped = find_files([str(tmp_path)], settings)
    truncate(tmp_path / "posts.parquet")
    with pytest.raises(InputChangedError, match=r"posts\.parquet changed while"):
        open_files(files, skipped, settings)
