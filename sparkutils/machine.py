"""The CPU and memory limits of this process: the minimum of the hardware's, its cgroups' and its scheduler's."""

import os
import re
from collections.abc import Mapping
from functools import cache

import psutil

from sparkutils import cgroups
from sparkutils.spark_settings import get_spark_settings, is_yarn_cluster_mode

_MEBIBYTE = 1 << 20
_SPARK_SIZE = re.compile(r"(\d+)(?:([kmgtp])b?|(b))?")


def get_cpu_count() -> int:
    """Return the number of cores that this process may use, which is at least 1."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    limits += [max(1, round(quota)) for quota in cgroups.read_cpu_quotas()]
    limits.append(_get_slurm_value("SLURM_CPUS_ON_NODE"))
    limits.append(int(_get_yarn_driver_settings().get("spark.driver.cores", 0)))
    return min(limit for limit in limits if limit > 0)


def get_memory_limit_bytes() -> int:
    """Return the number of bytes of memory that this process and its workers may use together."""
    limits = [psutil.virtual_memory().total, *cgroups.read_memory_limits()]
    limits.append(_get_slurm_value("SLURM_MEM_PER_NODE") * _MEBIBYTE)
    limits.append(_get_slurm_value("SLURM_MEM_PER_CPU") * _get_slurm_value("SLURM_CPUS_ON_NODE") * _MEBIBYTE)
    if settings := _get_yarn_driver_settings():
        limits.append(_compute_driver_container_bytes(settings))
    return min(limit for limit in limits if limit > 0)


def _get_slurm_value(name: str) -> int:
    """Read part of the job's allocation, which Slurm may enforce by polling instead of cgroups. 0 means no limit."""
    value = os.environ.get(name, "")
    return int(value) if value.isdecimal() else 0


@cache
def _get_yarn_driver_settings() -> dict[str, str]:
    """Return Spark's settings if this is a driver in a YARN container, and otherwise none.

    By default YARN enforces a container's size by polling. Kubernetes always uses cgroups, so it needs no such case.
    """
    return get_spark_settings() if is_yarn_cluster_mode() else {}


def _compute_driver_container_bytes(settings: Mapping[str, str]) -> int:
    """Compute the size that Spark requests for the driver's container: the JVM's heap plus the overhead."""
    heap_bytes = _parse_spark_size(settings.get("spark.driver.memory", "1g"))
    if overhead := settings.get("spark.driver.memoryOverhead"):
        return heap_bytes + _parse_spark_size(overhead)
    overhead_factor = float(settings.get("spark.driver.memoryOverheadFactor", 0.1))
    min_overhead_bytes = _parse_spark_size(settings.get("spark.driver.minMemoryOverhead", "384m"))
    return heap_bytes + max(int(overhead_factor * heap_bytes), min_overhead_bytes)


def _parse_spark_size(size: str) -> int:
    """Convert a size that Spark has accepted, such as `2g` or `512mb`, to bytes. The default unit is MiB."""
    [(number, prefix, byte_unit)] = _SPARK_SIZE.findall(size.lower())
    return int(number) << 10 * "bkmgtp".index(prefix or byte_unit or "m")
