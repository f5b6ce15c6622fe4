"""URL parsing and object store options. These tests create no client."""

from pathlib import Path

import pytest

from corpusvec.cli.main import main
from sparkutils.errors import JobError
from sparkutils.storage.location import Location


@pytest.mark.parametrize(
    ("url", "root", "path"),
    [
        ("file:/x/y", "", "/x/y"),
        ("file:///x/y/", "", "/x/y"),
        ("FILE://localhost/x", "", "/x"),
        ("/x/12:30/y", "", "/x/12:30/y"),
        ("hdfs:/x", "hdfs://", "/x"),
        ("hdfs:///x/", "hdfs://", "/x"),
        ("hdfs://node:8020/user/me@example.org", "hdfs://node:8020", "/user/me@example.org"),
        ("S3A://bucket//x/../y", "s3a://bucket", "/y"),
        ("s3://bucket/year=202?/*.gz", "s3://bucket", "/year=202?/*.gz"),
        ("gs://bucket/", "gs://bucket", ""),
        ("abfss://box@account.dfs.core.windows.net/x", "abfss://box@account.dfs.core.windows.net", "/x"),
    ],
)
def test_url_parsing_matches_hadoop(url, root, path):
    assert Location.parse(url) == Location(root, path) == Location.parse(str(Location.parse(url)))


@pytest.mark.parametrize("url", ["s3:/b/x", "s3:///x", "file://host/x", "dbfs:/x", "ftp://h/x", Path("hdfs://h/x")])
def test_invalid_url_is_rejected(url):
    with pytest.raises(JobError):
        Location.parse(url)


@pytest.mark.parametrize(
    "path", ["s3a://KEY:hun/ter2@bucket/x", "abfss://box@a.dfs.b/x?sv=1&sig=ter2", "s3:/K:ter2@b/x"]
)
@pytest.mark.parametrize("command", ["status {}", "similar {} word", "run --input {} --out o", "run {} --out o"])
def test_credentials_are_redacted(command, path, capsys):
    assert main(command.format(path).split()) == 1
    assert "ter2" not in "".join(capsys.readouterr())
