"""Gives one graph static shapes, and checks it against the original."""

from typing import Any

from stt_workflows.engine.verification import tolerance_for
from stt_workflows.errors import WorkError
from stt_workflows.evaluation.agreement import random_feeds, relative_difference
from stt_workflows.model.manifest import Accelerator
from stt_workflows.plugin import Graph, Model
from stt_workflows.runtime.backends.openvino import OpenVINOBackend, read_graph


class StaticGraphMaker:
    def __init__(self, model: Model, threads: int | None) -> None:
        self._model = model
        self._backend = OpenVINOBackend(model, Accelerator(device="cpu"), threads)
        self._tolerance = tolerance_for(model)
        self.largest_difference = 0.0

    def make(self, planned: Graph) -> Any:
        (original,) = self._model.graphs(planned.role)
        static = read_graph(self._model, original)
        static.reshape(planned.shapes(planned.sizes))
        if dynamic := [node.get_friendly_name() for node in static.get_ordered_ops() if _is_dynamic(node)]:
            raise WorkError(f"in {planned.file}, the shape of {dynamic[0]} depends on the data, so it cannot be pinned")

        feeds = random_feeds(planned, planned.sizes)
        reference = self._backend.session(original)
        pinned = self._backend.compile_read(static.clone(), planned)
        outputs = (session.run(feeds, reference.output_names) for session in (reference, pinned))
        difference = max(map(relative_difference, *outputs))
        if difference > self._tolerance:
            raise WorkError(f"{planned.file} differs from the original by {difference:.2%}")
        self.largest_difference = max(self.largest_difference, difference)
        return static


def _is_dynamic(node: Any) -> bool:
    return any(output.get_partial_shape().is_dynamic for output in node.outputs())
