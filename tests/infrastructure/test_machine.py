"""CPU and memory limits, from the files and variables that cgroups, Slurm and YARN provide."""

import os
from types import SimpleNamespace

import psutil
import pytest

from sparkutils import cgroups, machine, spark_settings

MIB = 1 << 20
GIB = 1 << 30


@pytest.fixture(autouse=True)
def _large_host(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=256 * GIB))
    monkeypatch.setattr(cgroups, "_PROC_SELF", tmp_path)
    monkeypatch.setattr(os, "environ", {})
    machine._get_yarn_driver_settings.cache_clear()
    yield
    machine._get_yarn_driver_settings.cache_clear()


def write_files(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(f"{content}\n")


def get_limits():
    return machine.get_cpu_count(), machine.get_memory_limit_bytes()


def test_host_without_cgroups():
    assert get_limits() == (64, 256 * GIB)


def test_cgroup_v2_takes_minimum_over_ancestors(tmp_path):
    files = {
        "cgroup": "0::/slurm/job:1/step",
        "mountinfo": rf"30 23 0:26 / {tmp_path}/cgroup\040fs rw shared:4 - cgroup2 cgroup2 rw,nsdelegate",
        "cgroup fs/slurm/memory.max": 8 * GIB,
        "cgroup fs/slurm/cpu.max": "300000 100000",
        "cgroup fs/slurm/job:1/memory.max": 4 * GIB,
        "cgroup fs/slurm/job:1/step/memory.max": "max",
        "cgroup fs/slurm/job:1/step/cpu.max": "max 100000",
        "cgroup fs/slurm/other/memory.max": GIB,
    }
    write_files(tmp_path, files)
    assert get_limits() == (3, 4 * GIB)


def test_cgroup_v1_with_separate_hierarchies(tmp_path):
    files = {
        "cgroup": "5:cpuset:/other\n4:memory:/yarn/container\n1:cpu,cpuacct:/yarn/container\n0::/",
        "mountinfo": f"37 36 0:33 / {tmp_path}/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
        f"40 36 0:36 / {tmp_path}/memory rw - cgroup cgroup rw,memory",
        "memory/memory.limit_in_bytes": 9223372036854771712,
        "memory/yarn/container/memory.limit_in_bytes": 2 * GIB,
        "cpu/yarn/cpu.cfs_quota_us": 40000,
        "cpu/yarn/cpu.cfs_period_us": 100000,
        "cpu/yarn/container/cpu.cfs_quota_us": -1,
        "cpu/yarn/container/cpu.cfs_period_us": 100000,
    }
    write_files(tmp_path, files)
    assert get_limits() == (1, 2 * GIB)


def test_cgroup_v1_limit_of_hidden_ancestor(tmp_path):
    files = {
        "cgroup": "4:memory:/pod/container",
        "mountinfo": f"40 36 0:36 /pod/container {tmp_path}/memory ro - cgroup cgroup rw,memory",
        "memory/memory.limit_in_bytes": 9223372036854771712,
        "memory/memory.stat": f"cache 0\nhierarchical_memory_limit {GIB}",
    }
    write_files(tmp_path, files)
    assert get_limits() == (64, GIB)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"SLURM_MEM_PER_NODE": "4096"}, 4 * GIB),
        ({"SLURM_MEM_PER_CPU": "512"}, 2 * GIB),
        ({"SLURM_MEM_PER_NODE": "0"}, 256 * GIB),
    ],
)
def test_slurm_allocation(variables, expected):
    os.environ.update(variables, SLURM_CPUS_ON_NODE="4")
    assert get_limits() == (4, expected)


@pytest.mark.parametrize(
    ("mode", "driver_settings", "expected"),
    [
        ("cluster", {}, (64, 1408 * MIB)),
        ("cluster", {"memory": "2G", "memoryOverhead": "32gb", "cores": "16"}, (16, 34 * GIB)),
        ("cluster", {"memory": "512m", "memoryOverhead": "1536"}, (64, 2 * GIB)),
        ("cluster", {"memory": "10g"}, (64, 11 * GIB)),
        ("cluster", {"memory": "4g", "memoryOverheadFactor": "0.5"}, (64, 6 * GIB)),
        ("client", {"memory": "2g", "cores": "1"}, (64, 256 * GIB)),
    ],
)
def test_yarn_driver_container(monkeypatch, mode, driver_settings, expected):
    settings = {f"spark.driver.{key}": value for key, value in driver_settings.items()}
    settings |= {"spark.master": "yarn", "spark.submit.deployMode": mode}
    monkeypatch.setattr(spark_settings, "is_submitted", lambda: True)
    monkeypatch.setattr(spark_settings, "get_spark_settings", settings.copy)
    monkeypatch.setattr(machine, "get_spark_settings", settings.copy)
    assert get_limits() == expected
