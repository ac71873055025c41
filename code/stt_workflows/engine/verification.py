"""Checks that a pass which should change nothing has changed nothing."""

import numpy as np
from numpy.typing import NDArray

from stt_workflows.data.audio import read_audio
from stt_workflows.data.segmentation import Chunk
from stt_workflows.errors import WorkError
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import Accelerator
from stt_workflows.resources import resource_folder
from stt_workflows.runtime.loading import open_recogniser

EXACT_TOLERANCE = 1e-3
ROUNDED_TOLERANCE = 0.1
"""With 8-bit activations or 16-bit floats, another order of operations flips roundings."""


def relative_difference(expected: NDArray[np.floating], found: NDArray[np.floating]) -> float:
    """The root mean square of the difference, as a share of the expected values' own."""
    if expected.shape != found.shape:
        return np.inf
    error, size = (float(np.sqrt(np.mean(np.square(x, dtype=np.float64)))) for x in (found - expected, expected))
    return error / max(size, 1e-12) if np.isfinite(error) else np.inf


def verify_same_logits(before: Model, after: Model, threads: int | None) -> float:
    difference = relative_difference(_probe(before, threads), _probe(after, threads))
    tolerance = ROUNDED_TOLERANCE if "quantized" in after.manifest.traits else EXACT_TOLERANCE
    if difference > tolerance:
        raise WorkError(f"its logits differ from its input's by {difference:.2%}, where {tolerance:.1%} is allowed")
    return difference


def _probe(model: Model, threads: int | None) -> NDArray[np.floating]:
    family = open_recogniser(model, Accelerator(device="cpu"), threads).family
    samples = read_audio(min((resource_folder("sample") / "calibration").iterdir()))[: family.window]
    everything = range(len(samples))
    return family.probe(Chunk(samples, 0, everything, everything)).copy()
