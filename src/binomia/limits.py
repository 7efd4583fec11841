"""The cores and memory that this process may use: the machine's, less what a container, Slurm or `ulimit` withholds.

The libraries that count cores miss a limit set on a cgroup's ancestor, which is where Slurm and systemd set theirs.
"""

import functools
import math
import os
import sys
from pathlib import Path

_PROCESS_CGROUPS = Path("/proc/self/cgroup")
_CGROUP_MOUNT = Path("/sys/fs/cgroup")
_MEMORY_IF_UNKNOWN = 2**35
_ADDRESSES_FOR_A_THREAD = 2**29  # a thread each for us, Arrow and two OpenBLASes, with their stacks and buffers
_TASKS_FOR_A_THREAD = 8  # those four, and as many again for the user's other programs


def cores() -> int:
    """How many threads can usefully run at once."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quota, _, tasks = _cgroup_limits()
    most = min(
        allowed,
        quota,
        _slurm("CPUS_PER_TASK"),
        _slurm("CPUS_ON_NODE"),
        min(tasks, _ulimit("NPROC")) / _TASKS_FOR_A_THREAD,
        min(_ulimit("AS"), _ulimit("DATA")) / _ADDRESSES_FOR_A_THREAD,
    )
    return max(math.ceil(most), 1)


def memory() -> tuple[float, str | None]:
    """The most bytes, and what sets that limit if it isn't the hardware."""
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else None
    return min(
        (physical or _MEMORY_IF_UNKNOWN, None),
        (2**20 * min(_slurm("MEM_PER_NODE"), _slurm("MEM_PER_CPU") * _slurm("CPUS_ON_NODE")), "Slurm"),
        (_cgroup_limits()[1], "a cgroup"),
        (min(_ulimit("AS"), _ulimit("DATA")), "ulimit"),
        key=lambda limit: limit[0],
    )


def memory_in_words() -> str:
    size, source = memory()
    return f"this machine's memory ({size / 1e9:,.1f} GB{f', as limited by {source}' if source else ''})"


def _slurm(name: str) -> float:
    return _limit(os.environ.get(f"SLURM_{name}", ""))


def _ulimit(name: str) -> float:
    if sys.platform == "win32":
        return math.inf
    import resource

    return _limit(str(resource.getrlimit(getattr(resource, f"RLIMIT_{name}"))[0]))


def _limit(text: str) -> float:
    """No limit is variously spelled max, -1, 0 or not at all."""
    return (int(text) if text.isdecimal() else 0) or math.inf


@functools.cache
def _cgroup_limits() -> tuple[float, float, float]:
    """The least cores, bytes and tasks that this process's cgroups and their ancestors allow, in either version."""
    quota = size = tasks = math.inf
    for line in _read(_PROCESS_CGROUPS).splitlines():
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for folder in (_CGROUP_MOUNT / controllers / each for each in (group, *group.parents)):
            share = _read(folder / "cpu.max").split() or [
                _read(folder / f"cpu.cfs_{n}_us") for n in ("quota", "period")
            ]
            if share[0].isdecimal():
                quota = min(quota, int(share[0]) / int(share[1]))
            size = min(size, *(_limit(_read(folder / f"memory.{n}")) for n in ("max", "high", "limit_in_bytes")))
            tasks = min(tasks, _limit(_read(folder / "pids.max")))
    return quota, size, tasks


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes()).strip()
    except OSError:
        return ""
