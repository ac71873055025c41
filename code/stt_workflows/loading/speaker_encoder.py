"""A loaded model that tells voices apart. A package carries it as a model of its own, in a folder inside."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stt_workflows.audio.samples import RATE, Samples
from stt_workflows.devices.placement import Placement
from stt_workflows.errors import InputError
from stt_workflows.loading.loaded_model import LoadedModel, Recogniser
from stt_workflows.loading.packages import load_model, open_package
from stt_workflows.model.folder import MANIFEST_FILE, Model
from stt_workflows.model.manifest import CPU
from stt_workflows.speakers.embedder import Embedder

SPEAKERS_FOLDER = "speakers"
_PROBE_PITCHES_HZ = (110, 220)
_PROBE_HARMONICS = 30


class SpeakerEncoder(LoadedModel, Embedder):
    def __init__(self, model: Model, placement: Placement) -> None:
        LoadedModel.__init__(self, model, placement)
        Embedder.__init__(self)
        if model.manifest.separation is not None:
            self.thresholds = replace(self.thresholds, separation=model.manifest.separation)

    def probe(self) -> NDArray[Any]:
        return self.embed([_hum(pitch_hz) for pitch_hz in _PROBE_PITCHES_HZ])

    def run_sample(self) -> None:
        self.probe()

    def as_recogniser(self) -> Recogniser:
        raise InputError(f"{self.model.folder}: this is only a package's speaker encoder. Name the folder above it.")


def has_speaker_encoder(package: Model) -> bool:
    return f"{SPEAKERS_FOLDER}/{MANIFEST_FILE}" in package.manifest.files


def speaker_encoder_in(package: Model) -> Model | None:
    return open_package(package.folder / SPEAKERS_FOLDER) if has_speaker_encoder(package) else None


def load_speaker_encoder(encoder: Model, beside: Placement) -> SpeakerEncoder:
    """It runs on the recogniser's device if it was pinned for one, and else on the CPU."""
    is_on_device = "static" in encoder.manifest.traits and beside.target != "cpu"
    accelerator = beside.accelerator.changed(device=beside.target, fallback="cpu") if is_on_device else CPU
    loaded = load_model(encoder, accelerator, beside.threads)
    if not isinstance(loaded, SpeakerEncoder):
        raise InputError(f"{encoder.folder}: this is no speaker encoder. Copy the whole model folder again.")
    return loaded


def _hum(pitch_hz: float) -> Samples:
    """A second of something like a voice. A package's own runtime has no speech to hand."""
    time_s = np.arange(RATE) / RATE
    phase = 2 * np.pi * pitch_hz * (time_s + 0.1 * time_s**2)
    voice = sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, _PROBE_HARMONICS + 1))
    syllables = 0.6 + 0.4 * np.sin(2 * np.pi * 4 * time_s)
    return np.asarray(0.1 * voice * syllables, np.float32)
