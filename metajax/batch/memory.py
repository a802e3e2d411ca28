"""Refusing a run that cannot fit in memory."""

import contextlib
import math
from pathlib import Path

import jax
import psutil

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For each version of Linux's control groups: its controller, and the file that holds the limit.
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}


def check_memory(each_device: int, advice: str, *, host: int = 0) -> None:
    """Refuse at once a run that needs these many bytes, if they are not there."""
    needed, there = host, host_memory()
    if jax.default_backend() == "cpu":
        needed += each_device * jax.local_device_count()
    elif each_device > (
        limit := (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", math.inf)
    ):
        needed, there = each_device, limit
    if needed > there:
        raise ValueError(
            f"this needs about {needed / 2**30:,.1f} GiB of memory, "
            f"and there are {there / 2**30:,.1f}: {advice}"
        )


def host_memory() -> int:
    """The machine's bytes, or fewer if a container, a scheduler or `ulimit` holds this job."""
    limits = [psutil.virtual_memory().total]
    if psutil.LINUX:
        kinds = psutil.RLIMIT_AS, psutil.RLIMIT_DATA
        limits += [psutil.Process().rlimit(kind)[0] for kind in kinds] + _group_limits()
    return min(limit for limit in limits if limit > 0)


def _group_limits() -> list[int]:
    """Of this process's control groups and those above them: Slurm limits the job, not its step."""
    limits = []
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else []:
        _, controller, group = line.split(":", 2)
        if controller in _LIMIT_FILES:
            own = Path(group.lstrip("/"))
            for each in (own, *own.parents):
                file = _GROUPS / controller / each / _LIMIT_FILES[controller]
                with contextlib.suppress(OSError, ValueError):  # no such file, or "max"
                    limits.append(int(file.read_text()))
    return limits
