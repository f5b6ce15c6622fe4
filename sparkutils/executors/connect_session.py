"""Finds or opens a Spark Connect session."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from sparkutils.errors import JobError

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_URL_SCHEME = "sc://"
_SESSION_MODULE = "pyspark.sql.connect.session"
_CONNECT_TIMEOUT_SECONDS = 10


def is_connect_session(spark: "SparkSession") -> bool:
    """Return whether `spark` is a Spark Connect session."""
    return "connect" in type(spark).__module__


def is_connect_configured() -> bool:
    """Return whether this process has an open Connect session, or `SPARK_REMOTE` names a server."""
    return os.environ.get("SPARK_REMOTE", "").startswith(_URL_SCHEME) or _find_open_session() is not None


def uses_connect(master: str | None, spark: "SparkSession | None") -> bool:
    """Return whether Spark jobs run on Connect. `spark` decides, else `master`, else `is_connect_configured`."""
    if spark is not None:
        return is_connect_session(spark)
    return master.startswith(_URL_SCHEME) if master else is_connect_configured()


def strip_parameters(url: str) -> str:
    """Return the master `url` without its parameters, which may include a token."""
    return url.partition(";")[0].rstrip("/")


@contextmanager
def open_connect_session(url: str | None) -> Iterator["SparkSession"]:
    """Yield a Connect session, and close it on exit if it was opened here.

    Args:
        url: The server's `sc://` URL. The default is the process's open session, else `SPARK_REMOTE`.

    Raises:
        JobError: The client's libraries are missing, the URL is invalid, or the server does not answer.
    """
    if url is None and (open_session := _find_open_session()):
        yield open_session
        return
    url = url or os.environ["SPARK_REMOTE"]
    _wait_for_server(url)
    from pyspark.sql.connect.session import SparkSession

    session = SparkSession.builder.remote(url).create()
    try:
        yield session  # type: ignore[misc]
    finally:
        session.stop()


def _find_open_session() -> "SparkSession | None":
    if _SESSION_MODULE not in sys.modules:
        return None
    from pyspark.errors import PySparkRuntimeError

    try:
        return sys.modules[_SESSION_MODULE].SparkSession.active()
    except PySparkRuntimeError:
        return None


def _wait_for_server(url: str) -> None:
    """Check that the server accepts a connection. PySpark's client would retry in silence for over ten minutes."""
    from pyspark.errors import PySparkValueError

    try:
        # The client warns about recent versions of pandas, to which nothing is converted here.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            import grpc
            from pyspark.sql.connect import client
    except ImportError as error:
        raise JobError(f"Spark Connect needs the connect extra: pip install 'corpusvec[connect]' ({error})") from None
    builder_class: Any = getattr(client, "DefaultChannelBuilder", client.ChannelBuilder)  # Renamed in Spark 4.0.
    try:
        with builder_class(url).toChannel() as channel:
            grpc.channel_ready_future(channel).result(_CONNECT_TIMEOUT_SECONDS)
    except (PySparkValueError, ValueError):
        raise JobError(f"{strip_parameters(url)} is not of the form sc://HOST:PORT/;KEY=VALUE") from None
    except grpc.FutureTimeoutError:
        raise JobError(
            f"no Spark Connect server answered at {strip_parameters(url)} within {_CONNECT_TIMEOUT_SECONDS} s: "
            "check the URL, or pass --executor local to run without Spark"
        ) from None
