"""Counts the cores and memory that this process may use: in a container or a job, not the host's.

Ray and joblib read only the topmost cgroup, whereas Slurm and systemd limit a nested one.
"""

import math
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIPS = Path("/proc/self/cgroup")


def core_limit() -> int:
    """Counts the cores that this process may keep busy, which is at least one."""
    process = psutil.Process()
    limits = [os.cpu_count() or 1, *_slurm("CPUS_PER_TASK"), *_slurm("CPUS_ON_NODE")]
    if hasattr(process, "cpu_affinity"):  # macOS has none
        limits.append(len(process.cpu_affinity()))
    for group in _cgroups("cpu"):
        match _numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period]:
                limits.append(math.ceil(quota / period))
    return min(limits)


def memory_limit() -> int:
    """Counts the bytes of memory, without swap, that this process and its children may hold."""
    limits = [psutil.virtual_memory().total, *_slurm_memory()]
    for group in _cgroups("memory"):
        limits += _numbers(group, "memory.max", "memory.limit_in_bytes")
    return min(limits)


def free_memory() -> int:
    """Counts the bytes within `memory_limit` that are unused, or only hold cached files."""
    free = [psutil.virtual_memory().available, memory_limit()]
    for group in _cgroups("memory"):
        limits = _numbers(group, "memory.max", "memory.limit_in_bytes")
        usages = _numbers(group, "memory.current", "memory.usage_in_bytes")
        if limits and usages:
            free.append(limits[0] - usages[0] + _cached_bytes(group))
    return max(0, min(free))


def swap_limit() -> int:
    """Counts the bytes of swap that this process may use besides `memory_limit`."""
    limits = [psutil.swap_memory().total]
    for group in _cgroups("memory"):
        limits += _numbers(group, "memory.swap.max")
        for with_memory in _numbers(group, "memory.memsw.limit_in_bytes"):
            limits.append(with_memory - memory_limit())
    return min(limits)


def _cgroups(controller: str) -> Iterator[Path]:
    """Yields the folders of this process's cgroup and of those above it, whose limits all hold."""
    for line in _read(MEMBERSHIPS).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers:  # version 2 has one tree for all controllers
            tree = CGROUPS
        elif controller in controllers.split(","):
            tree = CGROUPS / controller
        else:
            continue
        group = Path(name.lstrip("/"))
        yield from (tree / each for each in (group, *group.parents))


def _numbers(group: Path, *files: str) -> list[int]:
    """Reads the numbers in a cgroup's files, without `max` and -1, which stand for no limit."""
    words = [word for file in files for word in _read(group / file).split()]
    return [int(word) for word in words if word.isdigit()]


def _cached_bytes(group: Path) -> int:
    counts = dict(line.split() for line in _read(group / "memory.stat").splitlines())
    prefix = "total_" if "total_active_file" in counts else ""  # version 1's sums with subgroups
    return sum(int(counts.get(prefix + kind, 0)) for kind in ("active_file", "inactive_file"))


def _read(path: Path) -> str:
    """Reads a file that this system, or this version of cgroups, may not have."""
    try:
        return path.read_text()
    except OSError:
        return ""


def _slurm(name: str) -> list[int]:
    """Reads the limit in one of Slurm's variables, if there is one. Zero stands for none."""
    value = os.environ.get(f"SLURM_{name}", "")
    return [int(value)] if value.isdigit() and int(value) else []


def _slurm_memory() -> list[int]:
    cores = _slurm("CPUS_ON_NODE") or _slurm("CPUS_PER_TASK") or [1]
    mebibytes = _slurm("MEM_PER_NODE") or [each * cores[0] for each in _slurm("MEM_PER_CPU")]
    return [each * 2**20 for each in mebibytes]
