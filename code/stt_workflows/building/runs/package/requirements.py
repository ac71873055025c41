"""What a package installs, and how much room that takes."""

import re
from collections.abc import Iterable, Sequence
from importlib.metadata import Distribution, PackageNotFoundError, distribution, version
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from stt_workflows.building.report.records import InstalledSize
from stt_workflows.building.runs.package.runtime_wheel import RUNTIME_FOLDER
from stt_workflows.files import MIB, write_text
from stt_workflows.loading.family import Family
from stt_workflows.loading.packages import backend_for, backend_name_for
from stt_workflows.model.folder import Model
from stt_workflows.registry import installed, is_built_in

WITH_FILES = "requirements.txt"
SAMPLES_ONLY = "requirements-samples.txt"
# The oldest release of each that works.
_ALWAYS = {
    "budoux": "0.6",
    "numpy": "1.26",
    "platformdirs": "4",
    "psutil": "5.9",
    "pydantic": "2.12",
    "regex": "2024.4",
    "threadpoolctl": "3.5",
    "tqdm": "4.66",
}
_FOR_FILES = {"av": "18.1.1"}
# These are an extra, which may not be installed where the package is made.
_TO_SERVE = (
    "fastapi>=0.115,<1",
    "prometheus-client>=0.20,<1",
    "python-multipart>=0.0.18,<1",
    "tritonclient[grpc]>=2.50,<3",
    "uvicorn>=0.35,<1",
    "websockets>=13,<18",
)


def write_requirements(
    model: Model, folder: Path, runtime: str, markers: dict[str, str], speaker_encoder: Model | None = None
) -> None:
    """`markers` has the systems that need a library, for each that the others do without."""
    start = [
        "# The runtime comes from this folder: an index cannot serve a version with a + in it.",
        f"--find-links {RUNTIME_FOLDER}",
        runtime,
    ]
    needed = _of_the_model(model, markers) | _bounded(_ALWAYS)
    if speaker_encoder:
        if speaker_encoder.manifest.format == model.manifest.format:
            # ONNX Runtime's build for a GPU serves the CPU too, and the CPU's build would overwrite it.
            speaker_encoder = speaker_encoder.changed(target=model.manifest.target)
        needed |= _of_the_model(speaker_encoder, markers if _runs_alike(model, speaker_encoder) else {})
    for_files = _bounded(_FOR_FILES) if model.family.audio_role else set()
    files = {WITH_FILES: [*start, *sorted(needed | for_files)]}
    if for_files:
        files |= {SAMPLES_ONLY: [*start, *sorted(needed)], "requirements-serve.txt": [f"-r {WITH_FILES}", *_TO_SERVE]}
    for name, lines in files.items():
        write_text(folder / name, "\n".join(lines) + "\n")


def _of_the_model(model: Model, markers: dict[str, str]) -> set[str]:
    """A package outlives its libraries' interfaces. Those that run the model stay at the release that was measured."""
    manifest = model.manifest
    plug_ins = [installed("families")[manifest.family]]
    names = [*Family.of(model).requirements(model)]
    backend = backend_for(model, manifest.target)
    if backend:
        plug_ins.append(installed("backends")[backend_name_for(model, manifest.target)])
        names += backend.requirements(model)
    libraries = {f"{_pinned(name)}; {markers[name]}" if name in markers else _pinned(name) for name in names}
    others_plug_ins = [each.dist for each in plug_ins if each.dist and not is_built_in(each)]
    return libraries | {f"{each.name}=={each.version}" for each in others_plug_ins}


def _runs_alike(model: Model, other: Model) -> bool:
    """Whether one backend runs both, so that a library which the first did without is not needed by the other."""
    return backend_name_for(model, model.manifest.target) == backend_name_for(other, other.manifest.target)


def _pinned(name: str) -> str:
    if re.search("[<=>]", name):
        return name
    major_and_minor = ".".join(version(name).split(".")[:2])
    return f"{name}=={major_and_minor}.*"


def _bounded(oldest: dict[str, str]) -> set[str]:
    ranges = set()
    for name, first in oldest.items():
        installed_major = int(version(name).split(".")[0])
        ranges.add(f"{name}>={first},<{installed_major + 1}")
    return ranges


def libraries_of(package: Path, file: str = WITH_FILES) -> dict[str, Distribution | None]:
    """Those that its requirements bring on this system, each as it is installed here, or None."""
    lines = (package / file).read_text("utf-8").splitlines()
    found: dict[str, Distribution | None] = {}
    libraries = [line for line in lines if line[0].isalpha() and not line.startswith("stt-workflows-runtime")]
    _add(found, libraries, [""])
    return dict(sorted(found.items()))


def _add(found: dict[str, Distribution | None], lines: Iterable[str], extras: Sequence[str]) -> None:
    for each in map(Requirement, lines):
        name = canonicalize_name(each.name)
        applies_here = not each.marker or any(each.marker.evaluate({"extra": extra}) for extra in extras)
        if name not in found and applies_here:
            try:
                library = distribution(name)
                found[name] = library
            except PackageNotFoundError:
                found[name] = None
            else:
                _add(found, library.requires or (), ["", *each.extras])


def installed_size(package: Model) -> InstalledSize:
    libraries = libraries_of(package.folder)
    sizes = {name: _size_mib(each) for name, each in libraries.items() if each}
    own_mib = sum(package.manifest.files.values()) / MIB
    fewer = libraries_of(package.folder, SAMPLES_ONLY) if (package.folder / SAMPLES_ONLY).is_file() else None
    return InstalledSize(
        model_mib=round(package.size_mib(), 1),
        total_mib=round(own_mib + sum(sizes.values()), 1),
        without_file_decoding_mib=round(own_mib + sum(sizes.get(name, 0) for name in fewer), 1) if fewer else None,
        libraries_mib={name: round(size, 1) for name, size in sizes.items()},
        not_counted=[name for name in libraries if name not in sizes],
    )


def _size_mib(library: Distribution) -> float:
    """By its record, which has no sizes for the bytecode that pip compiles."""
    return sum(file.size or 0 for file in library.files or ()) / MIB
