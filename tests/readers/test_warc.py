import bz2
import gzip
import random

import brotli
import pytest
from backports import zstd

from corpusvec.errors import CorpusvecError
from corpusvec.readers.preflight import open_corpus
from corpusvec.readers.settings import DocumentSettings
from tests.dumps import read_documents, read_texts, write_file


def make_record(block, record_type="conversion", content_type="text/plain", number=0):
    headers = f"WARC-Type: {record_type}\r\nWARC-Record-ID: <urn:uuid:{number}>\r\nContent-Type: {content_type}"
    return f"WARC/1.0\r\n{headers}\r\nContent-Length: {len(block)}\r\n\r\n".encode() + block + b"\r\n\r\n"


def make_response(body, content_type="text/html", header="Server: test", status=200):
    head = f"HTTP/1.1 {status} Status\r\nContent-Type: {content_type}\r\n{header}\r\n\r\n"
    return make_record(head.encode() + body, "response", "application/http; msgtype=response")


def compress_each(records):
    return b"".join(map(gzip.compress, records))


WET = [make_record(b"software: test", "warcinfo"), make_record(b"Bees visit\nclover.", number=9)]
SPANISH = "El niño pidió más azúcar en la estación, según dijo él."


@pytest.mark.parametrize("compress", [bytes, gzip.compress, bz2.compress, zstd.compress])
def test_wet(tmp_path, compress):
    [document], counts = read_documents(write_file(tmp_path / "a.wet.x", compress(b"".join(WET))))
    assert (document["id"], document["text"]) == ("urn:uuid:9", "Bees visit\nclover.")
    assert counts.dropped == {"crawl_metadata": 1}


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        (make_response(b"<nav>Menu</nav><p>one<p>two"), "one\ntwo"),
        (make_response(b"a<b", "text/plain"), "a<b"),
        (make_response("<p>图书馆".encode("gbk"), 'text/html; charset="GB2312"'), "图书馆"),
        (make_response("<meta charset=koi8-r>книга".encode("koi8-r")), "книга"),
        (make_response("図書館".encode("iso2022-jp"), "text/html; charset=iso-2022-jp"), "図書館"),
        (make_response("niño".encode(), "text/html; charset=iso-8859-1"), "niño"),
        (make_response(SPANISH.encode("cp1252"), "text/html; charset=utf-8"), SPANISH),
        (make_response("图书馆".encode()[:-1]), "图书"),
        (make_response(gzip.compress(b"one"), header="Content-Encoding: gzip"), "one"),
        (make_response(brotli.compress(b"one"), header="content-encoding: br"), "one"),
        (make_response(b"2\r\non\r\n1\r\ne\r\n0\r\n\r\n", header="Transfer-Encoding: chunked"), "one"),
        (make_response(b"<html>one", header="Content-Encoding: gzip"), "one"),
        (make_response(b"<html>one", header="Transfer-Encoding: chunked"), "one"),
    ],
    ids=range(13),
)
def test_http_response(tmp_path, response, expected):
    assert read_texts(write_file(tmp_path / "a.warc", response)) == [expected]


def test_drop_reasons(tmp_path):
    records = [
        make_response(bytes(5000), "image/png"),
        make_response(b"Not found", status=404),
        make_response(b"\x1f\x8b damaged", header="Content-Encoding: gzip"),
        make_record(b"GET / HTTP/1.1\r\n\r\n", "request", "application/http; msgtype=request"),
        make_response(b"one"),
    ]
    _, counts = read_documents(write_file(tmp_path / "a.warc", b"".join(records)))
    assert counts.dropped == {"not_text": 1, "http_error": 1, "undecodable_body": 1, "crawl_metadata": 1}


@pytest.mark.parametrize("join", [b"".join, compress_each])
@pytest.mark.parametrize("split_bytes", [3001, 50_000, 10**7])
def test_splits_partition_records(tmp_path, join, split_bytes):
    rng = random.Random(0)
    pages = [f"page {rng.randbytes(rng.randrange(1, 2000)).hex()}" for _ in range(100)]
    records = [make_record(page.encode(), number=number) for number, page in enumerate(pages)]
    nested_archive = join(make_record(rng.randbytes(1000)) for _ in range(100))
    records.insert(50, make_response(nested_archive, "application/warc"))
    assert read_texts(write_file(tmp_path / "a.warc", join(records)), split_bytes=split_bytes, slots=4) == pages


def test_gzip_members_are_splittable(tmp_path):
    [reader] = open_corpus([str(write_file(tmp_path / "a.wet.gz", compress_each(WET)))], DocumentSettings()).readers
    assert reader.is_splittable


@pytest.mark.parametrize("join", [b"".join, compress_each])
@pytest.mark.parametrize("missing_bytes", [12, 60])
def test_truncated_file(tmp_path, join, missing_bytes):
    last = make_record(b"Wasps build paper nests.")
    file = write_file(tmp_path / "a.wet", join([*WET, make_record(b"", "metadata"), last])[:-missing_bytes])
    with pytest.raises(CorpusvecError, match=r"a\.wet is truncated"):
        read_documents(file)


def test_partial_read(tmp_path):
    documents, counts = read_documents(write_file(tmp_path / "a.wet", b"".join(WET * 2)[:-12]), partial=True)
    assert (len(documents), counts.dropped["cut_off"]) == (1, 1)


def test_wrong_content_length(tmp_path):
    with pytest.raises(CorpusvecError, match=r"a\.wet is not a valid WARC file"):
        read_documents(write_file(tmp_path / "a.wet", b"".join(WET).replace(b"test", b"a longer test")))
