"""Outputs at a user's path: overwrite protection, locking, and write errors."""

import os
import resource
import signal
from contextlib import contextmanager

import numpy as np
import pytest
from gensim.models import KeyedVectors

from corpusvec import CorpusvecError, Vectors
from corpusvec.files.overwrite_protection import SAVED_VECTORS, VECTORS_FILE, OutputKind, open_output
from corpusvec.vectors.exports import FORMATS
from sparkutils.storage.location import Location


def create_vectors(seed=0):
    words = [f"word{index}" for index in range(300)]
    return Vectors(words, np.random.default_rng(seed).normal(size=(300, 64)).astype(np.float32))


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@contextmanager
def limit_file_size(byte_count):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def assert_export_rejected(directory, path, format):
    before = read_files(directory)
    with pytest.raises(CorpusvecError, match="already exists"):
        create_vectors(1).export(path, format)
    assert read_files(directory) == before


@pytest.mark.slow
@pytest.mark.parametrize("format", FORMATS)
def test_export_replaces_earlier_export(tmp_path, format):
    create_vectors(0).export(tmp_path / "out", format)
    first = read_files(tmp_path)
    create_vectors(1).export(tmp_path / "out", format)
    second = read_files(tmp_path)
    assert second.keys() == first.keys()
    assert max(second.values(), key=len) not in first.values()


@pytest.mark.slow
@pytest.mark.parametrize("format", FORMATS)
def test_edited_export_is_kept(tmp_path, format):
    create_vectors().export(tmp_path / "out", format)
    path, content = max(read_files(tmp_path).items(), key=lambda item: len(item[1]))
    path.write_bytes(content[:1000] + bytes([content[1000] ^ 1]) + content[1001:])
    assert_export_rejected(tmp_path, tmp_path / "out", format)


def test_table_of_integers_is_kept(tmp_path):
    (tmp_path / "table.txt").write_text("2020 17\n2021 19\n")
    assert_export_rejected(tmp_path, tmp_path / "table.txt", "word2vec")


@pytest.mark.parametrize(("format", "method"), [("word2vec", "save_word2vec_format"), ("gensim", "save")])
def test_other_tools_vectors_are_kept(tmp_path, format, method):
    keyed = KeyedVectors(2)
    keyed.add_vectors(["a", "b"], np.eye(2))
    getattr(keyed, method)(str(tmp_path / "theirs"))
    assert_export_rejected(tmp_path, tmp_path / "theirs", format)


def test_moved_directory_is_still_replaced(tmp_path):
    create_vectors(0).export(tmp_path / "old" / "out.txt")
    (tmp_path / "old").rename(tmp_path / "new")
    create_vectors(1).export(tmp_path / "new" / "out.txt")
    exported = KeyedVectors.load_word2vec_format(tmp_path / "new" / "out.txt")
    assert np.array_equal(exported.vectors, create_vectors(1).matrix)


def test_companion_file_is_protected(tmp_path):
    def write_both():
        with open_output(tmp_path / "out", VECTORS_FILE) as temp_file:
            temp_file.write(b"header")
            (temp_file.parent / "out.vectors.npy").write(b"matrix")

    (tmp_path / "out.vectors.npy").write_text("mine")
    with pytest.raises(CorpusvecError, match=r"out\.vectors\.npy already exists"):
        write_both()
    assert read_files(tmp_path) == {tmp_path / "out.vectors.npy": b"mine"}


def test_retry_after_interruption(tmp_path, monkeypatch):
    move_to = Location.move_to

    def interrupt_last_move(temp_file, target):
        if target == Location.parse(tmp_path / "out"):
            raise KeyboardInterrupt
        move_to(temp_file, target)

    create_vectors(0).export(tmp_path / "out")
    with monkeypatch.context() as patch:
        patch.setattr(Location, "move_to", interrupt_last_move)
        with pytest.raises(KeyboardInterrupt):
            create_vectors(1).export(tmp_path / "out")
    create_vectors(2).export(tmp_path / "out")
    assert np.array_equal(Vectors.load(tmp_path / "out").matrix, create_vectors(2).matrix)


@pytest.mark.parametrize("kind", [VECTORS_FILE, SAVED_VECTORS, OutputKind("pairs", files=["pairs.txt"])])
def test_second_writer_is_rejected(tmp_path, kind):
    with (
        open_output(tmp_path / "out", kind),
        pytest.raises(CorpusvecError, match=f"another run is using {tmp_path}/out"),
        open_output(tmp_path / "out", kind),
    ):
        pass


def test_stale_temp_is_removed(tmp_path):
    (tmp_path / ".corpusvec-0123456789ab.lock").touch()
    (tmp_path / ".corpusvec-0123456789ab.tmp").mkdir()
    (tmp_path / ".corpusvec-0123456789ab.tmp" / "out").write_text("half")
    create_vectors().export(tmp_path / "out")
    assert sorted(os.listdir(tmp_path)) == [".out.corpusvec.json", "out"]


def test_longest_file_name_is_accepted(tmp_path):
    for seed in 0, 1:
        create_vectors(seed).export(tmp_path / ("x" * 255))
    assert np.array_equal(Vectors.load(tmp_path / ("x" * 255)).matrix, create_vectors(1).matrix)


@pytest.mark.slow
@pytest.mark.parametrize("format", [*FORMATS, "saved"])
def test_full_disk_names_output(tmp_path, format):
    def write(seed):
        vectors = create_vectors(seed)
        vectors.save(tmp_path / "out") if format == "saved" else vectors.export(tmp_path / "out", format)

    write(0)
    before = read_files(tmp_path)
    with (
        pytest.raises(CorpusvecError, match=f"^{tmp_path}/out: (File too large|No space left on device)$"),
        limit_file_size(50_000),
    ):
        write(1)
    assert read_files(tmp_path) == before
