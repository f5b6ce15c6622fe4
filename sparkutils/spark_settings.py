"""Reads how the user has set up Spark, without starting it."""

import inspect
import os
import sys

_SPARK_VARIABLES = ("SPARK_HOME", "SPARK_CONF_DIR", "PYSPARK_SUBMIT_ARGS")


def is_submitted() -> bool:
    """Return whether spark-submit started this process."""
    return "PYSPARK_GATEWAY_PORT" in os.environ


def is_spark_configured() -> bool:
    """Return whether the user has set up Spark: by spark-submit, a running SparkContext or an environment variable."""
    if is_submitted() or any(map(os.environ.get, _SPARK_VARIABLES)):
        return True
    if "pyspark" not in sys.modules:
        return False
    from pyspark import SparkContext

    return not has_known_internals() or SparkContext._active_spark_context is not None


def is_cluster_mode() -> bool:
    """Return whether this driver runs on a cluster node."""
    settings = get_spark_settings() if is_submitted() else {}
    # A driver's pod submits the job again, in client mode.
    return (
        settings.get("spark.submit.deployMode") == "cluster"
        or settings.get("spark.kubernetes.submitInDriver") == "true"
    )


def is_yarn_cluster_mode() -> bool:
    """Return whether this driver runs in a YARN container."""
    return is_cluster_mode() and get_spark_settings().get("spark.master") == "yarn"


def get_spark_settings() -> dict[str, str]:
    """Return the settings of this process's SparkContext or of spark-submit, or an empty dict if there is neither."""
    if not is_submitted() and "pyspark" not in sys.modules:
        return {}
    from pyspark import SparkConf, SparkContext, TaskContext

    if TaskContext.get():
        return {}
    if not has_known_internals():
        return dict((SparkContext.getOrCreate().getConf() if is_submitted() else SparkConf()).getAll())
    if is_submitted():
        SparkContext._ensure_initialized()
    active_context = SparkContext._active_spark_context
    return dict((active_context.getConf() if active_context else SparkConf()).getAll())


def has_known_internals() -> bool:
    """Return whether PySpark has the private API that is used for faster startup and for logging to a file."""
    from pyspark import SparkConf, SparkContext

    try:
        from pyspark.java_gateway import launch_gateway
    except ImportError:
        return False
    attributes = ("_active_spark_context", "_gateway", "_jvm", "_ensure_initialized")
    parameters = {launch_gateway: "popen_kwargs", SparkConf: "_jvm", SparkContext: "gateway"}
    return all(hasattr(SparkContext, name) for name in attributes) and all(
        name in inspect.signature(function).parameters  # type: ignore[arg-type]
        for function, name in parameters.items()
    )
