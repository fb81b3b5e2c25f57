"""How many threads this process can keep busy: its cores, or fewer under a container's CPU quota."""

import math
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path


def available_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min(cores, cpu_quota()))


@cache
def cpu_quota(root: str = "/") -> float:
    """In cores, and infinite where there is none. A control group is bound by all those above it."""
    return min(map(_quota_of, _control_groups(Path(root))), default=math.inf)


def _control_groups(root: Path) -> Iterator[Path]:
    """The folders of this process's groups and their ancestors. A container may show only the topmost."""
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        # Version 2 has one hierarchy, which names no controller. Version 1 has one for each.
        if not controllers or "cpu" in controllers.split(","):
            mount, group = root / "sys/fs/cgroup" / ("cpu" if controllers else ""), Path(path.lstrip("/"))
            yield from (mount / each for each in (group, *group.parents))


def _quota_of(group: Path) -> float:
    """Its files give the microseconds of CPU time in each period, or "max" or -1, and then the period."""
    limit = _read(group / "cpu.max") or _read(group / "cpu.cfs_quota_us") + _read(group / "cpu.cfs_period_us")
    match limit.split():
        case [quota, period] if quota.isdigit():
            return int(quota) / int(period)
    return math.inf


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
