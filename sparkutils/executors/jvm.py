"""Finds Java and launches the embedded JVM."""

import hashlib
import logging
import os
import re
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from sparkutils.errors import JobError, summarize_errors
from sparkutils.executors import processes
from sparkutils.machine import get_cpu_count

# The JVM only schedules tasks and moves blocks, so it is tuned for fast startup and low CPU use.
_JVM_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"
_ENVIRONMENT_LOCK = threading.RLock()

logger = logging.getLogger(__name__)


def find_java_home() -> str | None:
    """Find Java: the one that set-up installed beside this Python, else `JAVA_HOME`, else the `java` on `PATH`.

    A `java` outside a JDK or JRE may be a version manager's shim or the macOS stub, so it is asked for its `java.home`.

    Returns:
        The Java home directory, or None if no working Java was found.
    """
    for home in os.path.join(sys.prefix, "java"), os.environ.get("JAVA_HOME"):
        if home and shutil.which("java", path=os.path.join(home, "bin")):
            if os.path.isfile(os.path.join(home, "release")):  # Every JDK and JRE has this file, and no shim does.
                return home
            return _read_java_properties(Path(home, "bin", "java")).get("java.home")
    java = shutil.which("java")
    return _read_java_properties(Path(java)).get("java.home") if java else None


def get_java_home() -> str:
    """Return the result of `find_java_home`.

    Raises:
        JobError: No working Java was found.
    """
    if home := find_java_home():
        return home
    raise JobError(
        f"Spark needs Java {_get_min_java_version()} or newer, and none was found: install one or set JAVA_HOME, "
        "or pass --executor local to run without Spark"
    )


def check_java_version() -> str:
    """Check that Spark can run on the Java of `get_java_home`.

    Returns:
        Its version and home directory, for display.

    Raises:
        JobError: Java is missing, does not start, or is too old.
    """
    home = get_java_home()
    version = _read_java_properties(Path(home, "bin", "java")).get("java.version", "broken")
    major_version = re.match(r"\d+", version.removeprefix("1."))  # Java 8 is version 1.8.
    if not major_version or int(major_version[0]) < _get_min_java_version():
        raise JobError(f"Spark needs Java {_get_min_java_version()} or newer, and the one in {home} is {version}")
    return f"{version} in {home}"


def _get_min_java_version() -> int:
    """Return the oldest Java that the imported Spark supports. Under spark-submit, that is the cluster's Spark."""
    import pyspark

    return 8 if pyspark.__version__.startswith("3.") else 17


def _read_java_properties(executable: Path) -> dict[str, str]:
    """Return the system properties that `executable` reports, which are none if it does not start a JVM."""
    # The macOS stub delegates to JAVA_HOME, and so would call itself forever if that is /usr.
    variables = {name: value for name, value in os.environ.items() if name != "JAVA_HOME"}
    command = [str(executable), "-XshowSettings:properties", "-version"]
    result = subprocess.run(command, env=variables, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    return dict(re.findall(r"^ +([\w.]+) = (.*?)\r?$", os.fsdecode(result.stderr), re.MULTILINE))


@contextmanager
def override_environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set the environment `variables` for the duration of the block. PySpark takes some settings in no other way."""
    with _ENVIRONMENT_LOCK, restore_environment(variables):
        os.environ.update(variables)
        yield


@contextmanager
def restore_environment(names: Iterable[str]) -> Iterator[None]:
    """On exit, restore the environment variables `names` to their state on entry."""
    previous = {name: os.environ.get(name) for name in names}
    try:
        yield
    finally:
        for name, value in previous.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def launch_embedded_jvm(log_path: Path, *, record_classes: bool = False) -> Iterator[Any]:
    """Start a JVM for Spark, and stop it on exit.

    Args:
        log_path: The file that receives the JVM's output.
        record_classes: Whether to write a class data sharing archive on exit, which makes later JVMs start faster.

    Yields:
        The Py4J gateway.

    Raises:
        JobError: Java is missing or did not start.
    """
    import pyspark
    from pyspark.java_gateway import launch_gateway

    home = get_java_home()
    installation_hash = hashlib.sha256(f"{home} {pyspark.__file__} {pyspark.__version__}".encode()).hexdigest()[:16]
    archive = user_cache_path("corpusvec") / f"spark-{installation_hash}.jsa"
    temp_path = archive.with_suffix(f".{os.getpid()}.tmp")
    options = _JVM_OPTIONS
    if record_classes:
        archive.parent.mkdir(parents=True, exist_ok=True)
        options += f' "-XX:ArchiveClassesAtExit={temp_path}"'
    elif archive.exists():  # Java ignores an archive that is incompatible.
        options += f' "-XX:SharedArchiveFile={archive}"'
    defaults = {
        "SPARK_DRIVER_MEMORY": f"{1024 + 128 * get_cpu_count()}m",
        "SPARK_LAUNCHER_OPTS": _JVM_OPTIONS,
        "SPARK_SUBMIT_OPTS": options,
        "PYSPARK_DRIVER_PYTHON": sys.executable,
    }
    logger.info("starting the Java in %s, with its log in %s", home, log_path)
    variables = {name: os.environ.get(name, value) for name, value in defaults.items()} | {"JAVA_HOME": home}
    existing_processes = set(processes.list_child_processes())
    try:
        with (
            log_path.open("ab") as stream,
            override_environment(variables),
            summarize_errors(f"Java in {home} did not start", log_path),
        ):
            gateway = launch_gateway(popen_kwargs={"stdout": stream, "stderr": stream})
    except BaseException:
        processes.stop_processes(
            [child for child in processes.list_child_processes() if child not in existing_processes]
        )
        raise
    new_processes = [child for child in processes.list_child_processes() if child not in existing_processes]
    try:
        yield gateway
    finally:
        gateway.shutdown()
        pyspark.SparkContext._gateway = pyspark.SparkContext._jvm = None
        if not hasattr(gateway, "proc"):
            processes.stop_processes(new_processes)
        else:
            gateway.proc.stdin.close()  # The JVM exits when its input closes.
            if record_classes and gateway.proc.wait() == 0 and temp_path.exists():
                temp_path.replace(archive)
