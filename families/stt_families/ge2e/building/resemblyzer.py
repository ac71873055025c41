"""Fetches Resemblyzer's encoder. Its makers publish it only inside their wheel, which is unpacked and not installed."""

import hashlib
import io
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from stt_families.ge2e.settings import Ge2eSettings
from stt_workflows.plugin import Manifest, Model, Source, WorkError

_VERSION = "0.1.4"
_WHEEL_SHA256 = "8f12eb2f1a9982d32e8db7856de754709b59c93a77bcf0ff536584b619a9dd1f"
_TIME_LIMIT_S = 300


def download(folder: Path) -> Model[Ge2eSettings]:
    content = _wheel()

    import torch
    from safetensors.torch import save_file

    from stt_families.ge2e.building.checkpoint import WEIGHTS_FILE

    with zipfile.ZipFile(io.BytesIO(content)) as wheel:
        (folder / "LICENSE").write_bytes(wheel.read(f"Resemblyzer-{_VERSION}.dist-info/LICENSE"))
        saved = torch.load(io.BytesIO(wheel.read("resemblyzer/pretrained.pt")), "cpu", weights_only=True)
    layers = {name: each for name, each in saved["model_state"].items() if name.startswith(("lstm.", "linear."))}
    save_file({name: each.clone() for name, each in layers.items()}, folder / WEIGHTS_FILE)
    source = Source(name=f"Resemblyzer {_VERSION} by Resemble AI", licence="apache-2.0", sha256=_WHEEL_SHA256)
    files = {WEIGHTS_FILE: (folder / WEIGHTS_FILE).stat().st_size}
    manifest = Manifest(family="ge2e", format="pytorch", source=source, files=files)
    return Model[Ge2eSettings](folder, manifest).changed(settings=Ge2eSettings(layers=3, width=256))


def _wheel() -> bytes:
    """pip knows the user's own index, proxy and certificates."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-P", "-m", "pip", "download", f"Resemblyzer=={_VERSION}", "--dest", folder]
        command += ["--no-deps", "--only-binary=:all:", "--no-input", "--disable-pip-version-check", "--retries=1"]
        try:
            subprocess.run(command, capture_output=True, check=True, timeout=_TIME_LIMIT_S)
        except subprocess.SubprocessError:
            raise WorkError(f"`pip download Resemblyzer=={_VERSION}` failed. Check the network.") from None
        content = next(Path(folder).iterdir()).read_bytes()
    if hashlib.sha256(content).hexdigest() != _WHEEL_SHA256:
        raise WorkError(f"pip's wheel of Resemblyzer {_VERSION} is not the one that its makers published.")
    return content
