"""Finding Java behind a version manager's shim or the macOS stub."""

import sys

import pytest

from sparkutils.errors import JobError
from sparkutils.executors.jvm import check_java_version, get_java_home


@pytest.fixture
def shim(tmp_path, monkeypatch):
    """The only `java` on PATH."""
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "venv"))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "usr" / "bin"))
    return tmp_path / "usr" / "bin" / "java"


def write_script(path, body):
    path.parent.mkdir(parents=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def write_java(shim, home, version="17.0.9"):
    properties = f"Property settings:\n    java.home = {home}\n    java.version = {version}"
    write_script(home / "bin" / "java", f"echo '{properties}' >&2")
    write_script(shim, f"exec '{home}/bin/java' \"$@\"")


def test_shim_on_path(shim, tmp_path):
    write_java(shim, tmp_path / "jdk 17")
    assert get_java_home() == str(tmp_path / "jdk 17")


def test_stub_in_java_home(shim, tmp_path, monkeypatch):
    write_java(shim, tmp_path / "jdk")
    monkeypatch.setenv("JAVA_HOME", str(tmp_path / "usr"))
    assert get_java_home() == str(tmp_path / "jdk")


def test_stub_without_java(shim):
    write_script(shim, "echo 'Unable to locate a Java Runtime.' >&2; exit 1")
    with pytest.raises(JobError, match="none was found"):
        get_java_home()


@pytest.mark.parametrize("version", ["1.8.0_392", "11.0.21"])
def test_spark_3_accepts_old_java(shim, tmp_path, monkeypatch, version):
    monkeypatch.setattr("pyspark.__version__", "3.5.1")
    write_java(shim, tmp_path / "jdk", version)
    assert check_java_version().startswith(version)


def test_old_java_is_rejected(shim, tmp_path, monkeypatch):
    monkeypatch.setattr("pyspark.__version__", "4.0.0")
    write_java(shim, tmp_path / "jdk", "1.8.0_392")
    with pytest.raises(JobError, match=r"is 1\.8\.0_392"):
        check_java_version()
