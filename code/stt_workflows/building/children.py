"""Keeps child processes and unfinished work from outliving this process, however it ends.

A killed process cleans nothing up. So a small watcher waits on a pipe from it, and acts if that breaks.
"""

import contextlib
import importlib
import os
import signal
import subprocess
import sys
import uuid
from collections.abc import Callable, Iterator

_MARK = "STT_WORKFLOWS_CHILD"
_ALL_IS_WELL = b"."


@contextlib.contextmanager
def child_environment() -> Iterator[dict[str, str]]:
    """A process that is started with it, and its own children, are killed if this one dies inside the block."""
    name = f"{_MARK}_{uuid.uuid4().hex.upper()}"
    with after_my_death(_kill_marked, name):
        yield os.environ | {name: "1"}


@contextlib.contextmanager
def after_my_death(action: Callable[[str], None], argument: str) -> Iterator[None]:
    """`action` is a module's function. It runs in another process if this one dies inside the block.

    So it does after Ctrl-C or another signal, which may have struck the very code that was tidying up.
    """
    command = [sys.executable, "-P", "-m", __name__, action.__module__, action.__name__, argument]
    # In a session of its own, so that a signal to the whole group spares it.
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True) as watcher:
        last_word = _ALL_IS_WELL
        try:
            yield
        except KeyboardInterrupt:
            last_word = b""
            raise
        finally:
            watcher.communicate(last_word)


def _kill_marked(name: str) -> None:
    import psutil

    for _ in range(2):  # one may have been starting another
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                if name in process.environ():
                    process.kill()


def _watch(module: str, function: str, argument: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Windows, Ctrl-C reaches all who share the console
    if sys.stdin.buffer.read(1) != _ALL_IS_WELL:
        getattr(importlib.import_module(module), function)(argument)


if __name__ == "__main__":
    _watch(*sys.argv[1:])
