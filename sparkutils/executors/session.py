"""Starts Spark, either embedded and sized for this machine, or under spark-submit with the user's settings."""

import importlib.util
import logging
import os
import signal
import sys
import threading
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sparkutils.errors import summarize_errors
from sparkutils.executors.jvm import get_java_home, launch_embedded_jvm, override_environment, restore_environment
from sparkutils.machine import get_cpu_count
from sparkutils.shared_context import SharedContext
from sparkutils.spark_settings import (
    has_known_internals,
    is_cluster_mode,
    is_submitted,
)
from sparkutils.temporary import open_temporary_directory

if TYPE_CHECKING:
    from pyspark import SparkConf, SparkContext

logger = logging.getLogger(__name__)

_DEFAULT_SETTINGS = {
    # Shuffled blocks are already compact.
    "spark.shuffle.compress": "false",
    # Spark already runs a task on every core.
    "spark.executorEnv.OMP_NUM_THREADS": "1",
    "spark.executorEnv.OPENBLAS_NUM_THREADS": "1",
}
_LOCAL_DEFAULT_SETTINGS = {
    "spark.ui.enabled": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
}
_MARKER_KEY = "spark.corpusvec.context"
_MAX_SOCKET_DIRECTORY_BYTES = 60  # The socket path limit minus the length of Spark's socket name.
_LOG4J_TEMPLATE = """\
rootLogger.level = warn
rootLogger.appenderRef.file.ref = file
appender.file.type = File
appender.file.name = file
appender.file.fileName = {log}
appender.file.layout.type = PatternLayout
appender.file.layout.pattern = %d %p %c{{1}}: %m%n%ex
"""


_SHARED_CONTEXT: SharedContext["SparkContext"] = SharedContext()


def open_spark_context(
    name: str, master: str | None, log_path: Path, *, record_classes: bool = False, hive_support: bool = False
) -> AbstractContextManager["SparkContext"]:
    """Use the process's running SparkContext, or start one that stops when the last overlapping user has exited.

    Args:
        name: The application name, unless the user has set one.
        master: The master URL. The default is Spark's own setting, else local mode.
        log_path: The file that receives a new JVM's output.
        record_classes: Whether a new JVM archives the classes that it loads, so that later ones start faster.
        hive_support: Whether a new context's catalog is the Hive metastore, as in the `pyspark` shell, unless the user
            has set `spark.sql.catalogImplementation`.

    Returns:
        A context manager that yields the SparkContext.

    Raises:
        JobError: On entry, if Java or Spark could not start.
    """
    defaults = {"spark.sql.catalogImplementation": "hive"} if hive_support else {}
    return _SHARED_CONTEXT.acquire(lambda: _open_context(name, master, log_path, record_classes, defaults))


@contextmanager
def _open_context(
    name: str, master: str | None, log_path: Path, record_classes: bool, defaults: dict[str, str]
) -> Iterator["SparkContext"]:
    from pyspark import SparkConf, SparkContext

    if not has_known_internals():
        logger.info("this PySpark version has unknown internals; starting it through the slower public API")
        with _restore_process_state(), _open_context_by_public_api(name, master, log_path) as context:
            yield context
        return
    if SparkContext._active_spark_context:
        logger.info("using the SparkContext that is already running")
        yield SparkContext._active_spark_context
        return
    log_path.parent.mkdir(parents=True, exist_ok=True)
    with (
        _restore_process_state(),
        open_temporary_directory() as private_directory,
        _open_gateway(log_path, record_classes) as gateway,
    ):
        conf = SparkConf(_jvm=gateway.jvm)
        for key, value in defaults.items():
            conf.setIfMissing(key, value)
        with _configure_startup(
            conf,
            name,
            master,
            log_path,
            _get_fast_worker_settings(str(private_directory)) | {"spark.local.dir": str(private_directory)},
        ):
            context = SparkContext(conf=conf, gateway=gateway)
        try:
            yield context
        finally:
            context.stop()


@contextmanager
def _restore_process_state() -> Iterator[None]:
    """On exit, undo what a SparkContext leaves in `os.environ` and `sys.path`."""
    previous_paths = set(sys.path)
    try:
        with restore_environment(["SPARK_AUTH_SOCKET_TIMEOUT", "SPARK_BUFFER_SIZE"]):
            yield
    finally:
        for path in set(sys.path) - previous_paths:
            if "userFiles-" in str(path):  # Spark's directory for distributed files, which it has deleted.
                sys.path.remove(path)


@contextmanager
def _open_context_by_public_api(name: str, master: str | None, log_path: Path) -> Iterator["SparkContext"]:
    from pyspark import SparkConf, SparkContext

    marker = uuid.uuid4().hex  # Distinguishes a new context from an existing one.
    conf = SparkConf().set(_MARKER_KEY, marker)
    if is_submitted():  # Its settings cannot be read yet, and the defaults would override them.
        context = SparkContext.getOrCreate(conf.setMaster(master) if master else conf)
    else:
        with override_environment({"JAVA_HOME": get_java_home()}), _configure_startup(conf, name, master, log_path, {}):
            context = SparkContext.getOrCreate(conf)
    try:
        yield context
    finally:
        if context.getConf().get(_MARKER_KEY) == marker:
            context.stop()


@contextmanager
def _configure_startup(
    conf: "SparkConf", name: str, master: str | None, log_path: Path, local_settings: dict[str, str]
) -> Iterator[None]:
    """Add defaults to `conf` and set up the environment for the SparkContext that the block creates."""
    master = master or conf.get("spark.master", "local[*]")
    # Allow two attempts per task, so that one killed worker does not fail a long run.
    conf.setMaster(f"local[{get_cpu_count()},2]" if master == "local[*]" else master)
    is_local = master == "local" or master.startswith("local[")
    defaults = _DEFAULT_SETTINGS | _LOCAL_DEFAULT_SETTINGS | local_settings if is_local else _DEFAULT_SETTINGS
    for key, value in defaults.items():
        conf.setIfMissing(key, value)
    if conf.get("spark.app.name") in (None, "pyspark-shell"):
        conf.setAppName(name).set("spark.ui.showConsoleProgress", "false")
    python = sys.executable if is_local else os.environ.get("PYSPARK_PYTHON", sys.executable)
    logger.info("starting Spark on %s, with %s as the workers' Python", conf.get("spark.master"), python)
    previous_handler = signal.getsignal(signal.SIGINT)
    with (
        override_environment({"PYSPARK_PYTHON": python}),
        summarize_errors(f"Spark could not start on {master}", log_path),
    ):
        yield
    # PySpark's own handler calls into Java, which fails in the middle of another call and once Spark has stopped.
    if threading.current_thread() is threading.main_thread() and previous_handler is not None:
        signal.signal(signal.SIGINT, previous_handler)


def _get_fast_worker_settings(private_directory: str) -> dict[str, str]:
    """Return settings that start workers from bytecode and use Unix sockets, since TCP delays each task by 40 ms."""
    settings = (
        {"spark.python.daemon.module": "sparkutils.executors.daemon"}
        if importlib.util.find_spec("pyspark.daemon")
        else {}
    )
    if len(os.fsencode(private_directory)) <= _MAX_SOCKET_DIRECTORY_BYTES:
        # Spark does not authenticate on these sockets, so their directory must be private to this user.
        settings |= {
            "spark.python.unix.domain.socket.enabled": "true",
            "spark.python.unix.domain.socket.dir": private_directory,
        }
    return settings


@contextmanager
def _open_gateway(log_path: Path, record_classes: bool) -> Iterator[Any]:
    from pyspark import SparkContext
    from pyspark.java_gateway import launch_gateway

    if is_submitted() or SparkContext._gateway:
        gateway = SparkContext._gateway or launch_gateway()
        with suppress(Exception):  # This uses Spark's internals. On failure, Spark's default logging applies.
            if not is_cluster_mode():  # A file on the node would be inaccessible to the user.
                _log_to_file(gateway.jvm, log_path)
        yield gateway
    else:
        with launch_embedded_jvm(log_path, record_classes=record_classes) as gateway:
            yield gateway


def _log_to_file(jvm: Any, log_path: Path) -> None:
    """Redirect the log of a JVM that spark-submit started, unless the user has configured logging."""
    # Spark would otherwise restore its default profile when it first logs. The arguments are isInterpreter and silent.
    jvm.org.apache.spark.SparkConf().initializeLogIfNecessary(False, True)
    log4j = jvm.org.apache.logging.log4j
    source = log4j.LogManager.getContext(False).getConfiguration().getConfigurationSource().getLocation()
    if source is None or "org/apache/spark/" in source:
        settings = log_path.with_name("log4j2.properties")
        settings.write_text(_LOG4J_TEMPLATE.format(log=log_path.as_posix()), encoding="raw_unicode_escape")
        log4j.core.config.Configurator.reconfigure(jvm.java.net.URI(settings.as_uri()))
