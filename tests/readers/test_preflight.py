import gzip
import os
import random
import socket

import pytest

from corpusvec.errors import CorpusvecError
from corpusvec.readers import preflight
from corpusvec.readers.settings import DocumentSettings
from tests.dumps import read_documents, read_texts, write_file

NOISE = random.Random(0).randbytes(5000)


def get_skip_reasons(directory, **values):
    corpus = preflight.open_corpus([str(directory)], DocumentSettings.build(values))
    return {file.name: reason for file, reason in corpus.skipped.items()}


@pytest.fixture
def mixed_directory(tmp_path):
    write_file(tmp_path / "good.csv", "id,text\n1,hello\n")
    for number in range(30):
        write_file(tmp_path / "ids" / f"{number}.csv", f"id,day{number}\n1,2\n3,4\n")
    write_file(tmp_path / "pointer.csv", "version https://git-lfs.github.com/spec/v1\n")
    write_file(tmp_path / "more.zip", b"PK\x03\x04" + NOISE)
    write_file(tmp_path / "noise.txt", NOISE)
    (tmp_path / "link").symlink_to("gone")
    return tmp_path


@pytest.mark.parametrize("files_per_task", [1000, 4])
def test_errors_grouped_by_cause(mixed_directory, monkeypatch, files_per_task):
    monkeypatch.setattr(preflight, "FILES_PER_TASK", files_per_task)
    write_file(mixed_directory / "cut.jsonl", '{"text": "one"}\n{"text": "tw')
    with pytest.raises(CorpusvecError, match=r"^35 files cannot be used") as error:
        read_documents(mixed_directory)
    message = str(error.value)
    assert all(str(file) in message for file in mixed_directory.rglob("*.*") if file.name != "good.csv")
    assert message.count("no text column") == 1
    for remedy in ("documents.text_column", "git lfs pull", "unpack it", "link or delete", "documents.partial"):
        assert remedy in message


def test_skip_unusable(mixed_directory):
    assert read_texts(mixed_directory, skip_unusable=True) == ["hello"]
    assert list(get_skip_reasons(mixed_directory, skip_unusable=True).values()) == ["unusable"] * 34


def test_exclude(mixed_directory):
    assert read_texts(
        mixed_directory, exclude=["ids", "*.zip", "pointer.csv", "noise.txt", str(mixed_directory / "link")]
    ) == ["hello"]


def test_missing_inputs_reported_together(tmp_path):
    with pytest.raises(CorpusvecError, match=r"(?s)one: no such file.*two: no such file"):
        read_documents(tmp_path / "one", tmp_path / "two")


def test_binary_files_are_skipped(tmp_path):
    write_file(tmp_path / "posts", "one\ntwo\x01a\x01b\x01c\x01d\n")
    write_file(tmp_path / "wide", "三\n".encode("utf-16"))
    write_file(tmp_path / "packed", gzip.compress(b"four"))
    binary = {"a.PNG": b"\x89PNG\r\n", "model.bin": NOISE, "paper": b"%PDF-1.4\n", "letter.docx": b"PK\x03\x04"}
    for name, content in binary.items():
        write_file(tmp_path / name, content)
    assert len(read_texts(tmp_path)) == 4
    assert get_skip_reasons(tmp_path) == dict.fromkeys(binary, "a binary file")
    with pytest.raises(CorpusvecError, match=r"model.bin is a binary file"):
        read_documents(tmp_path / "model.bin")
    with pytest.raises(CorpusvecError, match=r"corpus is empty.*paper is a binary file"):
        read_documents(tmp_path / "model.bin", tmp_path / "paper")


def test_site_attachments_are_skipped(tmp_path):
    write_file(tmp_path / "index.html", "<p>Welcome.</p>")
    write_file(tmp_path / "files" / "index.html", "<html><title>Index of /files</title><a href=a>a</a>")
    write_file(tmp_path / "files" / "example.zip", b"PK\x03\x04")
    write_file(tmp_path / "package.json", '{"name": "site", "version": "1"}')
    write_file(tmp_path / "app.js", "let a = 1")
    assert read_texts(tmp_path) == ["Welcome."]
    assert sorted(get_skip_reasons(tmp_path).values()) == [
        "a folder's listing",
        "an attachment",
        "an attachment",
        "code",
    ]


@pytest.mark.parametrize("pattern", ["", "*", "**/*"])
def test_special_files(tmp_path, monkeypatch, pattern):
    corpus = tmp_path / "corpus"
    write_file(corpus / "a" / "posts", "one\n")
    write_file(tmp_path / "outside", "two\n")
    os.mkfifo(corpus / "pipe.txt")
    monkeypatch.chdir(corpus)
    with socket.socket(socket.AF_UNIX) as unix_socket:
        unix_socket.bind("socket")
    for name, target in {"null": os.devnull, "a/up": "..", "a/further": "../..", "b": "a"}.items():
        (corpus / name).symlink_to(target)
    assert read_texts(corpus / pattern) == ["one"]
    with pytest.raises(CorpusvecError, match=r"pipe.txt is a pipe"):
        read_documents(corpus / "pipe.txt")
    (corpus / "self").symlink_to("self")
    with pytest.raises(CorpusvecError, match="self is a broken symbolic link"):
        read_documents(corpus / pattern)


def test_conllu_leading_empty_node(tmp_path):
    lines = ["0.1\tsaw\t_\t_\t_\t_\t_\t_\t0:root\t_", "1\tBirds\t_\t_\t_\t_\t0\troot\t_\t_"]
    [document], _ = read_documents(write_file(tmp_path / "trees", "\n".join(lines) + "\n\n"))
    assert document["markup"] == "conllu"
