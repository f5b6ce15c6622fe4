"""A real kube-apiserver and etcd on loopback, with RBAC authorization."""

import base64
import contextlib
import json
import os
import ssl
import subprocess
import sys
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from tests.servers import find_free_port, run_server, wait_until

PROGRAMS = Path(sys.prefix, "programs", "bin")
_TOKEN = "only-for-this-test"


@dataclass
class ControlPlane:
    url: str
    certificate: Path
    kubeconfig: Path

    def run_kubectl(self, *arguments, check=True):
        command = [PROGRAMS / "kubectl", "--kubeconfig", self.kubeconfig, "--cache-dir", self.kubeconfig.parent]
        return subprocess.run([*command, *arguments], stdout=subprocess.PIPE, text=True, check=check).stdout

    def is_ready(self):
        ssl_context = ssl.create_default_context(cafile=self.certificate)
        return urllib.request.urlopen(f"{self.url}/readyz", context=ssl_context).status == 200

    def get(self, *arguments):
        return json.loads(self.run_kubectl("get", *arguments, "--output", "json"))

    def read_secret(self, name, key):
        return base64.b64decode(self.get("secret", name)["data"][key]).decode()


@contextlib.contextmanager
def start_control_plane(directory):
    client_url = f"http://127.0.0.1:{find_free_port()}"
    peer_url = f"http://127.0.0.1:{find_free_port()}"
    port = find_free_port()
    plane = ControlPlane(f"https://127.0.0.1:{port}", directory / "apiserver.crt", directory / "kubeconfig")
    cluster = {"server": plane.url, "certificate-authority": str(plane.certificate)}
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": _TOKEN}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    plane.kubeconfig.write_text(json.dumps(kubeconfig))
    (directory / "tokens.csv").write_text(f"{_TOKEN},admin,admin,system:masters\n")
    subprocess.run(["openssl", "genrsa", "-out", directory / "accounts.key", "2048"], check=True)
    etcd = [
        f"--listen-client-urls={client_url}",
        f"--advertise-client-urls={client_url}",
        f"--listen-peer-urls={peer_url}",
    ]
    apiserver = [
        f"--etcd-servers={client_url}",
        "--feature-gates=WatchList=false",  # It needs a newer etcd than conda-forge has.
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",  # The reconciler rejects a loopback address.
        f"--secure-port={port}",
        f"--cert-dir={directory}",
        "--token-auth-file=tokens.csv",
        "--authorization-mode=RBAC",
        "--service-cluster-ip-range=10.0.0.0/24",
        f"--service-account-issuer={plane.url}",
        "--service-account-key-file=accounts.key",
        "--service-account-signing-key-file=accounts.key",
    ]
    with (
        run_server([PROGRAMS / "etcd", *etcd], directory / "etcd.log", os.environ),
        run_server([PROGRAMS / "kube-apiserver", *apiserver], directory / "apiserver.log", os.environ),
    ):
        wait_until(plane.is_ready)
        yield plane
