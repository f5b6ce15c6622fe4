"""Builds the shipped Dockerfile with Buildah, on a Debian from debootstrap, so that no daemon or registry is needed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
IMAGE = "localhost/corpusvec"
BASE = "docker.io/library/debian:12"
STORE = Path(sys.prefix, "images")
BUILDAH = ["buildah", "--root", STORE / "layers", "--runroot", STORE / "run", "--storage-driver", "overlay"]
CHROOT = ["--isolation", "chroot"]
_LOCAL_CERTIFICATES = "usr/local/share/ca-certificates"


def run_buildah(*arguments):
    return subprocess.check_output([*BUILDAH, *arguments], text=True).strip()


def build_base_image():
    container = run_buildah("from", "scratch")
    root = Path(run_buildah("mount", container))
    subprocess.run(["debootstrap", "--variant=minbase", "bookworm", root], check=True)
    # Behind a proxy that signs for other hosts, the build must trust what this machine trusts.
    shutil.copytree(Path("/", _LOCAL_CERTIFICATES), root / _LOCAL_CERTIFICATES, dirs_exist_ok=True)
    run_buildah(
        "config", "--env", f"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:{os.defpath}", container
    )
    run_buildah("commit", "--rm", container, BASE)


def build_image():
    if BASE not in run_buildah("images", "--format", "{{.Name}}:{{.Tag}}"):
        build_base_image()
    options = ["--layers", "--force-rm", "--pull-never", "--file", ROOT / "kubernetes/Dockerfile", "--tag", IMAGE]
    subprocess.run([*BUILDAH, "build", *CHROOT, *options, ROOT], check=True)
    run_buildah("rmi", "--prune")


if __name__ == "__main__":
    build_image()
