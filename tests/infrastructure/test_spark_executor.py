"""Startup of the Spark executor, and the sockets and garbage collection of its Python workers."""

import os
import subprocess
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

import pyspark
import pytest
from packaging.version import Version

from sparkutils import spark_settings
from sparkutils.executors import spark as spark_module

RUN_WITHOUT_PRIVATE_API = """
import pathlib, sys
import pyspark.java_gateway
from sparkutils.executors.spark import SparkExecutor

del pyspark.java_gateway.launch_gateway
with SparkExecutor("public", master="local[1]", log_path=pathlib.Path(sys.argv[1])) as executor:
    print(executor.map(abs, [-1]), executor.context.appName)
"""

PRINT_SOCKET_DIRECTORY_MODES = """
import pathlib, sys
from sparkutils.executors.spark import SparkExecutor

directory = pathlib.Path(sys.argv[1])
with SparkExecutor("sockets", log_path=directory / "spark.log") as executor:
    print(executor.map(abs, [-1, -2]))
    print(sorted({oct(socket.parent.stat().st_mode & 0o777) for socket in directory.rglob("*.sock")}))
"""


def test_only_modules_are_frozen(spark_executor):
    def task(_):
        import gc
        import weakref

        class Cycle:
            pass

        previous_cycles = vars(weakref).setdefault("cycles_of_earlier_tasks", [])
        counts = len(previous_cycles), sum(cycle() is not None for cycle in previous_cycles)
        is_tracked = any(tracked is vars(weakref) for tracked in gc.get_objects())
        cycle = Cycle()
        cycle.itself = cycle
        previous_cycles.append(weakref.ref(cycle))
        return *counts, is_tracked

    in_reused_workers = {
        (alive_count, is_tracked)
        for previous_cycles, alive_count, is_tracked in spark_executor.map(task, range(40))
        if previous_cycles
    }
    assert in_reused_workers == {(0, False)}


@pytest.mark.slow
@pytest.mark.parametrize("length", [1, 100])
def test_socket_directory_is_private(length):
    with tempfile.TemporaryDirectory(dir="/tmp") as short_directory:
        directory = Path(short_directory, "t" * length)
        directory.mkdir()
        environment = os.environ | {"TMPDIR": str(directory)}
        output = subprocess.check_output(
            [sys.executable, "-c", PRINT_SOCKET_DIRECTORY_MODES, short_directory], env=environment, text=True
        )
        expected_modes = ["0o700"] if length == 1 and Version(pyspark.__version__) >= Version("4.1") else []
        assert output.splitlines() == ["[1, 2]", str(expected_modes)]
        assert not list(directory.rglob("*.sock"))


@pytest.mark.slow
def test_startup_without_private_api(tmp_path):
    output = subprocess.check_output([sys.executable, "-c", RUN_WITHOUT_PRIVATE_API, tmp_path / "log"], text=True)
    assert output == "[1] public\n"


@pytest.mark.parametrize(
    ("master", "mode", "context_count"), [("yarn", "cluster", 1), ("yarn", "client", 0), ("k8s://host", "cluster", 0)]
)
def test_yarn_driver_starts_eagerly(monkeypatch, tmp_path, master, mode, context_count):
    calls = []
    monkeypatch.setattr(spark_settings, "is_submitted", lambda: True)
    monkeypatch.setattr(
        spark_settings, "get_spark_settings", {"spark.master": master, "spark.submit.deployMode": mode}.copy
    )
    monkeypatch.setattr(
        spark_module, "open_spark_context", lambda *arguments, **_: nullcontext(calls.append(arguments))
    )
    with spark_module.SparkExecutor("idle", log_path=tmp_path / "log"):
        assert len(calls) == context_count
