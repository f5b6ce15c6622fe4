"""Files on a real HDFS, checked with Hadoop's own client."""

import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from corpusvec.cli.main import main
from sparkutils.errors import JobError
from sparkutils.storage.location import Location
from sparkutils.storage.locks import acquire_lock
from tests.hadoop.daemons import BLOCK_BYTES, HOME, SERVICE, USER


def test_random_access_across_blocks(hadoop, home, tmp_path):
    rng = random.Random(0)
    content = rng.randbytes(3 * BLOCK_BYTES + 17)
    (tmp_path / "source").mkdir()
    (tmp_path / "source" / "file").write_bytes(content)
    Location.parse(home).create_directory()
    hadoop.run_dfs(f"-Ddfs.blocksize={BLOCK_BYTES}", "-put", tmp_path / "source", home)
    with Location.parse(f"{home}/source/file").open() as file:
        assert file.size() == len(content)
        for start in [0, BLOCK_BYTES - 1, len(content), len(content) + 5, *rng.sample(range(len(content)), 20)]:
            size = rng.choice([1, 5000, 2 * BLOCK_BYTES])
            assert file.read_at(size, start) == content[start : start + size]


def test_hadoop_reads_written_file(hadoop, home, tmp_path):
    name, content = "año 1#2?%20.bin", random.Random(0).randbytes(3 * BLOCK_BYTES)
    Location.parse(f"{home}/new/{name}").write(content)
    hadoop.run_dfs("-get", f"{home}/new", tmp_path)
    assert {file.name: file.read_bytes() for file in (tmp_path / "new").iterdir()} == {name: content}
    listing = [line.split() for line in hadoop.run_dfs("-ls", "-R", home).splitlines()]
    assert [(row[0], row[2]) for row in listing] == [("drwxr-x---", USER), ("-rw-r-----", USER)]
    assert Location.parse(home).list_children(recursive=True) == [
        Location.parse(f"{home}/new"),
        Location.parse(f"{home}/new/{name}"),
    ]


def test_equivalent_urls(hadoop, home):
    Location.parse(f"{home}/file").write(b"here")
    path = Location.parse(home).path
    for root in "hdfs:", "hdfs://", f"hdfs://{SERVICE}", f"hdfs://{hadoop.namenode}":
        assert Location.parse(f"{root}{path}/file").read() == b"here"
    assert not Location.parse(f"{home}/file/under").exists()


def test_replacement_is_atomic(home):
    file = Location.parse(f"{home}/current.json")
    file.write(b"0" * 1000)
    with ThreadPoolExecutor(1) as pool:
        write_future = pool.submit(lambda: [file.write(b"%d" % digit * 1000) for digit in range(10)])
        sizes = {file.get_info().size}
        while not write_future.done():
            sizes.add(file.get_info().size)
    write_future.result()
    assert sizes == {1000}
    assert file.read() == b"9" * 1000


def test_concurrent_writes_are_isolated(home):
    part = Location.parse(f"{home}/part")
    with part.create() as slow:
        slow.write(b"s" * BLOCK_BYTES)
        with part.create() as quick:
            quick.write(b"q" * BLOCK_BYTES)
            slow.write(b"s" * BLOCK_BYTES)
            assert not part.exists()
        assert part.read() == b"q" * BLOCK_BYTES
    assert part.read() == b"s" * 2 * BLOCK_BYTES
    assert part.parent.list_children() == [part]


def test_failed_write_keeps_file(home):
    part = Location.parse(f"{home}/part")
    part.write(b"s" * 2 * BLOCK_BYTES)

    def fail():
        with part.create() as failing:
            failing.write(b"f" * BLOCK_BYTES)
            raise InterruptedError

    with pytest.raises(InterruptedError):
        fail()
    assert part.read() == b"s" * 2 * BLOCK_BYTES
    assert part.parent.list_children() == [part]


def test_lock_is_exclusive(home):
    with (
        acquire_lock(Location.parse(home)),
        pytest.raises(JobError, match="another run"),
        acquire_lock(Location.parse(home)),
    ):
        pass


def test_permission_error_message(home, tmp_path, capsys):
    (tmp_path / "corpus.txt").write_text("Some words.\n")
    out = f"hdfs://{os.path.dirname(HOME)}/someone"
    assert main(["run", "--input", str(tmp_path / "corpus.txt"), "--out", out]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert f"{out}: Permission denied: user={USER}" in line
    assert "org.apache" not in line
