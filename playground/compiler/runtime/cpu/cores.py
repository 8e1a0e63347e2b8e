"""How many cores this process may really use.

A container often sees all of its host's cores but is given the time of only a few. A thread for
each would spend that quota at once, and then the whole process would be stopped until the next.
"""

import functools
import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

VARIABLE = "PLAYGROUND_NUM_THREADS"
_MOST_THREADS = 1024


@functools.cache
def usable() -> int:
    """Found at the first use, and not again."""
    if setting := os.environ.get(VARIABLE, "").strip():
        return _chosen(setting)
    has_affinity = hasattr(os, "sched_getaffinity")
    visible = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    return min([visible, *quotas(Path("/"))])


def _chosen(setting: str) -> int:
    if not (setting.isdecimal() and len(setting) < 10 and 1 <= int(setting) <= _MOST_THREADS):
        raise ValueError(
            f"the environment variable {VARIABLE} must be a whole number from 1 to "
            f"{_MOST_THREADS}, but is {setting!r}"
        )
    return int(setting)


def quotas(root: Path) -> Iterator[int]:
    """In cores, rounded up: those of this process's control groups, and of the groups around them.

    In a container the mounted tree may start at the process's own group, whatever its path says.
    """
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:  # version 2
            mount, files = "sys/fs/cgroup", ["cpu.max"]
        elif "cpu" in controllers.split(","):
            mount, files = "sys/fs/cgroup/cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        group = PurePosixPath(path.lstrip("/"))
        for each in (group, *group.parents):
            match " ".join(_text(root / mount / each / file) for file in files).split():
                case [quota, period] if quota.isdecimal():  # "max" and -1 stand for no limit
                    yield math.ceil(int(quota) / int(period))


def _text(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:  # not Linux, or no such controller
        return ""
