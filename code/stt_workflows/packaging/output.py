"""The output folder. A run replaces only its own earlier output, and only once the new one is complete."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import get_args

from filelock import FileLock, Timeout

from stt_workflows.errors import InputError
from stt_workflows.files import files_under, hash_json
from stt_workflows.model.folder import MANIFEST_FILE, Model
from stt_workflows.model.manifest import Device
from stt_workflows.report.writing import REPORT_FILES

PACKAGE = "model"
_STAGING, _PREVIOUS = ".stt-workflows-new", ".stt-workflows-old"


def winner_file(device: str | None) -> str:
    """A search's best workflow: for the package's device, or for another one."""
    return f"best_workflow_{device}.json" if device else "best_workflow.json"


_WINNER_FILES = [winner_file(device) for device in (None, *get_args(Device))]


@contextmanager
def staged_output(folder: Path, with_package: bool = True) -> Iterator[Path]:
    """An empty folder to fill. If the block ends well, what it holds moves into `folder`."""
    lock = FileLock(Path(tempfile.gettempdir()) / f"stt-workflows-{hash_json(str(folder.resolve()))[:16]}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"{folder}: another run is writing here. Wait for it, or use --output-dir.") from None
    staging, existed = folder / _STAGING, folder.exists()
    try:
        _finish_interrupted_swap(folder)
        _check_ownership(folder, with_package)
        shutil.rmtree(staging, ignore_errors=True)
        try:
            staging.mkdir(parents=True)
        except (NotADirectoryError, FileExistsError, PermissionError) as error:
            raise InputError(f"{folder}: {error.strerror}. Choose another folder with --output-dir.") from None
        yield staging
        _swap(staging, folder)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        if not existed and folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()
        lock.release()


def _check_ownership(folder: Path, with_package: bool) -> None:
    package = folder / PACKAGE
    is_occupied = package.is_file() or (package.is_dir() and any(package.iterdir()))
    if with_package and is_occupied and not _is_ours(package / MANIFEST_FILE, "family"):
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
    except (OSError, ValueError):
        return False
    return isinstance(content, dict) and "format_version" in content and key in content


def _swap(staging: Path, folder: Path) -> None:
    """In an order that never leaves a report beside a model that it does not describe."""
    package, previous = folder / PACKAGE, folder / _PREVIOUS
    replaces_package = (staging / PACKAGE).is_dir()
    if replaces_package and package.exists():
        _keep_users_files(package, staging / PACKAGE)
        package.rename(previous)  # first, since this is the step that fails while the package is in use
    # A winner's file stays until another search replaces it: it may be what is running.
    for name in reversed(REPORT_FILES):
        (folder / name).unlink(missing_ok=True)
    for name in (PACKAGE, *REPORT_FILES, *_WINNER_FILES):
        if (staging / name).exists():
            (staging / name).replace(folder / name)
    shutil.rmtree(previous, ignore_errors=True)


def _keep_users_files(old: Path, new: Path) -> None:
    if not (old / MANIFEST_FILE).is_file():
        return
    ours = {MANIFEST_FILE, *Model.open(old).manifest.files}
    for path in files_under(old):
        name = path.relative_to(old).as_posix()
        if name not in ours and not (new / name).exists():
            (new / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, new / name, follow_symlinks=False)


def _finish_interrupted_swap(folder: Path) -> None:
    previous = folder / _PREVIOUS
    if previous.is_dir() and not (folder / PACKAGE).exists():
        previous.rename(folder / PACKAGE)
    shutil.rmtree(previous, ignore_errors=True)
