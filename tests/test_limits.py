import resource

import pytest

import binomia as bn
from binomia import limits
from binomia.checks import thread_count

GIB = 2**30


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    """A synthetic machine with 64 cores and 256 GiB, to which a test adds limits."""

    def limit(cgroups="", files=(), slurm=(), ulimits=()):
        (tmp_path / "cgroup").write_text(cgroups)
        for name, text in dict(files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        monkeypatch.setattr("os.environ", {f"SLURM_{name}": str(value) for name, value in dict(slurm).items()})
        monkeypatch.setattr(resource, "getrlimit", lambda kind: (dict(ulimits).get(kind, -1), -1))
        limits._cgroup_limits.cache_clear()

    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr("os.sysconf", {"SC_PAGE_SIZE": 4096, "SC_PHYS_PAGES": 2**26}.get)
    monkeypatch.setattr(limits, "_PROCESS_CGROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(limits, "_CGROUP_MOUNT", tmp_path)
    yield limit
    limits._cgroup_limits.cache_clear()


V1 = "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n1:name=systemd:/"
V1_PERIOD = {"cpu,cpuacct/cpu.cfs_period_us": 100_000}
CASES = {
    "none": ({}, 64, 256),
    "v2 without limits": ({"cgroups": "0::/", "files": {"cpu.max": "max 100000", "memory.max": "max"}}, 64, 256),
    "v2 container": ({"cgroups": "0::/", "files": {"cpu.max": "150000 100000", "memory.max": 2 * GIB}}, 2, 2),
    "v2 ancestor": (
        {
            "cgroups": "0::/job/step",
            "files": {"job/cpu.max": "400000 100000", "job/step/cpu.max": "max 100000", "job/memory.high": 3 * GIB},
        },
        4,
        3,
    ),
    "v2 tasks": ({"cgroups": "0::/", "files": {"pids.max": 40}}, 5, 256),
    "v1 container": (
        {
            "cgroups": V1,
            "files": V1_PERIOD | {"cpu,cpuacct/cpu.cfs_quota_us": 50_000, "memory/memory.limit_in_bytes": GIB},
        },
        1,
        1,
    ),
    "v1 without limits": (
        {
            "cgroups": V1,
            "files": V1_PERIOD | {"cpu,cpuacct/cpu.cfs_quota_us": -1, "memory/memory.limit_in_bytes": 2**63 - 4096},
        },
        64,
        256,
    ),
    "Slurm --mem": ({"slurm": {"CPUS_PER_TASK": 4, "CPUS_ON_NODE": 8, "MEM_PER_NODE": 6144}}, 4, 6),
    "Slurm --mem-per-cpu": ({"slurm": {"CPUS_ON_NODE": 3, "MEM_PER_CPU": 2048}}, 3, 6),
    "Slurm --mem=0": ({"slurm": {"MEM_PER_NODE": 0}}, 64, 256),
    "ulimit -v": ({"ulimits": {resource.RLIMIT_AS: 4 * GIB}}, 8, 4),
    "ulimit -d -u": ({"ulimits": {resource.RLIMIT_DATA: 4 * GIB, resource.RLIMIT_NPROC: 24}}, 3, 4),
}


@pytest.mark.parametrize(("settings", "cores", "gibibytes"), CASES.values(), ids=CASES)
def test_the_tightest_limit_holds(machine, settings, cores, gibibytes):
    machine(**settings)
    assert (thread_count(None), limits.memory()[0], thread_count(100)) == (cores, gibibytes * GIB, 100)


def test_a_result_too_large_for_the_job_is_refused(machine):
    machine(slurm={"MEM_PER_NODE": 1000})
    with pytest.raises(bn.InputError, match=r"0\.8 GB, over half .* \(1\.0 GB, as limited by Slurm\)"):
        bn.Beta(1, 1).sample(10**8)
