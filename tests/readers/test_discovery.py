import gzip

import pytest
from pyarrow import fs

from corpusvec.errors import CorpusvecError
from corpusvec.files.encoding import read_text
from corpusvec.readers.discovery import find_files
from corpusvec.readers.settings import DocumentSettings
from sparkutils.storage.location import Location
from tests.dumps import read_texts, write_file

CORPUS = ["_posts.txt", "a [1].txt", "sub/b.csv", "sub/deep/c.txt"]
SKIPPED_FILES = [
    *("sub/.lock", "sub/style.css", "sub/not_downloaded.txt"),
    *("_SUCCESS", ".a.crc", "SHA256SUMS", "enwiki-20240101-md5sums.txt", "README.md", "dumpstatus.json"),
    *(
        "enwiki-pages-articles-multistream-index1.txt-p1p41242.bz2",
        "out/documents/0123456789abcdef/_manifest.json",
        "out/vectors.txt",
    ),
]


@pytest.fixture
def directory(tmp_path):
    for name in CORPUS + SKIPPED_FILES:
        write_file(tmp_path / name, "words\n")
    return tmp_path


def find_settings(directory, *inputs, **values):
    files, _ = find_files([f"{directory}/{name}" for name in inputs], DocumentSettings.build(values))
    return {str(file).removeprefix(f"{directory}/"): file.settings for file in files}


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        ([""], CORPUS),
        (["*"], CORPUS),
        (["**"], CORPUS),
        (["**/*.txt"], [CORPUS[0], CORPUS[1], CORPUS[3]]),
        (["*/*.csv", "sub"], CORPUS[2:]),
        (["a [1].txt", "_SUCCESS", "SHA256SUMS"], ["a [1].txt"]),
        (["README.md"], ["README.md"]),
    ],
)
def test_paths_and_globs(directory, inputs, expected):
    assert list(find_settings(directory, *inputs)) == expected


@pytest.mark.parametrize(
    ("name", "cause"),
    [("gone", "gone: no such file"), ("*.xml", "no file matches"), ("out", "output directory"), ("SHA*", "no corpus")],
)
def test_input_without_corpus(directory, name, cause):
    with pytest.raises(CorpusvecError, match=cause):
        find_settings(directory, name)


def test_settings_per_input(directory):
    rules = [{"match": "sub", "markup": "weibo"}, {"match": "*.csv", "markup": "plain", "partial": True}]
    settings = find_settings(directory, "", encoding="gbk", per_input=rules).values()
    assert [file_settings.markup for file_settings in settings] == [None, None, "plain", "weibo"]
    assert [file_settings.partial for file_settings in settings] == [False, False, True, False]
    assert {file_settings.encoding for file_settings in settings} == {"gbk"}


def test_unmatched_override(directory):
    with pytest.raises(CorpusvecError, match="no input file matches 'typo'"):
        find_settings(directory, "", per_input=[{"match": "typo"}])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
def test_small_file_encodings(tmp_path, encoding):
    file = write_file(tmp_path / "words", gzip.compress("niño\r\n计算机\r".encode(encoding)))
    assert read_text(file) == "niño\n计算机\n"


@pytest.mark.parametrize("pattern", ["", "*", "**/*.txt", "s?b/*/c.txt"])
def test_remote_matches_local(directory, monkeypatch, pattern):
    expected = list(find_settings(directory, pattern))
    monkeypatch.setattr(Location, "_fs", fs.LocalFileSystem())
    assert list(find_settings(f"hdfs://cluster{directory}", pattern)) == expected
    assert read_texts(f"hdfs://cluster{directory}/**/*.txt") == ["words"] * 3


def test_skip_reasons_by_name(tmp_path):
    corpus = ["checksum.md", "license/mit.txt", "news-rss.xml", "readme/a.txt"]
    for name in [*corpus, "README.md", "robots.txt", "_SUCCESS"]:
        write_file(tmp_path / name, "words\n")
    files, skipped = find_files([str(tmp_path)], DocumentSettings())
    assert [file.name for file in files] == corpus
    assert {file.name: reason for file, reason in skipped.items()} == {
        "README.md": "documentation, by its name",
        "robots.txt": "metadata, by its name",
        "_SUCCESS": "a side file",
    }
