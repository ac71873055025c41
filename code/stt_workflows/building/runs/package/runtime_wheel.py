"""This very code as a wheel without dependencies, byte for byte the same for the same code."""

import base64
import hashlib
import importlib
import zipfile
from importlib.metadata import distributions
from pathlib import Path

from stt_workflows.files import files_under, hash_json
from stt_workflows.registry import installed, is_built_in
from stt_workflows.version import __version__

_NAME = "stt_workflows_runtime"
RUNTIME_FOLDER = "runtime"
_LEFT_OUT = {"__pycache__", "building", "sample", "workflows"}  # folders


def has_runtime_wheel(package: Path) -> bool:
    return any((package / RUNTIME_FOLDER).glob(f"{_NAME}-*.whl"))


def own_licence() -> str:
    """A clone may have a second distribution on the path: the egg-info of its build, which lacks the text."""
    texts = (each.read_text("licenses/LICENSE") for each in distributions(name="stt-workflows"))
    return next(filter(None, texts))


def write_runtime_wheel(folder: Path) -> str:
    """The core with our own families and backends. Returns the requirement that installs it."""
    groups = {group: list(filter(is_built_in, installed(group).values())) for group in ("families", "backends")}
    members: dict[str, bytes] = {}
    plug_ins = {entry.module.split(".")[0] for entries in groups.values() for entry in entries}
    for package in sorted({"stt_workflows", *plug_ins}):
        root = Path(importlib.import_module(package).__path__[0])
        sources = [path for path in files_under(root) if not _LEFT_OUT & set(path.relative_to(root).parts)]
        members |= {path.relative_to(root.parent).as_posix(): path.read_bytes() for path in sources}
    version = f"{__version__}+g{hash_json({name: _digest(content) for name, content in members.items()})[:10]}"
    info = f"{_NAME}-{version}.dist-info"
    members[f"{info}/METADATA"] = (
        f"Metadata-Version: 2.1\nName: {_NAME}\nVersion: {version}\n"
        "Summary: The runtime of an stt-workflows package\nLicense: MIT\nRequires-Python: >=3.11\n"
    ).encode()
    members[f"{info}/licenses/LICENSE"] = own_licence().encode()
    members[f"{info}/WHEEL"] = (
        b"Wheel-Version: 1.0\nGenerator: stt-workflows\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    )
    members[f"{info}/entry_points.txt"] = "".join(
        f"[stt_workflows.{group}]\n" + "".join(f"{each.name} = {each.value}\n" for each in own)
        for group, own in groups.items()
    ).encode()
    record = [f"{name},sha256={_digest(content)},{len(content)}" for name, content in members.items()]
    members[f"{info}/RECORD"] = "\n".join([*record, f"{info}/RECORD,,\n"]).encode()
    folder.mkdir()
    with zipfile.ZipFile(folder / f"{_NAME}-{version}-py3-none-any.whl", "w") as wheel:
        for name, content in members.items():
            wheel.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return f"{_NAME.replace('_', '-')}=={version}"


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
