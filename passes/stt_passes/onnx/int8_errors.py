"""Measures how much each layer loses when all its activations share one 8-bit scale."""

from collections import defaultdict

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from stt_passes.calibration import calibration_feeds
from stt_passes.onnx.int8_graphs import input_and_weights, layers_of
from stt_workflows.plugin import Model, PassContext, read_onnx

_ROWS_MEASURED = 32  # of each segment
_LEVELS = 255

Floats = NDArray[np.float32]


def errors_with_one_scale(model: Model, context: PassContext, most_segments: int) -> dict[str, float]:
    """For each layer of the graph that takes the audio, by its weights' name: the error as a share of the output."""
    all_feeds = calibration_feeds(model, context, most_segments)
    (graph,) = model.graphs(str(model.family.audio_role))
    watched = read_onnx(model, graph)
    layers = [input_and_weights(node) for node in layers_of(watched.graph)]
    inputs = list(dict.fromkeys(x for x, _ in layers))
    for x in inputs:
        x.dtype = ir.DataType.FLOAT
        watched.graph.outputs.append(x)
    session = context.backend(model).compile_edited(graph, watched)

    exact: dict[ir.Value, list[Floats]] = defaultdict(list)
    rounded: dict[ir.Value, list[Floats]] = defaultdict(list)
    for feeds in all_feeds:
        for x, output in zip(inputs, session.run(feeds, [str(x.name) for x in inputs]), strict=True):
            activations = np.asarray(output)
            rows = activations.reshape(-1, activations.shape[-1])
            some_rows = rows[:: max(1, len(rows) // _ROWS_MEASURED)].copy()
            step = max(float(rows.max(initial=0) - rows.min(initial=0)), 1e-30) / _LEVELS
            exact[x].append(some_rows)
            rounded[x].append(np.rint(some_rows / step) * step)
    del session

    errors = {}
    for x, weights in layers:
        assert weights.const_value is not None
        matrix = weights.const_value.numpy()
        errors[str(weights.name)] = _typical_error(
            np.concatenate(exact[x]) @ matrix, np.concatenate(rounded[x]) @ matrix
        )
    return errors


def _typical_error(expected: Floats, found: Floats) -> float:
    """Row by row, since a few huge rows are what spoils the scale, and they would hide the harm to the others."""
    sizes = np.maximum(np.linalg.norm(expected, axis=1), 1e-30)
    return float(np.median(np.linalg.norm(found - expected, axis=1) / sizes))
