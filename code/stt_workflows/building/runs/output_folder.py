"""The output folder. A run replaces only its own earlier output, and only once the new one is complete."""

import json
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from filelock import Timeout

from stt_workflows.building.children import after_my_death
from stt_workflows.building.report.writing import REPORT_FILES
from stt_workflows.building.runs.package.runtime_wheel import has_runtime_wheel
from stt_workflows.building.runs.swap import (
    PACKAGE,
    REJECTED,
    STAGING,
    commit,
    commit_as_rejected,
    locked,
    tidy,
    tidy_unless_in_use,
)
from stt_workflows.errors import InputError
from stt_workflows.files import files_under
from stt_workflows.model.folder import MANIFEST_FILE, Model
from stt_workflows.model.manifest import Device

_SET_ASIDE = "model.damaged"

log = logging.getLogger(__name__)


def winner_file(device: str | None) -> str:
    """A search's best workflow: for the package's device, or for another one."""
    return f"best_workflow_{device}.json" if device else "best_workflow.json"


_WINNER_FILES = [winner_file(device) for device in (None, *get_args(Device))]


@dataclass
class Output:
    folder: Path
    """Where the package and the reports end up."""
    staging: Path
    """An empty folder to fill with them."""

    def reject(self) -> None:
        """They are not fit to ship, and must not replace a package."""
        if _holds_a_package(self.folder):
            self.folder /= REJECTED


@contextmanager
def staged_output(folder: Path, with_package: bool = True) -> Iterator[Output]:
    """If the block ends well, what it has put into the staging folder moves into its place."""
    output = Output(folder, folder / STAGING)
    with _watched_and_locked(folder):
        with _as_input_error(folder):
            _prepare(folder, with_package)
        yield output
        if with_package:
            _keep_users_files(output.folder / PACKAGE, output.staging / PACKAGE)
        if output.folder != folder:
            commit_as_rejected(folder)
            return
        commit(folder)
        if with_package:
            _remove_rejected(folder / REJECTED)


@contextmanager
def _watched_and_locked(folder: Path) -> Iterator[None]:
    """However the block or the process ends, nothing half made is left in the folder."""
    existed = folder.exists()
    try:
        with after_my_death(tidy_unless_in_use, str(folder.absolute())), ExitStack() as stack:
            with _as_input_error(folder):
                folder.mkdir(parents=True, exist_ok=True)
                stack.enter_context(locked(folder))
            try:
                yield
            finally:
                with suppress(OSError):
                    tidy(folder)
    finally:
        if not existed:
            with suppress(OSError):  # it is not empty
                folder.rmdir()


@contextmanager
def _as_input_error(folder: Path) -> Iterator[None]:
    try:
        yield
    except Timeout:
        raise InputError(f"{folder}: another run is writing here. Wait for it, or use --output-dir.") from None
    except OSError as error:
        raise InputError(
            f"{folder}: it cannot be written to ({error.strerror}). Choose another folder with --output-dir."
        ) from None


def _prepare(folder: Path, with_package: bool) -> None:
    tidy(folder)
    _check_ownership(folder, with_package)
    if with_package and _holds_a_package(folder):
        if not os.access(folder / PACKAGE, os.W_OK):
            raise InputError(
                f"{folder / PACKAGE}: it is read-only, and cannot be replaced. Allow writing, or use --output-dir."
            )
        if (folder / REJECTED).is_file():
            raise InputError(f"{folder / REJECTED}: a run may need this name. Move the file, or use --output-dir.")
        _check_ownership(folder / REJECTED, with_package)
    (folder / STAGING).mkdir()


def _holds_a_package(folder: Path) -> bool:
    package = folder / PACKAGE
    return _is_ours(package / MANIFEST_FILE, "family") or has_runtime_wheel(package)


def _remove_rejected(folder: Path) -> None:
    """A later run has been accepted, which makes that output stale. Files that the user has added stay."""
    with suppress(InputError, OSError):
        package = Model.open(folder / PACKAGE)
        for name in (*package.manifest.files, MANIFEST_FILE):
            (package.folder / name).unlink(missing_ok=True)
        for name in (*_WINNER_FILES, *reversed(REPORT_FILES)):
            (folder / name).unlink(missing_ok=True)
        for each in sorted([folder, *package.folder.glob("**/")], reverse=True):
            with suppress(OSError):  # it is not empty
                each.rmdir()


def _check_ownership(folder: Path, with_package: bool) -> None:
    package = folder / PACKAGE
    is_occupied = package.is_file() or (package.is_dir() and any(package.iterdir()))
    if with_package and is_occupied and not _holds_a_package(folder):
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
        ours = {MANIFEST_FILE, *Model.open(old).manifest.files}
        target = new
    except InputError:  # nothing tells the user's files from an old model's, which must not join the new one
        ours = set()
        target = old.with_name(_SET_ASIDE)
    names = [path.relative_to(old).as_posix() for path in files_under(old)]
    kept = [name for name in names if name not in ours and not (new / name).exists()]
    for name in kept:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(old / name, target / name, follow_symlinks=False)
    if kept and target != new:
        log.warning("The old package's %s was damaged. Files that the new one lacks are in %s.", MANIFEST_FILE, target)
