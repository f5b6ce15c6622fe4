import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from corpusvec.cli.main import main
from corpusvec.errors import CorpusvecError
from corpusvec.evaluation.defaults import resolve_benchmark_files
from corpusvec.fetch import download
from corpusvec.fetch.catalog import Resource, load_catalog, resolve_resource_names

BODY = bytes(range(256)) * 1200
SHA1 = hashlib.sha1(BODY).hexdigest()
SHA256 = hashlib.sha256(BODY).hexdigest()
EXPORTS = "/other/mediawiki_content_current/eswiki/"

pytestmark = pytest.mark.slow


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append((self.path, self.headers["Range"], self.headers["User-Agent"]))
        fault = server.faults.pop(0) if server.faults else None
        if self.path not in server.files:
            return self.send_error(404)
        body = server.files[self.path]
        start = int(self.headers["Range"][6:-1]) if self.headers["Range"] and fault != "no ranges" else 0
        status = 429 if fault == "busy" else 416 if start >= len(body) else 206 if start else 200
        body = body[start:] if status < 400 else b""
        self.send_response(status)
        self.send_header("Retry-After", "7")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return self.wfile.write(body[: {"truncated": 150_000, "empty": 0}.get(fault)])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("CORPUSVEC_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files = {}
        server.faults = []
        server.requests = []
        server.sleep_seconds = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr("time.sleep", server.sleep_seconds.append)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def download_file(server, directory, digest=SHA256, name="file"):
    server.files["/file"] = BODY
    download.download_all([download.Download(f"{server.url}/file", name, "sha256", digest)], directory)
    return (directory / name).read_bytes()


def test_retry_after_and_resume(server, tmp_path):
    server.faults = ["busy", "truncated"]
    assert download_file(server, tmp_path) == BODY
    assert server.sleep_seconds[0] == 7
    assert [byte_range for _, byte_range, _ in server.requests] == [None, None, "bytes=131072-"]
    assert server.requests[0][2].startswith("corpusvec/")


def test_existing_file_is_skipped(server, tmp_path):
    assert download_file(server, tmp_path) == BODY
    assert download_file(server, tmp_path) == BODY
    assert len(server.requests) == 1


def test_resume_after_failure(server, tmp_path):
    server.faults = ["truncated", *["empty"] * 5]
    with pytest.raises(CorpusvecError, match="run again to resume"):
        download_file(server, tmp_path)
    assert not (tmp_path / "file").exists()
    assert download_file(server, tmp_path) == BODY
    assert server.requests[-1][1] == "bytes=131072-"


@pytest.mark.parametrize(
    ("partial_content", "faults"), [(BODY[:9], ["no ranges"]), (b"wrong", []), (BODY, []), (BODY * 2, [])], ids=range(4)
)
def test_stale_partial_file(server, tmp_path, partial_content, faults):
    (tmp_path / ".file.part").write_bytes(partial_content)
    server.faults = faults
    assert download_file(server, tmp_path) == BODY


def test_checksum_mismatch_deletes_file(server, tmp_path):
    with pytest.raises(CorpusvecError, match=f"has sha256 {SHA256}, expected 00"):
        download_file(server, tmp_path / "in", digest="00")
    assert [path.name for path in tmp_path.rglob("*")] == ["in"]


def test_unsafe_name_is_rejected(server, tmp_path):
    (tmp_path / "in").mkdir()
    with pytest.raises(CorpusvecError, match="not a plain file name"):
        download_file(server, tmp_path / "in", name="../out")
    assert [path.name for path in tmp_path.rglob("*")] == ["in"]


def test_fetched_name_resolves(server, monkeypatch, capsys):
    files = [{"name": "toy.tsv", "source": "owner/词.tsv", "sha256": SHA256}]
    monkeypatch.setitem(load_catalog(), "toy", Resource("toy", "words", "es", "A Credit", files, "CC BY"))
    with pytest.raises(CorpusvecError, match="run `corpusvec fetch toy`"):
        resolve_resource_names(["toy"])
    assert resolve_benchmark_files([], "es") == []
    assert main(["fetch", "toy", "--mirror", server.url]) == 1
    assert "answered 404" in capsys.readouterr().err

    server.files["/owner/%E8%AF%8D.tsv"] = BODY
    assert main(["fetch", "toy", "--mirror", server.url]) == 0
    captured = capsys.readouterr()
    assert "A Credit. Licence: CC BY" in captured.err
    assert resolve_resource_names(["toy"]) == resolve_benchmark_files([], "es") == captured.out.split()
    assert Path(captured.out.strip()).read_bytes() == BODY


def test_latest_complete_dump(server, tmp_path, capsys):
    def publish_dump(date, state):
        names = [
            f"eswiki-{date}-pages-articles-multistream{part}.bz2"
            for part in ("1.xml-p1p9", "2.xml-p10p99", "-index1.txt-p1p9")
        ]
        server.files |= {f"/eswiki/{date}/{name}": BODY for name in names}
        dump_job = {"status": state, "files": {name: {"sha1": SHA1} for name in names}}
        server.files[f"/eswiki/{date}/dumpstatus.json"] = json.dumps(
            {"jobs": {"articlesmultistreamdump": dump_job}}
        ).encode()

    def fetch_dump():
        exit_code = main(["fetch", "wikipedia", "--lang", "es", "--mirror", server.url, "-o", str(tmp_path / "dumps")])
        captured = capsys.readouterr()
        return captured.err if exit_code else sorted(path.name for path in Path(captured.out.strip()).iterdir())

    assert "has no dump of eswiki" in fetch_dump()
    server.files["/eswiki/"] = (
        b'<a href="../">..</a><a href="20260501/">x</a><a href="20260520/">x</a><a href="latest/">'
    )
    server.files[EXPORTS] = b'<a href="2026-06-01/">2026-06-01/</a>'
    publish_dump("20260501", "done")
    publish_dump("20260520", "in-progress")
    assert fetch_dump() == [
        f"eswiki-20260501-pages-articles-multistream{part}.bz2" for part in ("1.xml-p1p9", "2.xml-p10p99")
    ]

    export = f"{EXPORTS}2026-06-01/xml/bzip2/"
    names = ["eswiki-2026-06-01-p1p9.xml.bz2", "eswiki-2026-06-01-p10p99.xml.bz2"]
    server.files[f"{export}SHA256SUMS"] = "".join(f"{SHA256}  {name}\n" for name in names).encode()
    server.files[export + names[0]] = BODY
    assert "answered 404" in fetch_dump()
    assert [path.name for path in (tmp_path / "dumps").glob("eswiki*")] == ["eswiki-20260501"]
    server.files[export + names[1]] = BODY
    assert fetch_dump() == fetch_dump() == sorted(names)
    assert sum(path == export + names[0] for path, _, _ in server.requests) == 1

    publish_dump("20260601", "done")  # The other layout of the same date completes later.
    server.files["/eswiki/"] += b'<a href="20260601/">'
    assert fetch_dump() == sorted(names)

    del server.files["/eswiki/20260601/dumpstatus.json"], server.files[export + names[1]]
    directory = tmp_path / "dumps" / "eswiki-20260601"
    (directory / names[1]).unlink()
    assert "answered 404" in fetch_dump()
    assert (directory / names[0]).read_bytes() == BODY
    server.files[export + names[1]] = BODY
    assert fetch_dump() == sorted(names)


def test_contact_in_user_agent(server, monkeypatch):
    monkeypatch.setenv(download.CONTACT_VARIABLE, "")
    assert main(["fetch", "wikipedia", "--lang", "es", "--mirror", server.url, "--contact", "me@example.org"]) == 1
    assert server.requests[0][2].endswith(" (me@example.org)")


def test_mirror_password_is_redacted(server, monkeypatch, capsys):
    monkeypatch.setenv(download.CONTACT_VARIABLE, "")
    mirror = server.url.replace("//", "//me:hunter2@")
    assert main(["fetch", "wikipedia", "--lang", "es", "--mirror", mirror]) == 1
    assert "hunter2" not in capsys.readouterr().err
