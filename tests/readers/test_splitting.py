import bz2
import gzip
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpusvec.errors import CorpusvecError
from corpusvec.readers import bzip2, records, stream
from corpusvec.readers.formats import columnar
from corpusvec.readers.preflight import open_corpus
from corpusvec.readers.sample import sample_documents
from corpusvec.readers.settings import DocumentSettings
from corpusvec.readers.splits import plan_tasks_by_markup
from tests.dumps import build_dump, build_page, read_documents, read_texts, write_file

COMPRESS = {
    "plain": bytes,
    "gzip": gzip.compress,
    "bz2": lambda content: bz2.compress(content, 1),
    "zstd": lambda content: pa.compress(content, "zstd", asbytes=True),
}


def generate_sentences(count, seed=0, max_words=12):
    rng = random.Random(seed)
    return [" ".join(f"猫{rng.getrandbits(30):x}" for _ in range(rng.randint(1, max_words))) for _ in range(count)]


def dump_conllu(lines):
    return "\r\n\r\n".join(f"# text\r\n1\t{line}\t_\t_\t_\t_\t0\troot\t_\t_\r\n" for line in lines).encode()


LAYOUTS = {
    "lines": lambda lines: "\r\n".join(lines).encode(),
    "utf-16": lambda lines: "\n".join(lines).encode("utf-16"),
    "jsonl": lambda lines: "".join(json.dumps({"text": line}) + "\n" for line in lines).encode(),
    "array": lambda lines: json.dumps([{"text": line} for line in lines], indent=1, ensure_ascii=False).encode(),
    "csv": lambda lines: "".join(["id,text\n", *(f'1,"{line}"\n' for line in lines)]).encode(),
    "mediawiki": lambda lines: build_dump(*map(build_page, range(len(lines)), lines)),
    "rows": lambda lines: "".join(["<a>", *(f"<b><text>{line}</text></b>" for line in lines), "</a>"]).encode(),
    "doc": lambda lines: "".join(f'<doc id="1" url="" title="T">\n{line}\n</doc>\n' for line in lines).encode(),
    "conllu": dump_conllu,
}


@pytest.fixture
def small_blocks(monkeypatch):
    for module in (stream, records, columnar):
        monkeypatch.setattr(module, "RECORD_BLOCK_BYTES", 300)
    monkeypatch.setattr(stream, "_CHUNK_BYTES", 37)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_splits_partition_records(tmp_path, layout):
    lines = generate_sentences(14)
    file = write_file(tmp_path / "corpus", LAYOUTS[layout](lines))
    for size in (3, 50, 333, 10**6):
        texts = read_texts(file, split_bytes=size, slots=3, markup="plain")
        assert sorted(text.split("\t")[1] if layout == "conllu" else text for text in texts) == sorted(lines)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("row_group_size", [1, 7, 100])
def test_parquet_splits(tmp_path, row_group_size):
    lines = generate_sentences(40)
    pq.write_table(pa.table({"text": lines}), tmp_path / "corpus", row_group_size=row_group_size)
    for size in (200, 1500):
        assert sorted(read_texts(tmp_path / "corpus", split_bytes=size, slots=3)) == sorted(lines)


@pytest.mark.parametrize("compression", COMPRESS)
@pytest.mark.parametrize("member_count", [1, 7])
def test_compressed_members(tmp_path, compression, member_count):
    lines = generate_sentences(6000)
    content = "\n".join(lines).encode()
    step = len(content) // member_count + 1
    stored = b"".join(COMPRESS[compression](content[offset : offset + step]) for offset in range(0, len(content), step))
    file = write_file(tmp_path / "corpus", stored)
    for size in (9_000, 70_000):
        assert sorted(read_texts(file, split_bytes=size, slots=2)) == sorted(lines)


@pytest.mark.slow
def test_bzip2_bit_offsets(monkeypatch):
    content = random.Random(1).randbytes(2_500_000).translate(b"abcd" * 64)
    stored = bz2.compress(b"") + bz2.compress(content, 1) + bz2.compress(b"") + bz2.compress(b"end")
    monkeypatch.setattr(bzip2, "_SCAN_WINDOW_BYTES", 1002)
    assert {bit % 8 for bit, _ in bzip2._find_markers(pa.BufferReader(stored), 0)} == set(range(8))
    blocks = list(bzip2.iter_blocks(pa.BufferReader(stored), 0))
    assert b"".join(block for _, block in blocks) == content + b"end"
    for number, (offset, _) in enumerate(blocks[:-1]):
        assert next(bzip2.iter_blocks(pa.BufferReader(stored), offset)) == blocks[number]
        assert next(bzip2.iter_blocks(pa.BufferReader(stored), offset + 1)) == blocks[number + 1]


def test_bzip2_skips_preceding_blocks(tmp_path, monkeypatch):
    file = write_file(tmp_path / "corpus", bz2.compress("\n".join(generate_sentences(30_000)).encode(), 1))
    decompress = bzip2._decompress
    calls = []
    monkeypatch.setattr(bzip2, "_decompress", lambda *args: calls.append(args[1]) or decompress(*args))
    read_documents(file, split_bytes=file.stat().st_size // 5)
    assert len(set(calls)) > 20
    assert max(map(calls.count, calls)) == 2


@pytest.mark.parametrize("compression", ["gzip", "bz2", "zstd"])
@pytest.mark.parametrize("size", [20_000, 10**7])
def test_truncated_compressed_file(tmp_path, compression, size):
    lines = generate_sentences(6000)
    stored = COMPRESS[compression]("\n".join(lines).encode())
    file = write_file(tmp_path / "corpus", stored[: len(stored) * 3 // 4])
    with pytest.raises(CorpusvecError, match="corpus is truncated"):
        read_documents(file, split_bytes=size)
    texts = read_texts(file, split_bytes=size, partial=True)
    assert len(texts) > 2000
    assert texts[:-1] == lines[: len(texts) - 1]


@pytest.mark.parametrize("damaged_part", ["data", "first mark of a stream", "second mark"])
def test_damaged_bzip2(tmp_path, damaged_part):
    first, second = (bz2.compress("\n".join(generate_sentences(3000, seed)).encode(), 1) for seed in (1, 2))
    stored = bytearray(first + second)
    second_block_offset = [offset for offset, _ in bzip2.iter_blocks(pa.BufferReader(first), 0)][1]
    stored[
        {"data": len(first) + 500, "first mark of a stream": len(first) + 6, "second mark": second_block_offset + 2}[
            damaged_part
        ]
    ] ^= 8
    for size in (15_000, 10**7):
        with pytest.raises(CorpusvecError, match="corpus is damaged"):
            read_documents(write_file(tmp_path / "corpus", bytes(stored)), split_bytes=size)


@pytest.mark.parametrize("layout", ["lines", "jsonl", "array", "csv", "mediawiki"])
def test_record_size_limit(tmp_path, layout):
    for megabytes in (1.1, 6):
        long_text = "word " * int(megabytes * 2**20 / 5) + "end"
        file = write_file(tmp_path / "corpus", LAYOUTS[layout](["short", long_text]))
        with pytest.raises(CorpusvecError, match=r"corpus has a record of more than 1 MB.*max_record_mb"):
            read_documents(file, max_record_mb=1, markup="plain")
    assert read_texts(file, markup="plain") == ["short", long_text]


@pytest.mark.parametrize(("layout", "compression"), [("lines", "plain"), ("csv", "plain"), ("jsonl", "gzip")])
def test_sample_fraction(tmp_path, layout, compression):
    file = write_file(tmp_path / "corpus", COMPRESS[compression](LAYOUTS[layout](generate_sentences(10_000))))
    sample = sample_documents([str(file)], DocumentSettings(), "en", size=100_000)
    assert sample.fraction < 0.4
    assert len(sample.documents) / sample.fraction == pytest.approx(10_000, rel=0.1)


@pytest.mark.parametrize(("layout", "compression"), [("lines", "plain"), ("csv", "plain"), ("jsonl", "gzip")])
def test_small_input_sampled_completely(tmp_path, layout, compression):
    file = write_file(tmp_path / "corpus", COMPRESS[compression](LAYOUTS[layout](generate_sentences(10_000))))
    full_sample = sample_documents([str(file)], DocumentSettings(), "en")
    assert (len(full_sample.documents), full_sample.fraction) == (10_000, 1)


def test_tasks_balanced_by_markup(tmp_path):
    write_file(tmp_path / "a.xml", LAYOUTS["mediawiki"](generate_sentences(2000)))
    write_file(tmp_path / "b.txt", LAYOUTS["lines"](generate_sentences(30_000)))
    tasks = plan_tasks_by_markup(open_corpus([str(tmp_path)], DocumentSettings()).readers, "en", 2, None)
    names = [[split.reader.stream.file.location.name for split in task] for task in tasks]
    assert names == [["a.xml"], ["a.xml"], ["b.txt"], ["b.txt"]]
