"""Gives one graph static shapes, and checks it against the original."""

from typing import Any

import numpy as np

from stt_workflows.engine.verification import EXACT_TOLERANCE, ROUNDED_TOLERANCE, relative_difference
from stt_workflows.errors import WorkError
from stt_workflows.model.manifest import Accelerator
from stt_workflows.plugin import Graph, Model
from stt_workflows.runtime.backends.openvino import OpenVINOBackend, read_graph
from stt_workflows.runtime.family import Feeds


class StaticGraphMaker:
    def __init__(self, model: Model, threads: int | None) -> None:
        self._model = model
        self._backend = OpenVINOBackend(model, Accelerator(device="cpu"), threads)
        self._tolerance = ROUNDED_TOLERANCE if "quantized" in model.manifest.traits else EXACT_TOLERANCE
        self.largest_difference = 0.0

    def make(self, planned: Graph) -> Any:
        (original,) = self._model.graphs(planned.role)
        static = read_graph(self._model, original)
        static.reshape(planned.shapes(planned.sizes))
        if dynamic := [node.get_friendly_name() for node in static.get_ordered_ops() if _is_dynamic(node)]:
            raise WorkError(f"in {planned.file}, the shape of {dynamic[0]} depends on the data, so it cannot be pinned")

        feeds = random_feeds(planned)
        reference = self._backend.session(original)
        pinned = self._backend.compile_read(static.clone(), planned)
        outputs = (session.run(feeds, reference.output_names) for session in (reference, pinned))
        difference = max(map(relative_difference, *outputs))
        if difference > self._tolerance:
            raise WorkError(f"{planned.file} differs from the original by {difference:.2%}")
        self.largest_difference = max(self.largest_difference, difference)
        return static


def random_feeds(graph: Graph) -> Feeds:
    """Floats between 0 and 1, which also serve as masks; integers are 0 or 1, which any table has."""
    generator = np.random.default_rng(0)
    return {
        name: (generator.random(shape) if "float" in (dtype := graph.inputs[name].dtype) else generator.integers(2, size=shape)).astype(dtype)
        for name, shape in graph.shapes(graph.sizes).items()
    }


def _is_dynamic(node: Any) -> bool:
    return any(output.get_partial_shape().is_dynamic for output in node.outputs())
