"""Runs real servers on the loopback interface for tests."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import psutil

from sparkutils.executors.jvm import get_java_home

MINIO = shutil.which("minio") or shutil.which("minio", path=Path(sys.prefix, "programs", "bin"))


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, timeout_seconds=90):
    deadline = time.monotonic() + timeout_seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if condition():
                return
        time.sleep(0.05)
    raise TimeoutError(f"timed out waiting for {condition}")


@contextlib.contextmanager
def run_server(command, log_path, environment):
    with log_path.open("wb") as stream:
        server = subprocess.Popen(
            list(map(str, command)), env=environment, stdout=stream, stderr=stream, cwd=log_path.parent
        )
    try:
        yield
    finally:
        for process in [*psutil.Process(server.pid).children(recursive=True), server]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        server.wait()


@contextlib.contextmanager
def run_minio(directory, bucket, host="127.0.0.1"):
    """Run an S3 server with one bucket, and yield the environment variables that point a client at it."""
    (directory / "data" / bucket).mkdir(parents=True)
    address, user, password = f"{host}:{find_free_port()}", "tester", "only-for-this-test"
    offline_variables = {
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
        "MINIO_CALLHOME_ENABLE": "off",
        "HOME": str(directory),
    }
    environment = os.environ | offline_variables | {"MINIO_ROOT_USER": user, "MINIO_ROOT_PASSWORD": password}
    with run_server([MINIO, "server", "--address", address, directory / "data"], directory / "minio.log", environment):
        wait_until(lambda: urllib.request.urlopen(f"http://{address}/minio/health/cluster").status == 200)
        yield {
            "AWS_ENDPOINT_URL": f"http://{address}",
            "AWS_ACCESS_KEY_ID": user,
            "AWS_SECRET_ACCESS_KEY": password,
            "AWS_EC2_METADATA_DISABLED": "true",
        }


@contextlib.contextmanager
def run_connect_server(directory, core_count=2, java_options="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"):
    """Run a Spark Connect server whose catalog is in `directory`, and yield its URL."""
    import pyspark

    port = find_free_port()
    settings = {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": core_count,
        "spark.driver.extraJavaOptions": java_options,
        "spark.local.dir": directory,
    }
    spark_home = Path(pyspark.__file__).parent
    command = [spark_home / "bin" / "spark-submit", "--master", f"local[{core_count}]"]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
    command += [argument for key, value in settings.items() for argument in ("--conf", f"{key}={value}")]
    variables = {"SPARK_HOME": str(spark_home), "PYSPARK_PYTHON": sys.executable, "JAVA_HOME": get_java_home()}
    with run_server([*command, "spark-internal"], directory / "connect.log", os.environ | variables):
        wait_until(lambda: socket.create_connection(("127.0.0.1", port)).close() is None)
        yield f"sc://127.0.0.1:{port}"
