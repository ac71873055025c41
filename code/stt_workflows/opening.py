"""Opens what a user names as a model: a package, or a checkpoint, whose package is then built into the cache."""

import importlib.util
import os
import re
from dataclasses import dataclass
from pathlib import Path

from stt_workflows.audio.folders import AUDIO_SUFFIXES
from stt_workflows.errors import InputError
from stt_workflows.loading.loaded_model import LoadedModel, Recogniser
from stt_workflows.loading.packages import accelerator_for, device_named, load_model, open_package
from stt_workflows.loading.speaker_encoder import has_speaker_encoder, load_speaker_encoder, speaker_encoder_in
from stt_workflows.model.folder import MANIFEST_FILE, Model

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)  # OWNER/MODEL

ModelName = str | os.PathLike[str]


@dataclass(frozen=True)
class FoundPackage:
    folder: Path
    workflow: str | None = None
    """For a package in the cache, the shipped workflow that built it."""


def load(package: ModelName, device: str | None = None, threads: int | None = None) -> LoadedModel:
    """Open a run's model/ folder, or the package of a model on the Hugging Face Hub, which is built on first use.

    With no `device`, take the workflow's target, then its fallback.
    """
    return load_package(open_package(find_package(package, device, threads).folder), device, threads)


def load_package(model: Model, device: str | None, threads: int | None) -> LoadedModel:
    loaded = load_model(model, accelerator_for(model, device), threads)
    if isinstance(loaded, Recogniser) and (has_speaker_encoder(model) or can_build()):
        placement = loaded.placement
        loaded.load_speaker_encoder = lambda: load_speaker_encoder(_speaker_encoder_for(model), placement)
    return loaded


def _speaker_encoder_for(package: Model) -> Model:
    """Its own or, for a package that has none, the default, which is built into the cache on first use."""
    own = speaker_encoder_in(package)
    if own:
        return own
    from stt_workflows.building.runs.chain.cache import Cache
    from stt_workflows.building.runs.default_speaker_encoder import default_speaker_encoder

    return default_speaker_encoder(Cache())


def find_package(
    name: ModelName, device: str | None, threads: int | None, cache_dir: str | None = None
) -> FoundPackage:
    if not is_hub_name(name) and not is_checkpoint(Path(name)):
        return FoundPackage(Path(name))
    if not can_build():
        raise InputError(
            f"{name}: this is not a package, and a package's own runtime cannot build one. "
            "Give the package's folder, or install stt-workflows."
        )
    from stt_workflows.building.runs.cached_package import cached_package
    from stt_workflows.building.runs.chain.cache import Cache

    package = cached_package(os.fspath(name), Cache(cache_dir), threads, device_named(device or "cpu"))
    return FoundPackage(package.folder, package.workflow)


def can_build() -> bool:
    """A package's own runtime cannot."""
    return importlib.util.find_spec("stt_workflows.building") is not None


def is_hub_name(name: ModelName) -> bool:
    """What may be a mistyped path is not sent to the Hub: one in a folder that exists, or a recording's name."""
    if not isinstance(name, str) or not _HUB_NAME.fullmatch(name):
        return False
    path = Path(name)
    return not path.parent.exists() and path.suffix.lower() not in AUDIO_SUFFIXES


def is_checkpoint(folder: Path) -> bool:
    if (folder / MANIFEST_FILE).exists():
        return False
    has_config = (folder / "config.json").is_file() or (folder / "adapter_config.json").is_file()
    return has_config and (any(folder.glob("*.safetensors")) or any(folder.glob("*_model*.bin")))
