"""Emulates the scheduler and a kubelet: runs each pod's container from the image, in a chroot on loopback.

It passes a container its arguments, variables and volumes, and reports its exit. It enforces no resource limits.
"""

import contextlib
import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil

from tests.kubernetes.image import BUILDAH, CHROOT, run_buildah

ADDRESS = "127.0.0.1"


class Node:
    def __init__(self, plane, directory):
        self.plane, self.directory = plane, directory
        self.pods, self._processes = {}, {}

    def read_log(self, name):
        return (self.directory / name / "log").read_text()

    @contextlib.contextmanager
    def start(self):
        stop = threading.Event()

        def watch():
            while not stop.wait(2):
                self._reconcile_pods({pod["metadata"]["name"]: pod for pod in self.plane.get("pods")["items"]})

        with ThreadPoolExecutor(1) as pool:
            watch_future = pool.submit(watch)
            try:
                yield self
            finally:
                stop.set()
                watch_future.exception()
                self._reconcile_pods({})
                watch_future.result()

    def _reconcile_pods(self, pods):
        for name in pods.keys() - self.pods.keys():
            self.pods[name] = pods[name]
            self._processes[name] = self._start_container(name, pods[name]["spec"])
            self._report_status(name, "Running", {"running": {}})
        for name, process in list(self._processes.items()):
            if name not in pods:
                for member in [*psutil.Process(process.pid).children(recursive=True), process]:
                    with contextlib.suppress(psutil.NoSuchProcess):
                        member.kill()
                process.wait()
            if (code := process.poll()) is not None:
                del self._processes[name]
                run_buildah("rm", name)
                self._report_status(name, "Failed" if code else "Succeeded", {"terminated": {"exitCode": code}})

    def _start_container(self, name, spec):
        [container] = spec["containers"]
        directory = self.directory / name
        directory.mkdir()
        run_buildah("from", "--pull-never", "--name", name, container["image"])
        entrypoint = json.loads(run_buildah("inspect", name))["OCIv1"]["config"]["Entrypoint"]
        options = [
            f"--env={variable['name']}={self._resolve_variable(name, variable)}" for variable in container["env"]
        ]
        volumes = {volume["name"]: volume for volume in spec["volumes"]}
        for mount in container["volumeMounts"]:
            volume_path = self._create_volume(volumes[mount["name"]], spec, directory / mount["name"])
            options.append(f"--volume={volume_path}:{mount['mountPath']}")
        options.append(f"--volume={self._create_volume({'emptyDir': {}}, spec, directory / 'tmp')}:/tmp")
        # Replaces the cluster's DNS, by which executors find the driver's service.
        services = [f"{service['metadata']['name']}.default.svc" for service in self.plane.get("services")["items"]]
        (directory / "hosts").write_text(" ".join([ADDRESS, "localhost", name, *services]) + "\n")
        options += [
            f"--hostname={name}",
            f"--volume={directory / 'hosts'}:/etc/hosts",
            f"--env=SPARK_LOCAL_IP={ADDRESS}",
        ]
        with (directory / "log").open("wb") as log:
            command = [*BUILDAH, "run", *CHROOT, *options, name, "--", *entrypoint, *container["args"]]
            return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def _resolve_variable(self, pod, variable):
        match variable.get("valueFrom"):
            case {"fieldRef": {"fieldPath": field}}:
                return {"status.podIP": ADDRESS, "metadata.name": pod}[field]
            case {"secretKeyRef": {"name": name, "key": key}}:
                return self.plane.read_secret(name, key)
        return variable.get("value", "")

    def _create_volume(self, volume, spec, volume_path):
        match volume:
            case {"configMap": {"name": name}}:
                self.plane.run_kubectl("wait", "--for=create", f"configmap/{name}")  # Spark makes it after the pod.
                files = self.plane.get("configmap", name).get("data", {})
            case {"projected": _}:
                token = self.plane.run_kubectl("create", "token", spec["serviceAccountName"]).strip()
                files = {"token": token, "ca.crt": self.plane.certificate.read_text(), "namespace": "default"}
            case {"emptyDir": _}:
                files = {}
        volume_path.mkdir()
        volume_path.chmod(0o777)
        for name, content in files.items():
            (volume_path / name).write_text(content)
        return volume_path

    def _report_status(self, name, phase, state):
        [container] = self.pods[name]["spec"]["containers"]
        status = {"phase": phase, "podIP": ADDRESS, "containerStatuses": [{"name": container["name"], "state": state}]}
        patch = json.dumps({"status": status})
        # The driver may have deleted the pod since.
        self.plane.run_kubectl(
            "patch", "pod", name, "--subresource=status", "--type=merge", "--patch", patch, check=False
        )
