"""Turns a chain's last model into a folder that works on its own."""

import base64
import hashlib
import zipfile
from importlib.metadata import version
from pathlib import Path

import stt_workflows
from stt_workflows.files import files_under, hash_files, hash_json, write_text
from stt_workflows.model.folder import MANIFEST_FILE, Model

_RUNTIME_FOLDER = "runtime"
_RUNTIME_NAME = "stt_workflows_runtime"
_OLDEST_ALLOWED = {"av": "14", "numpy": "1.26", "platformdirs": "4", "pydantic": "2.7", "tqdm": "4.66"}
_NEEDED_TO_SERVE = ("fastapi>=0.115", "prometheus-client", "python-multipart", "tritonclient[grpc]", "uvicorn>=0.30")
_NEEDED_FOR = {
    "whisper": ("tokenizers",),
    "openvino": ("openvino",),
    "genai": ("openvino", "openvino-genai"),
    "onnx": ("onnxruntime",),
    "end_to_end": ("onnxruntime-extensions",),
}


def copy_model(model: Model, folder: Path) -> Model:
    folder.mkdir(parents=True, exist_ok=True)
    model.copy_assets(folder)
    model.copy_graphs(folder)
    return Model(folder, model.manifest)


def build_package(model: Model, folder: Path) -> Model:
    package = copy_model(model, folder)
    wheel_version = _write_runtime_wheel(folder / _RUNTIME_FOLDER)
    lines = [
        "# The runtime comes from this folder: an index cannot serve a version with a + in it.",
        f"--find-links {_RUNTIME_FOLDER}",
        f"{_RUNTIME_NAME.replace('_', '-')}=={wheel_version}",
        *_requirements(model),
    ]
    write_text(folder / "requirements.txt", "\n".join(lines) + "\n")
    write_text(folder / "requirements-serve.txt", "\n".join(["-r requirements.txt", *_NEEDED_TO_SERVE]) + "\n")
    return seal(package)


def seal(package: Model) -> Model:
    """Record every file's size, so that a missing or cut one is noticed when the package is loaded."""
    paths = {path.relative_to(package.folder).as_posix(): path for path in files_under(package.folder)}
    sealed = package.changed(files={name: path.stat().st_size for name, path in paths.items() if name != MANIFEST_FILE})
    sealed.save_manifest()
    return sealed


def _requirements(model: Model) -> list[str]:
    manifest = model.manifest
    names = [name for key in (manifest.family, manifest.format, *manifest.traits) for name in _NEEDED_FOR.get(key, ())]
    on_cuda = manifest.target.device == "gpu" and "Dml" not in str(manifest.target.execution_providers)
    # A package outlives its libraries' interfaces. Those that run the model stay at the release that was measured,
    # and the others below their next major one.
    measured = [f"{name}{'-gpu' if name == 'onnxruntime' and on_cuda else ''}=={_release(name)}.*" for name in names]
    others = [f"{name}>={oldest},<{int(version(name).split('.')[0]) + 1}" for name, oldest in _OLDEST_ALLOWED.items()]
    return sorted(measured + others)


def _release(distribution: str) -> str:
    module_version = __import__("onnxruntime").__version__ if distribution == "onnxruntime" else version(distribution)
    return ".".join(module_version.split(".")[:2])


def _write_runtime_wheel(folder: Path) -> str:
    """This very code as a wheel without dependencies, byte for byte the same for the same code."""
    root = Path(stt_workflows.__file__).parent
    left_out = {"__pycache__", "sample", "workflows"}
    sources = [path for path in files_under(root) if not left_out & set(path.relative_to(root).parts)]
    wheel_version = f"{stt_workflows.__version__}+g{hash_json(hash_files(root, sources))[:10]}"
    info = f"{_RUNTIME_NAME}-{wheel_version}.dist-info"
    members = {path.relative_to(root.parent).as_posix(): path.read_bytes() for path in sources}
    members[f"{info}/METADATA"] = (
        f"Metadata-Version: 2.1\nName: {_RUNTIME_NAME}\nVersion: {wheel_version}\n"
        "Summary: The runtime of an stt-workflows package\nLicense: MIT\nRequires-Python: >=3.11\n"
    ).encode()
    members[f"{info}/WHEEL"] = (
        b"Wheel-Version: 1.0\nGenerator: stt-workflows\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    )
    record = [f"{name},sha256={_digest(content)},{len(content)}" for name, content in members.items()]
    members[f"{info}/RECORD"] = "\n".join([*record, f"{info}/RECORD,,\n"]).encode()
    folder.mkdir()
    with zipfile.ZipFile(folder / f"{_RUNTIME_NAME}-{wheel_version}-py3-none-any.whl", "w") as wheel:
        for name, content in members.items():
            wheel.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return wheel_version


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
