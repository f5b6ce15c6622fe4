"""Reads the limits of this process's control groups (v1, v2 or both) and of their ancestors. See cgroups(7)."""

import os
import re
from functools import cache
from pathlib import Path, PurePosixPath

_PROC_SELF = Path("/proc/self")
_OCTAL_ESCAPE = re.compile(r"\\([0-7]{3})")


def read_cpu_quotas() -> list[float]:
    """Return each CPU quota that applies to this process, as a number of cores."""
    quotas = []
    for directory in _find_cgroup_directories(_PROC_SELF, "cpu"):
        version_1_text = f"{_read_text(directory / 'cpu.cfs_quota_us')} {_read_text(directory / 'cpu.cfs_period_us')}"
        # Without a quota, v2 has "max" and v1 has -1.
        if match := re.fullmatch(r"(\d+) (\d+)", _read_text(directory / "cpu.max") or version_1_text):
            quotas.append(int(match[1]) / int(match[2]))
    return quotas


def read_memory_limits() -> list[int]:
    """Return each memory limit that applies to this process, in bytes. In v1, no limit reads as a very large one."""
    limits = []
    for directory in _find_cgroup_directories(_PROC_SELF, "memory"):
        limits += [_read_text(directory / "memory.max"), _read_text(directory / "memory.limit_in_bytes")]
        # This v1 statistic includes the ancestors that a container's mount hides.
        limits += re.findall(r"hierarchical_memory_limit (\d+)", _read_text(directory / "memory.stat"))
    return [int(limit) for limit in limits if limit.isdecimal()]


@cache
def _find_cgroup_directories(proc_directory: Path, controller: str) -> list[Path]:
    """Find the process's cgroup and its visible ancestors, in each mounted hierarchy that may have `controller`."""
    cgroup_by_filesystem = {}
    for line in _read_text(proc_directory / "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            cgroup_by_filesystem["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    directories = []
    for line in _read_text(proc_directory / "mountinfo").split("\n"):
        mount_fields, _, filesystem_fields = line.partition(" - ")
        filesystem = filesystem_fields.partition(" ")[0]
        options = filesystem_fields.rpartition(" ")[2].split(",")
        if filesystem not in cgroup_by_filesystem or (filesystem == "cgroup" and controller not in options):
            continue
        root, mount_point = map(_decode_octal_escapes, mount_fields.split(" ")[3:5])
        cgroup = cgroup_by_filesystem[filesystem]
        if cgroup.is_relative_to(root) and ".." not in cgroup.parts:  # Otherwise the mount shows another subtree.
            relative_path = cgroup.relative_to(root)
            directories += [Path(mount_point, path) for path in (relative_path, *relative_path.parents)]
    return directories


def _decode_octal_escapes(field: str) -> str:
    return _OCTAL_ESCAPE.sub(lambda match: chr(int(match[1], 8)), field)


def _read_text(path: Path) -> str:
    """Return the stripped content, or an empty string if this system or cgroup version does not expose the file."""
    try:
        return os.fsdecode(path.read_bytes()).strip()
    except OSError:
        return ""
