"""How many cores this process can really use. Libraries count the machine's, whatever a container allows."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path

_OWN_GROUPS = Path("/proc/self/cgroup")
_CONTROL_GROUPS = Path("/sys/fs/cgroup")
_PROCESSORS = Path("/sys/devices/system/cpu")


def allowed_processors() -> list[int]:
    """The logical ones that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def usable_cores() -> int:
    """Physical ones, since two threads on one core share its arithmetic units."""
    return min([_physical_cores(), *_quotas()])


def thread_limit() -> int | None:
    """None where the whole machine may be used. Each library's own choice then holds, as it knows the slow cores."""
    has_fewer_processors = len(allowed_processors()) < (os.cpu_count() or 1)
    is_confined = has_fewer_processors or any(_quotas())
    return usable_cores() if is_confined else None


def _physical_cores() -> int:
    allowed = allowed_processors()
    try:
        return len({(_PROCESSORS / f"cpu{number}/topology/thread_siblings_list").read_bytes() for number in allowed})
    except OSError:  # only Linux has these files
        import psutil

    try:
        return min(len(allowed), psutil.cpu_count(logical=False) or len(allowed))
    except OSError:  # a sandbox may have no /proc either
        return len(allowed)


def _quotas() -> Iterator[int]:
    """In whole cores, of each Linux control group that this process is in. More threads would be stopped in turns."""
    for group in control_groups("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):  # as versions 2 and 1 have them
            with contextlib.suppress(OSError, ValueError):  # without a quota, version 2 says "max"
                quota, period = map(int, b" ".join((group / name).read_bytes() for name in names).split())
                if quota > 0:
                    yield max(1, math.floor(quota / period))


def control_groups(controller: str) -> Iterator[Path]:
    """The folders of the Linux control groups that may limit this process's "cpu" or "memory"."""
    with contextlib.suppress(OSError):
        for line in _OWN_GROUPS.read_text("utf-8", "replace").splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own = Path(name.lstrip("/"))
                yield from (_CONTROL_GROUPS / controllers / each for each in (own, *own.parents))
