"""Gives freed memory back to the system."""

import ctypes
import sys


def return_freed_memory() -> None:
    """glibc keeps it, in pieces that the next library cannot use: after a large model, as much as all its weights."""
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None
    if trim:
        trim(0)
