"""Hadoop's NameNode, DataNode, ResourceManager and NodeManager on loopback, each in its own JVM."""

import json
import os
import random
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPException
from pathlib import Path
from xml.etree import ElementTree

from sparkutils.executors.jvm import get_java_home
from tests.hadoop.kerberos import REALM, Realm
from tests.servers import run_server, wait_until

JARS = Path(sys.prefix, "hadoop")
SERVICE = "warehouse"
USER = "analyst"
"""The submitting user. As on a real cluster, the daemons and containers run as a different user."""
_SUPERUSER = "hadoop"
_PRINCIPALS = {USER: USER, _SUPERUSER: f"{_SUPERUSER}/localhost", "HTTP": "HTTP/localhost"}
HOME = f"/user/{USER}"
BLOCK_BYTES = 1 << 20
# Variables that Python and its libraries may need in order to start, and to download the teacher.
_INHERITED_PREFIXES = "PATH", "LD_", "OPENBLAS_", "SSL_CERT_", "HF_ENDPOINT", "HF_HUB_DISABLE_", "HTTPS_PROXY"
_INHERITED_VARIABLES = {name: value for name, value in os.environ.items() if name.startswith(_INHERITED_PREFIXES)}
_ANY_PORT = "localhost:0"
_LOG4J = """\
log4j.rootLogger=INFO,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d %p %c{1}: %m%n
"""


def _iterate_free_addresses():
    """Yield free ports below the ephemeral range, so that no connection takes one before its daemon binds it."""
    for port in random.SystemRandom().sample(range(15000, 30000), 1000):
        with suppress(OSError):
            socket.create_server(("127.0.0.1", port)).close()
            yield f"localhost:{port}"


def _build_security_settings(keytab):
    principal = f"{_PRINCIPALS[_SUPERUSER]}@{REALM}"
    hdfs = {
        "dfs.block.access.token.enable": "true",
        "dfs.data.transfer.protection": "privacy",
        "dfs.encrypt.data.transfer.cipher.suites": "AES/CTR/NoPadding",
        "ignore.secure.ports.for.testing": "true",  # The DataNode would otherwise require HTTPS for its web pages.
        "dfs.web.authentication.kerberos.principal": f"{_PRINCIPALS['HTTP']}@{REALM}",
    }
    for daemon in "namenode", "datanode":
        hdfs |= {f"dfs.{daemon}.kerberos.principal": principal, f"dfs.{daemon}.keytab.file": keytab}
    yarn = {}
    for daemon in "resourcemanager", "nodemanager":
        yarn |= {f"yarn.{daemon}.principal": principal, f"yarn.{daemon}.keytab": keytab}
    return {"core-site": {"hadoop.security.authentication": "kerberos"}, "hdfs-site": hdfs, "yarn-site": yarn}


def _build_site_settings(directory, addresses):
    core = {
        "fs.defaultFS": f"hdfs://{SERVICE}",
        "fs.permissions.umask-mode": "027",
        "hadoop.tmp.dir": directory / "data",
        "hadoop.security.group.mapping": "org.apache.hadoop.security.NullGroupsMapping",
    }
    hdfs = {
        "dfs.nameservices": SERVICE,
        f"dfs.ha.namenodes.{SERVICE}": "one",
        f"dfs.namenode.rpc-address.{SERVICE}.one": next(addresses),
        f"dfs.namenode.http-address.{SERVICE}.one": next(addresses),
        f"dfs.client.failover.proxy.provider.{SERVICE}": (
            "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"
        ),
        **{f"dfs.datanode.{name}": _ANY_PORT for name in ("address", "ipc.address", "http.address")},
        "dfs.datanode.hostname": "localhost",
        "dfs.replication": 1,
        "dfs.namenode.redundancy.considerLoad": "false",
    }
    manager_addresses = "address", "scheduler.address", "resource-tracker.address", "admin.address", "webapp.address"
    forwarded_variables = "JAVA_HOME", "JAVA_TOOL_OPTIONS", "LANG", "NODE_PYTHON", "SPARK_LOCAL_IP"
    yarn = {
        **{f"yarn.resourcemanager.{name}": next(addresses) for name in manager_addresses},
        **{f"yarn.nodemanager.{name}": _ANY_PORT for name in ("address", "localizer.address", "webapp.address")},
        "yarn.resourcemanager.connect.retry-interval.ms": 500,
        "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": 200,
        "yarn.nodemanager.log-dirs": directory / "containers",
        "yarn.nodemanager.user-home-dir": "/dev/null/home",  # Like the default, but unwritable even for root.
        "yarn.nodemanager.env-whitelist": ",".join([*_INHERITED_VARIABLES, *forwarded_variables]),
        # Advertise enough resources for the profile, and disable the memory and disk checks.
        **dict.fromkeys(("yarn.nodemanager.resource.memory-mb", "yarn.scheduler.maximum-allocation-mb"), 1 << 18),
        **dict.fromkeys(("yarn.nodemanager.resource.cpu-vcores", "yarn.scheduler.maximum-allocation-vcores"), 64),
        **{f"yarn.nodemanager.{check}": "false" for check in ("pmem-check-enabled", "vmem-check-enabled")},
        "yarn.nodemanager.disk-health-checker.enable": "false",
        "yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage": 100,
    }
    queues = {"root.queues": "default", "root.default.capacity": 100, "maximum-am-resource-percent": 1}
    capacity = {f"yarn.scheduler.capacity.{name}": value for name, value in queues.items()}
    return {"core-site": core, "hdfs-site": hdfs, "yarn-site": yarn, "capacity-scheduler": capacity}


class Hadoop:
    def __init__(self, directory, *, secure):
        self.directory, self.conf = directory, directory / "conf"
        self.conf.mkdir()
        self._settings = {}
        addresses = _iterate_free_addresses()
        self.realm = Realm(directory / "realm", next(addresses).replace("localhost", "127.0.0.1")) if secure else None
        security_settings = _build_security_settings(self.realm.keytab) if secure else {}
        for name, settings in _build_site_settings(directory, addresses).items():
            settings.update(security_settings.get(name, {}))
            self._settings |= settings
            root = ElementTree.Element("configuration")
            for key, value in settings.items():
                entry = ElementTree.SubElement(root, "property")
                ElementTree.SubElement(entry, "name").text = key
                ElementTree.SubElement(entry, "value").text = str(value)
            ElementTree.ElementTree(root).write(self.conf / f"{name}.xml")
        self.namenode = self._settings[f"dfs.namenode.rpc-address.{SERVICE}.one"]
        (directory / "log4j.properties").write_text(_LOG4J)
        # Java then resolves this machine's name without DNS or /etc/hosts.
        (directory / "hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()}\n")
        java = f"-Djdk.net.hosts.file={directory / 'hosts'} -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"
        java += " -Djdk.lang.Process.launchMechanism=VFORK"  # YARN runs chmod on each of the archive's files.
        if secure:
            java += f" -Djava.security.krb5.conf={self.realm.configuration}"
        self.environment = {
            **_INHERITED_VARIABLES,
            "LANG": "C.UTF-8",
            "JAVA_HOME": get_java_home(),
            "JAVA_TOOL_OPTIONS": java,
            "SPARK_LOCAL_IP": "127.0.0.1",
        }

    def _build_java_command(self, main_class):
        path = f"{self.conf}:{self.directory}:{JARS}/*"
        opens = "--add-opens=java.base/java.lang=ALL-UNNAMED"
        return [Path(get_java_home(), "bin", "java"), "-Xmx512m", opens, "-cp", path, f"org.apache.hadoop.{main_class}"]

    def get_login_variables(self, user):
        """Return the environment variables with which a process authenticates as `user`."""
        return self.realm.get_variables(_PRINCIPALS[user]) if self.realm else {"HADOOP_USER_NAME": user}

    def _run(self, main_class, *arguments, user):
        command = [*self._build_java_command(main_class), *arguments]
        environment = self.environment | self.get_login_variables(user)
        result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300, check=False)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def run_dfs(self, *arguments, user=USER):
        """Run `hdfs dfs`, which is independent of the client under test."""
        return self._run("fs.FsShell", *arguments, user=user)

    def fetch_token(self, root, file):
        """Run `hdfs fetchdt`, which writes a delegation token for the file system `root` to `file`."""
        self._run("hdfs.tools.DelegationTokenFetcher", "-fs", root, "--renewer", _SUPERUSER, file, user=USER)

    def _read_jmx_bean(self, server, name):
        """Return a JMX bean, or an empty dict while the daemon is starting."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(f"http://{self._settings[server]}/jmx?qry=Hadoop:{name}", timeout=30) as response:
                return json.load(response)["beans"][0]
        except (OSError, HTTPException, ValueError, LookupError):
            time.sleep(0.5)
            return {}

    def _is_ready(self):
        storage = self._read_jmx_bean(
            f"dfs.namenode.http-address.{SERVICE}.one", "service=NameNode,name=FSNamesystemState"
        )
        nodes = self._read_jmx_bean(
            "yarn.resourcemanager.webapp.address", "service=ResourceManager,name=ClusterMetrics"
        )
        writable = storage.get("CapacityRemaining") and storage.get("FSState") == "Operational"
        return writable and nodes.get("NumActiveNMs")

    @contextmanager
    def start(self):
        # The nodes have Java and a bare Python, but no Hadoop settings, ticket, libhdfs or package of the project.
        nodes = self.environment | {"HADOOP_USER_NAME": _SUPERUSER, "NODE_PYTHON": sys._base_executable}
        daemons = (
            "hdfs.server.namenode.NameNode",
            "hdfs.server.datanode.DataNode",
            "yarn.server.resourcemanager.ResourceManager",
            "yarn.server.nodemanager.NodeManager",
        )
        with ExitStack() as stack:
            stack.callback(shutil.rmtree, self.directory / "data", ignore_errors=True)  # About 2 GB.
            if self.realm:
                stack.enter_context(self.realm.start(_PRINCIPALS.values()))
            self._run("hdfs.server.namenode.NameNode", "-format", user=_SUPERUSER)
            for main_class in daemons:
                stack.enter_context(
                    run_server(
                        self._build_java_command(main_class), self.directory / f"{main_class.split('.')[-1]}.log", nodes
                    )
                )
            try:
                wait_until(self._is_ready, timeout_seconds=300)
            except TimeoutError as error:
                for log in self.directory.glob("*.log"):
                    error.add_note(f"== {log.name}\n{log.read_text()[-3000:]}")
                raise
            self.run_dfs("-Dfs.permissions.umask-mode=022", "-mkdir", "-p", HOME, user=_SUPERUSER)
            self.run_dfs("-chown", USER, HOME, user=_SUPERUSER)
            yield self
