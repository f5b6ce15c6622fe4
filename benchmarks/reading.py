"""Reading records from CSV, a JSON array and XML, compared with a streaming library reader for each.

    python -m benchmarks.reading POSTS.parquet [ROWS]

Each reader produces the same Arrow batches of ids and texts, on one core.
The minimum CPU time of five runs is reported.
"""

import csv
import json
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from xml.sax.saxutils import escape

import ijson
import pyarrow as pa
import pyarrow.dataset as ds
from lxml import etree

from corpusvec.readers.discovery import find_files
from corpusvec.readers.formats import open_reader
from corpusvec.readers.records import convert_rows_to_records, split_into_batches
from corpusvec.readers.settings import DocumentSettings
from corpusvec.readers.stream import FileRange


def write_files(texts: list[str], directory: Path) -> None:
    """Write `texts` to `directory` with the fields of NLPIR's Weibo corpus. The peers reject control characters."""
    other_fields = {"discuss": 0, "insertTime": "2020-01-01 08:00", "origin": "web", "person_id": 5, "transmit": 3}
    rows = [
        {"id": number, "article": re.sub("[\0-\x1f]", " ", text), **other_fields} for number, text in enumerate(texts)
    ]
    with open(directory / "posts.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    (directory / "posts.json").write_text(json.dumps(rows, ensure_ascii=False), "utf-8")
    fields = ("".join(f"<{name}>{escape(str(value))}</{name}>" for name, value in row.items()) for row in rows)
    (directory / "posts.xml").write_text(
        "<rows>" + "".join(f"<row>{row}</row>\n" for row in fields) + "</rows>", "utf-8"
    )


def read_with_csv(path: Path) -> Iterator[tuple[str, str]]:
    with open(path, encoding="utf-8", newline="") as file:
        yield from ((row["article"], row["id"]) for row in csv.DictReader(file))


def read_with_ijson(path: Path) -> Iterator[tuple[str, str]]:
    with open(path, "rb") as file:
        yield from ((row["article"], str(row["id"])) for row in ijson.items(file, "item", use_float=True))


def read_with_lxml(path: Path) -> Iterator[tuple[str, str]]:
    for _, row in etree.iterparse(path, tag="row"):
        yield "".join(row.find("article").itertext()), row.findtext("id")
        row.clear()


def read_with_corpusvec(path: Path) -> Iterator[pa.RecordBatch]:
    [file], _ = find_files([str(path)], DocumentSettings())
    return open_reader(file).read(FileRange())


def measure_cpu_seconds(read: Callable[[Path], Iterable[pa.RecordBatch]], path: Path, row_count: int) -> float:
    """Return the minimum CPU time of five calls of `read` on `path`, which must produce `row_count` rows."""
    times = []
    for _ in range(5):
        start = time.process_time()
        assert sum(map(len, read(path))) == row_count
        times.append(time.process_time() - start)
    return min(times)


def main(posts: str, row_count: int | str = 100_000) -> None:
    texts = ds.dataset(posts).head(int(row_count), columns=["text"])["text"].to_pylist()
    with tempfile.TemporaryDirectory() as directory:
        write_files(texts, Path(directory))
        for name, rows in (("csv", read_with_csv), ("json", read_with_ijson), ("xml", read_with_lxml)):
            path = Path(directory) / f"posts.{name}"
            peer_seconds = measure_cpu_seconds(
                lambda path, rows=rows: map(convert_rows_to_records, split_into_batches(rows(path))), path, len(texts)
            )
            our_seconds = measure_cpu_seconds(read_with_corpusvec, path, len(texts))
            peer_name = rows.__name__.removeprefix("read_with_")
            print(f"{name}: corpusvec {our_seconds:.2f} s, {peer_name} {peer_seconds:.2f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
