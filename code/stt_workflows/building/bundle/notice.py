"""The licences of all that a bundle holds beside its package."""

import platform
import re
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from importlib.metadata import Distribution
from pathlib import Path

from stt_workflows.building.bundle.freezing import LIBRARIES_FOLDER
from stt_workflows.building.report.markdown import escape
from stt_workflows.building.runs.package.licences import FOLDER, NOTICE, licence_of, standard_text
from stt_workflows.files import write_text

_LICENCE_FILE = re.compile("licen[cs]e|copying|notice|authors", re.IGNORECASE)
_SHARED_LIBRARY = re.compile(r"\.(so(\.|$)|dll$|dylib$)")
# Those that Python's own modules bring from the system, by how their names begin.
_SYSTEM_LICENCES = {
    ("libpython", "python3"): "part of Python",
    ("libcrypto",): f"OpenSSL, Apache 2.0: `{FOLDER}/apache-2.0.txt`",
    ("libffi",): f"MIT: `{FOLDER}/libffi.txt`",
    ("libz.",): "zlib, whose licence asks for no notice",
    ("libgcc_s", "libstdc++"): "GCC's runtime, whose exception to the GPL lets any program carry it",
}
_START = f"""\
# Licences and credits

Pass this folder on whole. The licences of the model and its runtime are in `model/{NOTICE}` and `model/{FOLDER}`.

The program is Python {platform.python_version()}, whose licence is `{FOLDER}/python.txt`.
PyInstaller put it together. Its licence puts no terms on what it makes, and its start-up scripts are under
`{FOLDER}/apache-2.0.txt`."""
GPL_WARNING = (
    "The library av holds FFmpeg, with codecs such as x264 and x265 that are under the GPL. Whoever passes this bundle "
    "on must follow that licence, and offer their source code. A bundle made with --without-file-decoding has none."
)


def write_notice(folder: Path, libraries: Sequence[Distribution]) -> None:
    texts = folder / FOLDER
    texts.mkdir()
    write_text(texts / "python.txt", _pythons_licence())
    write_text(texts / "apache-2.0.txt", standard_text("apache-2.0"))
    write_text(texts / "libffi.txt", standard_text("mit", "Anthony Green, Red Hat, Inc and others"))
    for library in libraries:
        _copy_licence_files(library, texts / library.name)
    listed = [f"- {each.name} {each.version}: {escape(licence_of(each))}" for each in libraries]
    parts = [_START, "## Libraries", f"Their texts are in `{FOLDER}`, under their names.", "\n".join(listed)]
    if any(library.name == "av" for library in libraries):
        write_text(texts / "gpl-3.0.txt", standard_text("gpl-3.0"))
        parts.append(f"{GPL_WARNING} The text is `{FOLDER}/gpl-3.0.txt`.")
    parts += ["## From the system that made the bundle", "\n".join(_system_libraries(folder, libraries))]
    write_text(folder / NOTICE, "\n\n".join(parts) + "\n")


def _pythons_licence() -> str:
    places = [Path(sysconfig.get_path("stdlib")), Path(sys.base_prefix)]  # the second is Windows'
    for file in (place / "LICENSE.txt" for place in places):
        if file.is_file():
            return file.read_text("utf-8", "replace")
    return "This Python came without its licence. It is at https://docs.python.org/3/license.html\n"


def _copy_licence_files(library: Distribution, target: Path) -> None:
    for file in library.files or ():
        is_licence = "licenses" in file.parts or _LICENCE_FILE.search(file.name)
        if is_licence and file.suffix not in (".py", ".pyc") and ".." not in file.parts:
            copy = target.joinpath(*file.parts[1:] or file.parts)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(str(file.locate()), copy)


def _system_libraries(folder: Path, libraries: Sequence[Distribution]) -> list[str]:
    from_wheels = {file.name for library in libraries for file in library.files or ()}
    lines = []
    for path in sorted((folder / LIBRARIES_FOLDER).iterdir()):
        if _SHARED_LIBRARY.search(path.name) and path.name not in from_wheels:
            known = [terms for starts, terms in _SYSTEM_LICENCES.items() if path.name.startswith(starts)]
            lines.append(f"- {path.name}: {known[0] if known else 'check its licence before you ship it'}")
    return lines
