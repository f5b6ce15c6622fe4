"""Hosts that have their own network, mount and UTS namespaces, on a bridge in this process's network namespace.

The namespaces are anonymous, so they disappear with their processes.
"""

import socket
import subprocess
from contextlib import contextmanager

from tests.servers import run_server, wait_until

DRIVER_ADDRESS = "10.77.0.1"
# Arguments: the host's name, its address, its disk, the directory that the disk replaces, and the command.
_BOOT_SCRIPT = """\
set -e
name=$1 address=$2 disk=$3 mount_point=$4
shift 4
hostname "$name"
mount --bind "$disk" "$mount_point"
mount -t tmpfs tmpfs /dev/shm
for path in / /tmp "$SPARK_HOME"; do mount -o remount,bind,ro "$(findmnt -fno TARGET -T "$path")"; done
cd "$mount_point"
ip link add eth0 type veth peer name "$name" netns "$PPID"
ip address add "$address/24" dev eth0
ip link set lo up
ip link set eth0 up
until [ -e connected ]; do sleep 0.1; done
exec "$@"
"""


def _run_ip(*arguments):
    subprocess.run(["ip", *arguments], check=True)


def create_bridge():
    """Create the bridge. This process must be in a new network namespace, which has only the loopback interface."""
    assert not subprocess.check_output(["ip", "route"]), "run these tests with `make test-network`"
    _run_ip("link", "add", "bridge0", "type", "bridge")
    _run_ip("address", "add", f"{DRIVER_ADDRESS}/24", "dev", "bridge0")
    for interface in "lo", "bridge0":
        _run_ip("link", "set", interface, "up")


class Host:
    """A host that sees the machine's software read-only, and its own `disk` in place of all files in `mount_point`."""

    def __init__(self, number, mount_point):
        self.name = f"host{number}"
        self.address = f"10.77.0.{10 + number}"
        self.disk = mount_point / self.name
        self.disk.mkdir()
        self._mount_point = mount_point

    @contextmanager
    def start(self, command, environment):
        boot = "unshare", "--net", "--mount", "--uts", "sh", "-c", _BOOT_SCRIPT, "boot"
        arguments = self.name, self.address, self.disk, self._mount_point
        with run_server([*boot, *arguments, *command], self._mount_point / f"{self.name}.log", environment):
            wait_until(lambda: socket.if_nametoindex(self.name))
            _run_ip("link", "set", self.name, "master", "bridge0", "up")
            (self.disk / "connected").touch()
            yield self

    def disconnect(self):
        """Drop all of the host's packets. Its processes keep running, and no connection is reset."""
        _run_ip("link", "set", self.name, "nomaster")
