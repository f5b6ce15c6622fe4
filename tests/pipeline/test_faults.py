"""Recovery from killed drivers, corrupt files, full disks and concurrent runs."""

import json
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest

from corpusvec.cli.main import main
from corpusvec.errors import CorpusvecError
from corpusvec.pipeline.run_directory import RunDirectory
from corpusvec.vectors import Vectors
from tests.corpora import generate_topical_documents, read_stored_cells, write_documents

pytestmark = pytest.mark.slow

SETTINGS = "train.dim=8", "contexts.subsample=0.01"

# Kills the driver after a stage has written its files and before it writes its manifest.
DIE_IN_STAGE = """
import os, signal, sys
from corpusvec.cli.main import main
from sparkutils.storage import manifests

write_manifest = manifests.write_manifest
def die_or_write(directory, *args, **kwargs):
    if directory.parent.name == sys.argv[1]:
        os.kill(os.getpid(), signal.SIGKILL)
    return write_manifest(directory, *args, **kwargs)
manifests.write_manifest = die_or_write
main(sys.argv[2:])
"""


@pytest.fixture
def corpus(tmp_path):
    return write_documents(tmp_path / "corpus.jsonl", generate_topical_documents(200))


def build_refresh_arguments(corpus, out, *overrides):
    settings = [f"--set={setting}" for setting in (*SETTINGS, *overrides)]
    return ["refresh", "--input", str(corpus), "--out", str(out), "--executor=local", *settings]


def test_killed_driver_resumes(run_pipeline, corpus, tmp_path):
    expected = run_pipeline(corpus, *SETTINGS)
    out = tmp_path / "out"
    previous_times = {}
    for count, stage in enumerate([*expected, "releases"]):
        killed = subprocess.run(
            [sys.executable, "-c", DIE_IN_STAGE, stage, *build_refresh_arguments(corpus, out)], check=False
        )
        assert killed.returncode == -signal.SIGKILL
        manifest_times = {path: path.stat().st_mtime_ns for path in out.glob("*/*/_manifest.json")}
        assert len(manifest_times) == count
        assert previous_times.items() <= manifest_times.items()
        assert not (out / "current.json").exists()
        previous_times = manifest_times
    assert main(build_refresh_arguments(corpus, out)) == 0
    assert read_stored_cells(run_pipeline(corpus, *SETTINGS, out=out)["sppmi"]) == read_stored_cells(expected["sppmi"])
    np.testing.assert_array_equal(Vectors.load(out).matrix, Vectors.load(str(expected["vectors"].folder)).matrix)


@pytest.mark.parametrize("damage", ["flipped", "truncated", "missing"])
@pytest.mark.parametrize(
    ("stage", "override"),
    [("cooccurrence", "sppmi.shift=2"), ("cooccurrence", "train.dim=4"), ("sppmi", "train.method=svd")],
)
def test_corrupt_part_is_reported(run_pipeline, corpus, tmp_path, capsys, stage, override, damage):
    out = tmp_path / "out"
    main(build_refresh_arguments(corpus, out))
    part = next(out.glob(f"{stage}/*/part-000000.parquet"))
    content = bytearray(part.read_bytes())
    content[len(content) // 2] ^= 1
    part.write_bytes(content[:-20] if damage == "truncated" else content)
    if damage == "missing":
        part.unlink()
    assert main(build_refresh_arguments(corpus, out, override)) == 1
    assert f"{part} is damaged or lost" in capsys.readouterr().err
    assert Vectors.load(out).dim == 8


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk], check=False).returncode:
        pytest.skip("mounting a small disk needs root on Linux")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_full_disk_keeps_release(run_pipeline, corpus, small_disk, capsys):
    out, filler = small_disk / "out", small_disk / "filler"
    assert main(build_refresh_arguments(corpus, out)) == 0
    filler.write_bytes(bytes(shutil.disk_usage(small_disk).free - 4096))
    for override in "contexts.window=2", "train.dim=64":  # One fails in a task, and one on the driver.
        assert main(build_refresh_arguments(corpus, out, override)) == 1
        last_line = capsys.readouterr().err.splitlines()[-1]
        assert "No space left on device" in last_line
        assert str(out) in last_line
        assert Vectors.load(out).dim == 8
    filler.unlink()
    assert main(build_refresh_arguments(corpus, out, "train.dim=64")) == 0
    assert Vectors.load(out).dim == 64


def test_concurrent_run_is_rejected(run_pipeline, corpus, tmp_path):
    out = tmp_path / "out"
    main(build_refresh_arguments(corpus, out))
    with RunDirectory.parse(out).lock():
        command = [sys.executable, "-m", "corpusvec", *build_refresh_arguments(corpus, out, "train.dim=4")]
        second = subprocess.run(command, capture_output=True, text=True, check=False)
        assert (second.returncode, second.stderr.count("\n")) == (1, 1)
        assert f"another run is using {out}" in second.stderr
        assert Vectors.load(out).dim == 8


def test_newer_format_is_rejected(run_pipeline, corpus, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    (out / "current.json").write_text(json.dumps({"format": 99, "stages": {}}))
    with pytest.raises(CorpusvecError, match="format 99"):
        run_pipeline(corpus, out=out)
    with pytest.raises(CorpusvecError, match="format 99"):
        Vectors.load(out)
    assert not (out / "documents").exists()
