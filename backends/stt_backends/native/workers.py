"""The threads that help the caller inside the kernels, and the memory that they work in."""

import ctypes
import functools
import math
import threading
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from stt_backends.native.library import Library
from stt_workflows.plugin import allowed_processors, usable_cores

Result = TypeVar("Result")

_CACHE_LINE = 64
_SLAB_BYTES = 128 << 20  # what is left of one takes no memory, but for the rest of its last huge page
_MOST_BY_DEFAULT = 8  # a decoder step waits for memory, not for more cores


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


class Workers:
    """For one caller at a time, and for the jobs that it leaves in the background."""

    def __init__(self, library: Library, threads: int | None) -> None:
        self.library = library
        wanted = threads or min(usable_cores(), _MOST_BY_DEFAULT)
        threads = min(wanted, len(allowed_processors()))  # helpers spin, and more than the processors would take turns
        self._front = _Lane(library, threads)
        back = _Lane(library, threads)
        self._help = functools.partial(_help, library, (self._front, back))
        self._helpers = [_Helper(self._help, _scratch(library)) for _ in range(threads - 1)]
        for helper in self._helpers:
            helper.start()
            weakref.finalize(self, helper.stop)
        self._lanes = {helper.ident: back for helper in self._helpers[:1]}
        self._slab = np.empty(0, np.uint8)

    def awake(self) -> int:
        """The pool, for a call that is about to be made."""
        for helper in self._helpers:
            if not helper.is_wanted.is_set():
                helper.is_wanted.set()
        return self._lane().address

    def in_background(self, work: Callable[[], Result]) -> Callable[[], Result]:
        """The first helper does such jobs in order. Whoever asks for a result helps, or does the job if not begun."""
        job = _Job(work)
        for helper in self._helpers[:1]:
            helper.take(job)

        def result() -> Result:
            if job.future.cancel():
                return work()
            while not job.future.done():
                self._help(self._front.scratch, job.is_done)
            return job.future.result()

        return result

    def for_weights(self, size: int) -> NDArray[np.uint8]:
        """Cut from large blocks, for which NumPy asks the system for huge pages."""
        size += -size % _CACHE_LINE
        if size > _SLAB_BYTES // 16:
            return aligned_empty((size,), np.uint8)
        if size > len(self._slab):
            self._slab = aligned_empty((_SLAB_BYTES,), np.uint8)
        taken = self._slab[:size]
        self._slab = self._slab[size:]
        return taken

    def buffer(self, name: str, *shape: int) -> NDArray[np.float32]:
        """The same memory for the same name, since fresh pages cost as much as a layer."""
        size = math.prod(shape)
        buffers = self._lane().buffers
        if len(buffers.get(name, ())) < size:
            buffers[name] = aligned_empty((size,), np.float32)
        return buffers[name][:size].reshape(shape)

    def _lane(self) -> "_Lane":
        return self._lanes.get(threading.get_ident(), self._front)


class _Lane:
    """What a thread needs to call the kernels: a pool for its tasks, and working memory."""

    def __init__(self, library: Library, threads: int) -> None:
        self._pool = aligned_empty((library.layout.pool_bytes,), np.uint8)
        self.scratch = _scratch(library)
        self._pool.fill(0)
        self.address: int = self._pool.ctypes.data
        library.call.start_pool(self.address, self.scratch.ctypes.data, threads)
        self.buffers: dict[str, NDArray[np.float32]] = {}


def _scratch(library: Library) -> NDArray[np.uint8]:
    return aligned_empty((library.layout.scratch_bytes,), np.uint8)


def _help(library: Library, lanes: Sequence[_Lane], scratch: NDArray[np.uint8], is_called_away: ctypes.c_int) -> None:
    library.call.help(*(lane.address for lane in lanes), scratch.ctypes.data, ctypes.byref(is_called_away))


class _Job(Generic[Result]):
    def __init__(self, work: Callable[[], Result]) -> None:
        self.work = work
        self.future = Future[Result]()
        self.is_done = ctypes.c_int()


class _Helper(threading.Thread):
    def __init__(self, help_: Callable[[NDArray[np.uint8], ctypes.c_int], None], scratch: NDArray[np.uint8]) -> None:
        super().__init__(name="stt-kernels", daemon=True)
        self._help = help_
        self._scratch = scratch
        self._is_stopped = False
        self._jobs: deque[weakref.ref[_Job[Any]]] = deque()  # so that one whose result nobody wants is not begun
        self._is_called_away = ctypes.c_int()
        self._in_a_job = threading.RLock()
        self.is_wanted = threading.Event()

    def take(self, job: _Job[Any]) -> None:
        self._jobs.append(weakref.ref(job))
        self._is_called_away.value = 1
        self.is_wanted.set()

    def run(self) -> None:
        while not self._is_stopped:
            self.is_wanted.wait()
            self._is_called_away.value = 0
            if self._jobs:
                self._do(self._jobs.popleft()())
                continue
            self._help(self._scratch, self._is_called_away)
            self.is_wanted.clear()
            if self._jobs:
                self.is_wanted.set()

    def stop(self) -> None:
        """Waits for the job in hand, whose memory Python would free as it exits."""
        self._is_stopped = True
        self.is_wanted.set()
        with self._in_a_job:
            pass

    def _do(self, job: _Job[Any] | None) -> None:
        with self._in_a_job:
            if job and not self._is_stopped and job.future.set_running_or_notify_cancel():
                try:
                    job.future.set_result(job.work())
                except Exception as error:  # for whoever asks for the result
                    job.future.set_exception(error)
                job.is_done.value = 1
