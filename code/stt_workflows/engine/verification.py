"""Checks that a pass which should change nothing has changed nothing."""

import numpy as np
from numpy.typing import NDArray

from stt_workflows.data.audio import read_audio
from stt_workflows.data.segmentation import Chunk
from stt_workflows.errors import WorkError
from stt_workflows.evaluation.agreement import random_feeds, relative_difference, trial_sizes
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import Accelerator
from stt_workflows.resources import resource_folder
from stt_workflows.runtime.backends import open_backend
from stt_workflows.runtime.graph.runner import GraphRunner
from stt_workflows.runtime.loading import open_recogniser

_PROBE_SAMPLES = 15_000  # under a second, so that it fits any bucket and needs padding
EXACT_TOLERANCE = 1e-3
_ROUNDED_TOLERANCE = 0.1
"""With 8-bit activations or 16-bit floats, another order of operations flips roundings."""


def tolerance_for(model: Model) -> float:
    return _ROUNDED_TOLERANCE if "quantized" in model.manifest.traits else EXACT_TOLERANCE


def logit_difference(before: Model, after: Model, threads: int | None) -> float | None:
    """None for a plain graph that does not run at the size that we guess."""
    try:
        expected = _probe(before, threads)
    except Exception:  # ONNX Runtime's exceptions have no common base
        if before.manifest.family == "graph":
            return None
        raise
    return float(f"{relative_difference(expected, _probe(after, threads)):.2g}")


def verify_same_logits(before: Model, after: Model, threads: int | None) -> float | None:
    difference = logit_difference(before, after, threads)
    tolerance = tolerance_for(after)
    if difference is not None and difference > tolerance:
        raise WorkError(f"its logits differ from its input's by {difference:.2%}, where {tolerance:.1%} is allowed")
    return difference


def _probe(model: Model, threads: int | None) -> NDArray[np.floating]:
    if model.manifest.family == "graph":
        (graph,) = model.manifest.graphs
        runner = GraphRunner(model, open_backend(model, Accelerator(device="cpu"), threads))
        outputs = runner.run(random_feeds(graph, trial_sizes(graph, runner.settings)))
        return np.concatenate([array.ravel() for array in outputs.values()])
    family = open_recogniser(model, Accelerator(device="cpu"), threads).family
    return family.probe(sample_chunk(min(family.window, _PROBE_SAMPLES))).copy()


def sample_chunk(length: int) -> Chunk:
    """So many samples of speech, repeated if need be."""
    samples = np.resize(read_audio(min((resource_folder("sample") / "calibration").iterdir())), length)
    return Chunk(samples, 0, range(length), range(length))
