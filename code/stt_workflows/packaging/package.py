"""Turns a chain's last model into a folder that works on its own."""

import re
from importlib.metadata import version
from pathlib import Path

from stt_workflows.files import files_under, hash_file, write_text
from stt_workflows.model.folder import MANIFEST_FILE, Model
from stt_workflows.packaging.known_answer import answer_on_cpu
from stt_workflows.packaging.runtime_wheel import write_runtime_wheel
from stt_workflows.registry import installed, is_built_in
from stt_workflows.runtime.loading import backend_for, backend_name_for

_RUNTIME_FOLDER = "runtime"
_OLDEST_ALLOWED = {
    "av": "14",
    "numpy": "1.26",
    "platformdirs": "4",
    "pydantic": "2.12",
    "regex": "2024.4",
    "threadpoolctl": "3.5",
    "tqdm": "4.66",
}
_NEEDED_TO_SERVE = ("fastapi>=0.115", "prometheus-client", "python-multipart", "tritonclient[grpc]", "uvicorn>=0.30")


def build_package(model: Model, folder: Path, threads: int | None) -> Model:
    package = model.copy_to(folder).changed(hashes={})
    if known := answer_on_cpu(model, threads):  # not the copy, which Windows could not move while it is mapped
        known.write(package)
    lines = [
        "# The runtime comes from this folder: an index cannot serve a version with a + in it.",
        f"--find-links {_RUNTIME_FOLDER}",
        write_runtime_wheel(folder / _RUNTIME_FOLDER),
        *_requirements(model),
    ]
    write_text(folder / "requirements.txt", "\n".join(lines) + "\n")
    write_text(folder / "requirements-serve.txt", "\n".join(["-r requirements.txt", *_NEEDED_TO_SERVE]) + "\n")
    return record_files(package)


def record_files(package: Model) -> Model:
    """Every file's size, by which loading notices a missing or cut one, and its hash, which `verify` checks."""
    folder, known = package.folder, package.manifest.hashes
    paths = {
        path.relative_to(folder).as_posix(): path for path in files_under(folder) if path != folder / MANIFEST_FILE
    }
    listed = package.changed(
        files={name: path.stat().st_size for name, path in paths.items()},
        hashes={name: known.get(name) or hash_file(path) for name, path in paths.items()},
    )
    listed.save_manifest()
    return listed


def _requirements(model: Model) -> list[str]:
    """A package outlives its libraries' interfaces, so each has an upper bound.

    Those that run the model stay at the release that was measured, and the others below their next major one.
    """
    manifest = model.manifest
    plug_ins, names = [installed("families")[manifest.family]], [*model.family.requirements(model)]
    if backend := backend_for(model, manifest.target):
        plug_ins.append(installed("backends")[backend_name_for(model, manifest.target)])
        names += backend.requirements(model)
    return sorted(
        {name if re.search("[<=>]", name) else f"{name}=={'.'.join(version(name).split('.')[:2])}.*" for name in names}
        | {f"{each.dist.name}=={each.dist.version}" for each in plug_ins if each.dist and not is_built_in(each)}
        | {f"{name}>={oldest},<{int(version(name).split('.')[0]) + 1}" for name, oldest in _OLDEST_ALLOWED.items()}
    )
