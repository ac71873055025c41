"""Has PyInstaller put Python, the libraries and the launcher into one folder."""

import shutil
from collections.abc import Sequence
from importlib.metadata import Distribution
from pathlib import Path

from stt_workflows.building.bundle.environment import Environment

PROGRAM = "stt-workflows"
LIBRARIES_FOLDER = "_internal"
_PYINSTALLER = "pyinstaller>=6.16,<7"
_COLLECTED_BY_PYINSTALLER = ("numpy", "av")  # it knows which of their files are needed
# No command of a bundle needs these. Each would bring a library of the system with it, and readline's is under the GPL.
_LEFT_OUT = "readline tkinter curses sqlite3 ssl _ssl bz2 _bz2 lzma _lzma _zstd _uuid setuptools stt_workflows.serve"


def freeze(launcher: Path, environment: Environment, libraries: Sequence[Distribution], scratch: Path) -> Path:
    """Returns the folder with the program."""
    environment.install(_PYINSTALLER)
    plug_ins = [library for library in libraries if _has_plug_ins(library)]
    script = shutil.copy(launcher, scratch)  # or PyInstaller would take the code round it, and not the package's
    arguments = [str(script), "--onedir", "--noupx", f"--name={PROGRAM}", f"--contents-directory={LIBRARIES_FOLDER}"]
    arguments += [f"--distpath={scratch / 'dist'}", f"--workpath={scratch / 'work'}", f"--specpath={scratch}"]
    arguments += ["--python-option=X utf8", *(f"--exclude-module={name}" for name in _LEFT_OUT.split())]
    for library in libraries:
        arguments += _options_for(library, is_plug_in=library in plug_ins)
    environment.run_module("PyInstaller", arguments, "PyInstaller could not make the program.")

    folder = scratch / "dist" / PROGRAM
    for library in plug_ins:
        _copy_data_files(library, folder / LIBRARIES_FOLDER)
    return folder


def _has_plug_ins(library: Distribution) -> bool:
    """The package's runtime has, and so may a third party's family or backend."""
    return any(entry.group.startswith("stt_workflows.") for entry in library.entry_points)


def _options_for(library: Distribution, is_plug_in: bool) -> list[str]:
    """PyInstaller follows import statements. It sees neither what is found by entry point nor files of data."""
    modules = sorted({file.parts[0] for file in library.files or () if file.parts[1:] == ("__init__.py",)})
    if is_plug_in:
        return [f"--copy-metadata={library.name}", *(f"--collect-submodules={module}" for module in modules)]
    if library.name in _COLLECTED_BY_PYINSTALLER:
        return []
    return [f"--collect-{kind}={module}" for module in modules for kind in ("data", "binaries")]


def _copy_data_files(library: Distribution, target: Path) -> None:
    """PyInstaller would try to inspect the kernels, most of which are for other systems."""
    for file in library.files or ():
        is_in_a_module = file.parts[0].isidentifier()
        if is_in_a_module and file.suffix not in (".py", ".pyc"):
            (target / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(str(file.locate()), target / file)
