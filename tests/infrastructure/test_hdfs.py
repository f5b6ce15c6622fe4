"""Parsing of Hadoop's settings. The tests that need Hadoop daemons are in tests/hadoop."""

import pytest

from sparkutils.errors import JobError
from sparkutils.storage import hdfs, stores
from sparkutils.storage.location import Location
from tests.servers import find_free_port

SITE = {"fs.defaultFS": "hdfs://pair", "dfs.ha.namenodes.pair": "a,b", "dfs.namenode.rpc-address.single": "node:9000"}


@pytest.fixture
def write_site_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
    stores.open_filesystem.cache_clear()

    def write(entries):
        body = (f"<property><name>{name}</name><value>{value}</value></property>" for name, value in entries.items())
        (tmp_path / "core-site.xml").write_text(f"<configuration>{''.join(body)}</configuration>")

    return write


@pytest.mark.parametrize(
    ("root", "url"),
    [
        ("hdfs://", "hdfs://pair"),
        ("hdfs://single", "hdfs://node:9000"),
        ("hdfs://node", "hdfs://node:8020"),
        ("hdfs://node:9820", "hdfs://node:9820"),
        ("viewfs://mounts", "viewfs://mounts"),
    ],
)
def test_resolve_url(root, url):
    assert hdfs.resolve_url(root, SITE) == url


@pytest.mark.parametrize(("setting", "mask"), [("027", 0o027), ("u=rwx,g=rwx,o=", 0o007), ("u=rwx,go=rx", 0o022)])
def test_parse_umask(setting, mask):
    assert hdfs.parse_umask(setting) == mask


def test_unrelated_settings_are_excluded(write_site_settings):
    write_site_settings(
        {"fs.defaultFS": "\n hdfs://node\n", "hadoop.security.group.mapping.ldap.bind.password": "secret"}
    )
    assert stores.get_store_settings()["fs.defaultFS"] == "hdfs://node"
    assert "secret" not in stores.get_store_settings().values()


def test_includes_and_variables_are_expanded(write_site_settings, tmp_path, monkeypatch):
    monkeypatch.setenv("SITE_DOMAIN", "site.test")
    write_site_settings({"host": "s3.${env.SITE_DOMAIN}", "fs.s3a.endpoint": "${host}:${env.SITE_PORT:-9000}"})
    (tmp_path / "core-site.xml").rename(tmp_path / "store.xml")
    includes = '<xi:include href="store.xml"/><xi:include href="absent.xml"><xi:fallback/></xi:include>'
    (tmp_path / "core-site.xml").write_text(
        f'<configuration xmlns:xi="http://www.w3.org/2001/XInclude">{includes}</configuration>'
    )
    assert stores.get_store_settings()["fs.s3a.endpoint"] == "s3.site.test:9000"


def test_malformed_site_file_blocks_remote_paths(write_site_settings, tmp_path):
    write_site_settings({"fs.defaultFS": "<"})
    assert "fs.defaultFS" not in stores.get_store_settings()
    assert Location.parse(tmp_path).exists()
    with pytest.raises(JobError, match=r"core-site\.xml cannot be read"):
        Location.parse("hdfs:///corpus").exists()


def test_missing_default_filesystem(write_site_settings):
    write_site_settings({})
    with pytest.raises(JobError, match="set HADOOP_CONF_DIR"):
        Location.parse("hdfs:///corpus").exists()


def test_unreachable_namenode(write_site_settings):
    write_site_settings({"dfs.client.failover.max.attempts": 1})
    url = f"hdfs://127.0.0.1:{find_free_port()}/corpus"
    with pytest.raises(OSError, match=f"{url}: .*refused"):
        Location.parse(url).exists()
