"""Finds the largest value that any node computes while the model transcribes the sample, or takes random inputs."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import openvino as ov
import openvino.opset13 as ops
from numpy.typing import NDArray

from stt_workflows.data.datasets.discovery import read_recordings
from stt_workflows.data.datasets.source import SAMPLE, DataSource
from stt_workflows.evaluation.agreement import random_feeds
from stt_workflows.model.manifest import Accelerator, Device
from stt_workflows.plugin import Graph, Model
from stt_workflows.runtime.backends import Session
from stt_workflows.runtime.backends.openvino import OpenVINOBackend, read_graph
from stt_workflows.runtime.family import open_family
from stt_workflows.runtime.graph.runner import GraphRunner
from stt_workflows.runtime.recogniser import Recogniser

FP16_MAX = float(np.finfo(np.float16).max)
_RECORDINGS = 3
_PEAKS = "peaks"
# Only these can give a larger value than they were given.
_WATCHED = {
    "Parameter",
    "Add",
    "Subtract",
    "Multiply",
    "Divide",
    "Power",
    "MatMul",
    "Convolution",
    "GroupConvolution",
    "ReduceSum",
}


def largest_activation(model: Model, threads: int | None) -> tuple[float, str]:
    """The magnitude, and the node that reached it."""
    backend = _WatchingBackend(model, Accelerator(device="cpu"), threads)
    if model.manifest.family == "graph":
        graph = model.manifest.graphs[0]
        GraphRunner(model, backend).run(random_feeds(graph, graph.sizes))
    else:
        recogniser = Recogniser(open_family(model, backend))
        for recording in islice(read_recordings(SAMPLE, DataSource(), "calibration"), _RECORDINGS):
            recogniser.stream_samples(recording.blocks()).finish()
    return max(session.largest for session in backend.sessions.values() if isinstance(session, _WatchingSession))


class _WatchingBackend(OpenVINOBackend):
    def compile(self, graph: Graph, device: Device) -> Session:
        return _WatchingSession(self, graph)


class _WatchingSession:
    def __init__(self, backend: OpenVINOBackend, graph: Graph) -> None:
        model = read_graph(backend.model, graph)
        varying, watched = set(), []
        for node in model.get_ordered_ops():
            if node.get_type_name() == "Parameter" or any(
                port.get_node().get_name() in varying for port in node.input_values()
            ):
                varying.add(node.get_name())
                if node.get_type_name() in _WATCHED and node.get_output_element_type(0).is_real():
                    watched.append(node)
        flat = np.array([-1], np.int64)
        peaks = ops.concat([ops.reduce_max(ops.abs(ops.reshape(node, flat, False)), [0], True) for node in watched], 0)
        peaks.output(0).get_tensor().set_names({_PEAKS})
        watching = ov.Model([*model.get_results(), ops.result(peaks)], model.get_parameters())
        self._names = [node.get_friendly_name() for node in watched]
        self._session = backend.compile_read(watching, graph)
        self.output_names = self._session.output_names[:-1]
        self.largest = (0.0, "")

    def run(self, feeds: Mapping[str, NDArray[Any]], outputs: Sequence[str]) -> list[NDArray[Any]]:
        *results, peaks = self._session.run(feeds, [*outputs, _PEAKS])
        index = int(np.argmax(peaks))
        self.largest = max(self.largest, (float(np.nan_to_num(peaks[index], nan=np.inf)), self._names[index]))
        return results
