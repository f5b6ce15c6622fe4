"""A Kerberos realm on loopback, served by MIT's key distribution center (KDC)."""

import os
import shutil
import subprocess
from contextlib import contextmanager

from tests.servers import run_server, wait_until

REALM = "CLUSTER.TEST"
_SEARCH_PATH = f"{os.environ['PATH']}:/usr/sbin"
IS_INSTALLED = all(shutil.which(name, path=_SEARCH_PATH) for name in ("krb5kdc", "kdb5_util", "kadmin.local", "kinit"))
_CONFIGURATION = """\
[libdefaults]
default_realm = {realm}
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
qualify_shortname = ""
udp_preference_limit = 1
[realms]
{realm} = {{
  kdc = {address}
  kdc_listen = {address}
  kdc_tcp_listen = {address}
  database_name = {directory}/principals
  key_stash_file = {directory}/stash
}}
"""


class Realm:
    def __init__(self, directory, address):
        directory.mkdir()
        self._directory = directory
        self.configuration = directory / "krb5.conf"
        self.configuration.write_text(_CONFIGURATION.format(realm=REALM, address=address, directory=directory))
        self.keytab = directory / "keytab"
        self._environment = {
            "PATH": _SEARCH_PATH,
            **dict.fromkeys(("KRB5_CONFIG", "KRB5_KDC_PROFILE"), str(self.configuration)),
        }

    def _run(self, *command, check=True):
        return subprocess.run(command, env=self._environment, capture_output=True, timeout=60, check=check)

    def _get_cache_name(self, principal):
        return f"FILE:{self._directory / principal.partition('/')[0]}.cache"

    def get_variables(self, principal):
        """Return the environment variables of a shell in which `principal` has run `kinit`."""
        return {"KRB5_CONFIG": str(self.configuration), "KRB5CCNAME": self._get_cache_name(principal)}

    def _obtain_ticket(self, principal):
        command = "kinit", "-k", "-t", self.keytab, "-c", self._get_cache_name(principal), principal
        return self._run(*command, check=False).returncode == 0

    @contextmanager
    def start(self, principals):
        """Create `principals` with keys in `keytab`, start the KDC, and obtain a ticket for each of them."""
        self._run("kdb5_util", "create", "-s", "-P", "only-for-this-test")
        for principal in principals:
            self._run("kadmin.local", "addprinc", "-randkey", principal)
        self._run("kadmin.local", "ktadd", "-k", self.keytab, *principals)
        with run_server(["krb5kdc", "-n"], self._directory / "kdc.log", self._environment):
            wait_until(lambda: all(map(self._obtain_ticket, principals)))
            yield
