"""From a package to a bundle, step by step."""

import logging
import shutil
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stt_workflows.building.bundle.environment import Environment
from stt_workflows.building.bundle.freezing import PROGRAM, freeze
from stt_workflows.building.bundle.notice import GPL_WARNING, write_notice
from stt_workflows.building.runs.package.requirements import SAMPLES_ONLY, WITH_FILES
from stt_workflows.errors import InputError, WorkError
from stt_workflows.model.folder import MANIFEST_FILE, Model
from stt_workflows.model.integrity import check_every_file

log = logging.getLogger(__name__)


def make_bundle(package_folder: Path, output: Path, launcher: Path, decodes_files: bool) -> None:
    """`launcher` is the script that becomes the program. The output folder gets the whole bundle, or nothing."""
    package = Model.open(package_folder)
    requirements = WITH_FILES if decodes_files else SAMPLES_ONLY
    _check_package(package, requirements)
    _check_output(output)
    output = output.resolve()
    output.parent.mkdir(parents=True, exist_ok=True)
    with _scratch_folder(beside=output) as scratch:
        log.info("pip installs the package's requirements and PyInstaller into a new environment.")
        environment = Environment(scratch / "environment")
        environment.install("--requirement", str(package.path(requirements).resolve()))
        libraries = environment.libraries()

        log.info("PyInstaller makes the program. That takes about a minute.")
        folder = freeze(launcher, environment, libraries, scratch)
        _copy_package(package, folder / "model")
        write_notice(folder, libraries)
        _try_out(folder / PROGRAM)
        if output.exists():
            output.rmdir()
        folder.rename(output)
    if decodes_files:
        log.warning(GPL_WARNING)


@contextmanager
def _scratch_folder(beside: Path) -> Iterator[Path]:
    """Not one of tempfile's: on Windows, what is moved out of those stays closed to other accounts."""
    folder = beside.with_name(f".bundle-{uuid.uuid4().hex[:8]}")
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _check_package(package: Model, requirements: str) -> None:
    if not package.family.audio_role:
        raise InputError(f"{package.folder}: this is a plain graph. A bundle needs a model that transcribes.")
    if requirements not in package.manifest.files:
        raise InputError(f"{package.folder}: it has no {requirements}. Run its workflow again for a newer package.")
    check_every_file(package)


def _check_output(output: Path) -> None:
    if output.exists() and (output.is_file() or any(output.iterdir())):
        raise InputError(f"{output}: something is there already. Give --output-dir a new folder, or an empty one.")
    if output.resolve() == Path.cwd().resolve():
        raise InputError(f"{output}: the bundle takes this folder's place. Give --output-dir a folder inside it.")


def _copy_package(package: Model, target: Path) -> None:
    """Only the files that it lists. The user may have put recordings beside them."""
    for name in (MANIFEST_FILE, *package.manifest.files):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(package.folder / name, target / name)


def _try_out(program: Path) -> None:
    """On the CPU, since the package's own device may be absent here."""
    command = [str(program), "verify", "--device", "cpu"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode:
        found = " ".join((done.stdout + done.stderr).strip().splitlines()[-2:])
        raise WorkError(f"The bundle fails its own `verify`, so it is not kept: {found}")
