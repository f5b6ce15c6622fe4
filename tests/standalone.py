"""Starts the daemons of a standalone Spark cluster, and submits jobs to it."""

import json
import os
import subprocess
import sys
import urllib.request
from pathlib import Path

import pyspark

from corpusvec.bundled import get_bundled_directory
from sparkutils.executors.jvm import get_java_home

SPARK_HOME = Path(pyspark.__file__).parent
JVM_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
LOOPBACK = "127.0.0.1"


def build_environment(address, **variables):
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("PYSPARK", "PYTHON", "NUMBA"))
    }
    spark_variables = {
        "SPARK_HOME": str(SPARK_HOME),
        "JAVA_HOME": get_java_home(),
        "SPARK_LOCAL_IP": address,
        "SPARK_DAEMON_JAVA_OPTS": f"{JVM_OPTIONS} -Dspark.master.rest.enabled=false",
    }
    return inherited | spark_variables | variables


def build_daemon_command(main_class, address, *arguments):
    return [SPARK_HOME / "bin" / "spark-class", f"org.apache.spark.deploy.{main_class}", "--host", address, *arguments]


def count_workers(web_address):
    with urllib.request.urlopen(f"http://{web_address}/json/") as response:
        return json.load(response)["aliveworkers"]


def submit_job(master_url, archive, job, *arguments, conf=(), address=LOOPBACK):
    """Run `job` from a driver on `address`, assert that it succeeds, and return its output."""
    command = [
        *(SPARK_HOME / "bin" / "spark-submit", "--master", master_url, "--archives", f"{archive}#environment"),
        *("--properties-file", get_bundled_directory("conf") / "spark-standalone.conf", "--executor-memory", "1g"),
        *("--conf", f"spark.executor.extraJavaOptions={JVM_OPTIONS}", "--driver-java-options", JVM_OPTIONS),
        *(part for setting in conf for part in ("--conf", setting)),
        *(get_bundled_directory("jobs") / f"{job}.py", *arguments),
    ]
    result = subprocess.run(
        list(map(str, command)),
        env=build_environment(address, PYSPARK_DRIVER_PYTHON=sys.executable, PYSPARK_PYTHON="./environment/python"),
        cwd=archive.parent,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
        check=False,
    )
    assert result.returncode == 0, result.stdout
    return result.stdout
