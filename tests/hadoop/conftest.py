import os

import pytest

from sparkutils.storage.stores import open_filesystem
from tests.hadoop import kerberos
from tests.hadoop.daemons import HOME, USER, Hadoop


@pytest.fixture(scope="session", autouse=True)
def hadoop(tmp_path_factory):
    """Yield the cluster, as `USER`. It uses Kerberos if the KDC is installed, unless `AUTHENTICATION` is `simple`."""
    secure = kerberos.IS_INSTALLED and os.environ.get("AUTHENTICATION") != "simple"
    with (
        Hadoop(tmp_path_factory.mktemp("hadoop"), secure=secure).start() as hadoop,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name, value in hadoop.get_login_variables(USER).items():
            patch.setenv(name, value)
        yield hadoop


@pytest.fixture
def home(hadoop, spark_executor, monkeypatch, request):
    """Return the URL of a new HDFS directory, and configure this process like a user's shell."""
    assert spark_executor.slots  # Start Spark first, so its workers get Hadoop's settings only from the driver.
    monkeypatch.setenv("HADOOP_CONF_DIR", str(hadoop.conf))
    open_filesystem.cache_clear()
    return f"hdfs://{HOME}/{request.node.name.replace('[', '-').rstrip(']')}"
