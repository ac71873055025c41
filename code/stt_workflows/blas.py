"""Keeps NumPy's matrix products off the model's cores."""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import ThreadpoolController

_controller = functools.cache(ThreadpoolController)
_lock = threading.Lock()  # the limit is the process's, and two threads would restore each other's


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """After a product on several threads, BLAS keeps them spinning for a while."""
    with _lock, _controller().limit(limits=1, user_api="blas"):
        yield
