"""The threads that help the caller inside the kernels, and the memory that they work in."""

import math
import os
import threading
import weakref
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from stt_backends.native.library import Library

_CACHE_LINE = 64
_SLAB_BYTES = 32 << 20
_MOST_BY_DEFAULT = 8  # a decoder step waits for memory, not for more cores


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + _CACHE_LINE, np.uint8)
    return raw[(start := -raw.ctypes.data % _CACHE_LINE) : start + size].view(dtype).reshape(shape)


class Workers:
    """For one caller at a time."""

    def __init__(self, library: Library, threads: int | None) -> None:
        self.library = library
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        threads = min(cores, threads or _MOST_BY_DEFAULT)  # helpers spin, and more than the cores would take turns
        self._pool = aligned_empty((library.layout.pool_bytes,), np.uint8)
        self._pool.fill(0)
        self._address: int = self._pool.ctypes.data
        self._scratch = aligned_empty((library.layout.scratch_bytes,), np.uint8)
        library.call.start_pool(self._address, self._scratch.ctypes.data, threads)
        self._helpers = [_Helper(library, self._pool) for _ in range(threads - 1)]
        for helper in self._helpers:
            helper.start()
            weakref.finalize(self, helper.stop).atexit = False
        self._buffers: dict[str, NDArray[np.float32]] = {}
        self._slab = np.empty(0, np.uint8)

    def awake(self) -> int:
        """The pool, for a call that is about to be made."""
        for helper in self._helpers:
            if not helper.is_wanted.is_set():
                helper.is_wanted.set()
        return self._address

    def for_weights(self, size: int) -> NDArray[np.uint8]:
        """Cut from large blocks, for which NumPy asks the system for huge pages."""
        size += -size % _CACHE_LINE
        if size > _SLAB_BYTES // 4:
            return aligned_empty((size,), np.uint8)
        if size > len(self._slab):
            self._slab = aligned_empty((_SLAB_BYTES,), np.uint8)
        taken, self._slab = self._slab[:size], self._slab[size:]
        return taken

    def buffer(self, name: str, *shape: int) -> NDArray[np.float32]:
        """The same memory for the same name, since fresh pages cost as much as a layer."""
        size = math.prod(shape)
        if len(self._buffers.get(name, ())) < size:
            self._buffers[name] = aligned_empty((size,), np.float32)
        return self._buffers[name][:size].reshape(shape)


class _Helper(threading.Thread):
    def __init__(self, library: Library, pool: NDArray[np.uint8]) -> None:
        super().__init__(name="stt-kernels", daemon=True)
        self._library, self._pool, self._is_stopped = library, pool, False
        self.is_wanted = threading.Event()

    def run(self) -> None:
        scratch = aligned_empty((self._library.layout.scratch_bytes,), np.uint8)
        while not self._is_stopped:
            self.is_wanted.wait()
            self._library.call.help(self._pool.ctypes.data, scratch.ctypes.data)
            self.is_wanted.clear()

    def stop(self) -> None:
        self._is_stopped = True
        self.is_wanted.set()
