import os
from types import SimpleNamespace

import psutil
import pytest

from ellm_common import limits

GIB = 2**30


@pytest.fixture
def host(tmp_path, monkeypatch):
    """A host with 64 cores, 256 GiB and 8 GiB of swap. Call it with its cgroups' files."""
    memory = SimpleNamespace(total=256 * GIB, available=200 * GIB)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    monkeypatch.setattr(psutil, "swap_memory", lambda: SimpleNamespace(total=8 * GIB))
    monkeypatch.setattr(limits, "CGROUPS", tmp_path)
    monkeypatch.setattr(limits, "MEMBERSHIPS", tmp_path / "memberships")
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)

    def write(memberships, files):
        for name, value in {"memberships": memberships, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{value}\n")

    return write


def all_limits():
    sizes = limits.memory_limit(), limits.free_memory(), limits.swap_limit()
    return limits.core_limit(), *(size / GIB for size in sizes)


def test_without_cgroups_the_whole_machine_counts(host):
    assert all_limits() == (64, 256, 200, 8)


def test_the_tightest_of_nested_version_2_cgroups_holds(host):
    files = {
        "job/cpu.max": "250000 100000",
        "job/memory.max": 4 * GIB,
        "job/memory.current": 3 * GIB,
        "job/memory.stat": f"anon {2 * GIB}\nactive_file 0\ninactive_file {GIB}",
        "job/memory.swap.max": 0,
        "job/step/cpu.max": "max 100000",
        "job/step/memory.max": "max",
        "job/step/memory.current": GIB,
        "other/memory.max": GIB,
    }
    host("0::/job/step", files)
    assert all_limits() == (3, 4, 2, 0)


@pytest.mark.parametrize("mounted", ["docker/abc/", ""], ids=["the host's tree", "its own group"])
def test_version_1_cgroups_hold(host, mounted):
    files = {
        "cpu/cpu.cfs_quota_us": -1,
        "cpu/cpu.cfs_period_us": 100_000,
        f"cpu/{mounted}cpu.cfs_quota_us": 50_000,
        f"cpu/{mounted}cpu.cfs_period_us": 100_000,
        "memory/memory.limit_in_bytes": 2**63 - 4096,
        f"memory/{mounted}memory.limit_in_bytes": 4 * GIB,
        f"memory/{mounted}memory.usage_in_bytes": 3 * GIB,
        f"memory/{mounted}memory.stat": f"active_file 0\ntotal_active_file {2 * GIB}",
        f"memory/{mounted}memory.memsw.limit_in_bytes": 5 * GIB,
    }
    host("4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n1:name=systemd:/\n0::/", files)
    assert all_limits() == (1, 4, 3, 1)


def test_only_the_cores_that_the_process_is_bound_to_count(host, monkeypatch):
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda _: [4, 5])
    assert limits.core_limit() == 2


@pytest.mark.parametrize(
    ("variables", "cores", "gibibytes"),
    [
        ({"CPUS_ON_NODE": 8, "CPUS_PER_TASK": 4, "MEM_PER_NODE": 16384}, 4, 16),
        ({"CPUS_ON_NODE": 8, "MEM_PER_CPU": 1024}, 8, 8),
        ({"MEM_PER_NODE": 0}, 64, 256),
    ],
)
def test_a_slurm_job_has_what_it_asked_for(host, monkeypatch, variables, cores, gibibytes):
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    assert (limits.core_limit(), limits.memory_limit()) == (cores, gibibytes * GIB)
