"""Authentication to a secured HDFS, from processes that have a delegation token or no credentials."""

import os
import subprocess
import sys

import pytest

from sparkutils.storage.location import Location
from tests.hadoop.daemons import SERVICE


@pytest.fixture(autouse=True)
def _require_kerberos(hadoop):
    if not hadoop.realm:
        pytest.skip("needs Kerberos: apt-get install krb5-kdc krb5-admin-server krb5-user")


def run_without_ticket(tmp_path, *arguments, **variables):
    environment = os.environ | {"KRB5CCNAME": f"FILE:{tmp_path / 'absent'}"} | variables
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("addressing", ["nameservice", "hostname"])
def test_delegation_token_is_used(hadoop, home, tmp_path, addressing):
    root = f"hdfs://{SERVICE if addressing == 'nameservice' else hadoop.namenode}"
    hadoop.fetch_token(root, tmp_path / "token")
    script = "import sys; from sparkutils.storage.location import Location; Location.parse(sys.argv[1]).write(b'text')"
    url = f"{root}{Location.parse(home).path}/file"
    result = run_without_ticket(tmp_path, "-c", script, url, HADOOP_TOKEN_FILE_LOCATION=str(tmp_path / "token"))
    assert result.returncode == 0, result.stderr
    assert Location.parse(f"{home}/file").read() == b"text"


def test_missing_ticket_message(home, tmp_path):
    result = run_without_ticket(tmp_path, "-m", "corpusvec", "status", home)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert home in line
    assert "kinit" in line
