"""The output folder. A run replaces only its own earlier output, and only once the new one is complete."""

import json
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import get_args

from filelock import Timeout

from stt_workflows.children import after_my_death
from stt_workflows.errors import InputError
from stt_workflows.files import files_under
from stt_workflows.model.folder import MANIFEST_FILE, Model
from stt_workflows.model.manifest import Device
from stt_workflows.packaging.runtime_wheel import has_runtime_wheel
from stt_workflows.packaging.swap import PACKAGE, STAGING, commit, lock_of, tidy, tidy_unless_in_use
from stt_workflows.report.writing import REPORT_FILES

_SET_ASIDE = "model.damaged"
_WAIT_FOR_TIDYING_S = 1  # by the watcher of a run that was just killed

log = logging.getLogger(__name__)


def winner_file(device: str | None) -> str:
    """A search's best workflow: for the package's device, or for another one."""
    return f"best_workflow_{device}.json" if device else "best_workflow.json"


_WINNER_FILES = [winner_file(device) for device in (None, *get_args(Device))]


@contextmanager
def staged_output(folder: Path, with_package: bool = True) -> Iterator[Path]:
    """An empty folder to fill. If the block ends well, what it holds moves into `folder`."""
    lock = lock_of(folder)
    try:
        lock.acquire(timeout=_WAIT_FOR_TIDYING_S)
    except Timeout:
        raise InputError(f"{folder}: another run is writing here. Wait for it, or use --output-dir.") from None
    staging, existed = folder / STAGING, folder.exists()
    try:
        with after_my_death(tidy_unless_in_use, str(folder.absolute())):
            try:
                _prepare(folder, with_package)
                yield staging
                if with_package:
                    _keep_users_files(folder / PACKAGE, staging / PACKAGE)
                commit(folder)
            finally:
                with suppress(OSError):
                    tidy(folder)
    finally:
        if not existed and folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()
        lock.release()


def _prepare(folder: Path, with_package: bool) -> None:
    try:
        tidy(folder)
        _check_ownership(folder, with_package)
        (folder / STAGING).mkdir(parents=True)
        if with_package and (package := folder / PACKAGE).is_dir() and not os.access(package, os.W_OK):
            raise InputError(f"{package}: it is read-only, and cannot be replaced. Allow writing, or use --output-dir.")
    except OSError as error:
        raise InputError(
            f"{folder}: it cannot be written to ({error.strerror}). Choose another folder with --output-dir."
        ) from None


def _check_ownership(folder: Path, with_package: bool) -> None:
    package = folder / PACKAGE
    is_occupied = package.is_file() or (package.is_dir() and any(package.iterdir()))
    if with_package and is_occupied and not (_is_ours(package / MANIFEST_FILE, "family") or has_runtime_wheel(package)):
        raise InputError(f"{package}: it was not written by a run, so it stays. Move it, or use --output-dir.")
    if not _is_ours(folder / REPORT_FILES[0], "results"):
        for name in (*REPORT_FILES, *_WINNER_FILES):
            if (folder / name).exists():
                raise InputError(
                    f"{folder / name}: it was not written by a run, so it stays. Move it, or use --output-dir."
                )
    elif not with_package and package.exists():
        raise InputError(f"{folder}: it holds a run's package and report. Give another folder to --output-dir.")


def _is_ours(path: Path, key: str) -> bool:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return False
    return isinstance(content, dict) and "format_version" in content and key in content


def _keep_users_files(old: Path, new: Path) -> None:
    try:
        ours, target = {MANIFEST_FILE, *Model.open(old).manifest.files}, new
    except InputError:  # nothing tells the user's files from an old model's, which must not join the new one
        ours, target = set(), old.with_name(_SET_ASIDE)
    names = [path.relative_to(old).as_posix() for path in files_under(old)]
    kept = [name for name in names if name not in ours and not (new / name).exists()]
    for name in kept:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(old / name, target / name, follow_symlinks=False)
    if kept and target != new:
        log.warning("The old package's %s was damaged. Files that the new one lacks are in %s.", MANIFEST_FILE, target)
