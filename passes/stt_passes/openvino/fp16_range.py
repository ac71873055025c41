"""Finds the largest value that any node computes while the model works on typical input."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from stt_workflows.plugin import Backend, Graph, Model, PassContext, Session, Tensor, read_openvino

FP16_MAX = float(np.finfo(np.float16).max)
_PEAKS = "peaks"
# Only these can give a larger value than they were given.
_WATCHED = "Parameter Add Subtract Multiply Divide Power MatMul Convolution GroupConvolution ReduceSum".split()


def largest_activation(model: Model, context: PassContext) -> tuple[float, str]:
    """The magnitude, and the node that reached it."""
    backend = context.backend(model)
    sessions = {graph.file: _WatchingSession(backend, graph) for graph in model.manifest.graphs}
    backend.placement.compiled.update(sessions)
    model.family.load(model, backend).run_sample()
    return max(session.largest for session in sessions.values())


class _WatchingSession(Session):
    """It compiles on first use, since the sample needs only some of the buckets."""

    def __init__(self, backend: Backend, graph: Graph) -> None:
        self._backend, self._graph, self._model = backend, graph, read_openvino(backend.model, graph)
        self._session: Session | None = None
        self.output_names = [port.any_name for port in self._model.outputs]
        self.largest = (0.0, "")

    def run(self, feeds: Mapping[str, Tensor], outputs: Sequence[str]) -> Sequence[Tensor]:
        self._session = self._session or self._backend.compile_edited(self._graph, self._with_peaks(self._model))
        *results, last = self._session.run(feeds, [*outputs, _PEAKS])
        peaks = np.nan_to_num(np.asarray(last), nan=np.inf, posinf=np.inf)
        self.largest = max(self.largest, (float(peaks.max()), self._names[int(peaks.argmax())]))
        return results

    def _with_peaks(self, model: Any) -> Any:
        varying, watched = set[str](), []
        for node in model.get_ordered_ops():
            sources = (port.get_node().get_name() for port in node.input_values())
            if node.get_type_name() == "Parameter" or varying.intersection(sources):
                varying.add(node.get_name())
                if node.get_type_name() in _WATCHED and node.get_output_element_type(0).is_real():
                    watched.append(node)
        flat = np.array([-1], np.int64)
        peaks = ops.concat([ops.reduce_max(ops.abs(ops.reshape(node, flat, False)), [0], True) for node in watched], 0)
        peaks.output(0).get_tensor().set_names({_PEAKS})
        self._names = [node.get_friendly_name() for node in watched]
        return ov.Model([*model.get_results(), ops.result(peaks)], model.get_parameters())
