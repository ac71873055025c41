"""Moves a finished output into its folder. Stopped at any point, it leaves a whole package, and can be resumed.

It imports little, since it also runs in the watcher of a run that was killed.
"""

import contextlib
import ctypes
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

PACKAGE = "model"
STAGING = ".stt-workflows-new"
REJECTED = "rejected"
_LOCK = ".stt-workflows-lock"
_READY = ".stt-workflows-ready"
_PREVIOUS = ".stt-workflows-old"
_NEW_MANIFEST = ".model.json"  # tells the new package from the old, once they have changed places
_OLD_REPORTS = "old-reports"
_AT_FDCWD = -100
_RENAME_EXCHANGE = 2
_WAIT_FOR_LOCK_S = 2  # the watcher of a run that was just killed may still be tidying


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Raises Timeout while another run has the folder. The lock lies in it, since runs need share nothing else."""
    with FileLock(folder / _LOCK, timeout=_WAIT_FOR_LOCK_S):
        try:
            yield
        finally:
            with contextlib.suppress(OSError):  # on Windows, the library removes it
                (folder / _LOCK).unlink()


def commit(folder: Path) -> None:
    """The staging folder is complete."""
    staging = folder / STAGING
    if (staging / PACKAGE).is_dir():
        shutil.copyfile(staging / PACKAGE / "model.json", staging / _NEW_MANIFEST)
    staging.rename(folder / _READY)
    try:
        _move_in(folder)
    except OSError:  # as on Windows, while the old package is in use
        if _awaits_its_move(folder / _READY):
            for path in (folder / _READY / _OLD_REPORTS).glob("*"):
                path.replace(folder / path.name)
            (folder / _READY).rename(staging)
        raise


def commit_as_rejected(folder: Path) -> None:
    """Like `commit`, but into a folder of its own, so that what `folder` holds stays as it is."""
    (folder / REJECTED).mkdir(exist_ok=True)
    (folder / STAGING).rename(folder / REJECTED / STAGING)
    commit(folder / REJECTED)


def tidy(folder: Path) -> None:
    """Completes an output that was committed, and removes any other."""
    for each in (folder, folder / REJECTED):
        _tidy_one(each)


def _tidy_one(folder: Path) -> None:
    if (folder / _READY).is_dir():
        shutil.rmtree(folder / STAGING, ignore_errors=True)
        _move_in(folder)
    if (folder / _PREVIOUS).is_dir() and not (folder / PACKAGE).exists():
        (folder / _PREVIOUS).rename(folder / PACKAGE)
    for name in (STAGING, _PREVIOUS):
        shutil.rmtree(folder / name, ignore_errors=True)


def tidy_unless_in_use(folder: str) -> None:
    with contextlib.suppress(Timeout, OSError), locked(Path(folder)):
        tidy(Path(folder))


def _move_in(folder: Path) -> None:
    """In an order that never leaves a report beside a model that it does not describe."""
    ready = folder / _READY
    package = folder / PACKAGE
    files = [path for path in ready.iterdir() if path.is_file() and path.name != _NEW_MANIFEST]
    files.sort(key=lambda path: path.name != "report.json")  # it marks the others as ours: last to go, first to come
    new = ready / PACKAGE
    if _awaits_its_move(ready):
        (ready / _OLD_REPORTS).mkdir(exist_ok=True)
        for old in (folder / path.name for path in reversed(files) if (folder / path.name).exists()):
            old.replace(ready / _OLD_REPORTS / old.name)
        if not (package.exists() and _exchanged(new, package)):
            if package.exists():
                package.rename(folder / _PREVIOUS)
            new.rename(package)
    for path in files:
        path.replace(folder / path.name)
    ready.rename(folder / STAGING)


def _awaits_its_move(ready: Path) -> bool:
    manifest = ready / PACKAGE / "model.json"
    return manifest.is_file() and manifest.read_bytes() == (ready / _NEW_MANIFEST).read_bytes()


def _exchanged(one: Path, other: Path) -> bool:
    """In one step, which only Linux offers, and not on every file system."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    return bool(rename and rename(_AT_FDCWD, os.fsencode(one), _AT_FDCWD, os.fsencode(other), _RENAME_EXCHANGE) == 0)
