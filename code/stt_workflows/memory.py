"""How much memory this process may use, and how to give freed memory back to the system."""

import contextlib
import ctypes
import sys

from stt_workflows.cores import control_groups


def usable_memory_gib() -> float:
    """The machine's, or a container's limit if that is less."""
    import psutil

    limits = [psutil.virtual_memory().total]
    for group in control_groups("memory"):
        for name in ("memory.max", "memory.limit_in_bytes"):  # as versions 2 and 1 have them
            with contextlib.suppress(OSError, ValueError):  # without a limit, version 2 says "max"
                limits.append(int((group / name).read_bytes()))
    return float(min(limits) / 2**30)


def return_freed_memory() -> None:
    """glibc keeps it, in pieces that the next library cannot use: after a large model, as much as all its weights."""
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None
    if trim:
        trim(0)
