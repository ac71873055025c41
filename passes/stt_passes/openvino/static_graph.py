"""Gives one graph static shapes, and checks it against the original."""

from collections.abc import Sequence
from typing import Any

from stt_workflows.engine.verification import EXACT_TOLERANCE, sample_chunk, tolerance_for
from stt_workflows.errors import WorkError
from stt_workflows.evaluation.agreement import random_feeds, relative_difference
from stt_workflows.model.manifest import Accelerator
from stt_workflows.plugin import Graph, Model
from stt_workflows.runtime.backends.openvino import OpenVINOBackend, read_graph
from stt_workflows.runtime.family import Feeds, open_family

_NUDGE = 1.0002


class StaticGraphMaker:
    def __init__(self, model: Model, plan: Sequence[Graph], threads: int | None) -> None:
        self._model, self._plan = model, plan
        self._backend = OpenVINOBackend(model, Accelerator(device="cpu"), threads)
        self._hearing_role = open_family(model, self._backend).hearing_role
        self.largest_difference = 0.0

    def make(self, planned: Graph) -> Any:
        (original,) = self._model.graphs(planned.role)
        static = read_graph(self._model, original)
        static.reshape(planned.shapes(planned.sizes))
        if dynamic := [node.get_friendly_name() for node in static.get_ordered_ops() if _is_dynamic(node)]:
            raise WorkError(f"in {planned.file}, the shape of {dynamic[0]} depends on the data, so it cannot be pinned")
        speech = self._speech_feeds(planned)
        feeds = speech or random_feeds(planned, planned.sizes)
        reference = self._backend.session(original)
        names = reference.output_names
        expected = [array.copy() for array in reference.run(feeds, names)]
        found = self._backend.compile_read(static.clone(), planned).run(feeds, names)
        difference = max(map(relative_difference, expected, found))
        if difference > (tolerance_for(self._model) if speech else EXACT_TOLERANCE):
            # In a deep 8-bit graph a change in the last digits flips many roundings. A nudge shows how much that does.
            rounding = max(map(relative_difference, expected, reference.run(_nudged(feeds), names)))
            if difference > 2 * rounding:
                raise WorkError(f"{planned.file} differs from the original by {difference:.2%}")
        self.largest_difference = max(self.largest_difference, difference)
        return static

    def _speech_feeds(self, planned: Graph) -> Feeds | None:
        """For the graph that hears the audio. Noise would lie outside the ranges that it was calibrated for."""
        if planned.role != self._hearing_role:
            return None
        others = [graph for graph in self._plan if graph.role != planned.role]
        family = open_family(self._model.changed(graphs=(planned, *others), traits=("static",)), self._backend)
        return family.calibration_feeds(sample_chunk(family.window * 3 // 4))


def _nudged(feeds: Feeds) -> Feeds:
    return {name: array * _NUDGE if array.dtype.kind == "f" else array for name, array in feeds.items()}


def _is_dynamic(node: Any) -> bool:
    return any(output.get_partial_shape().is_dynamic for output in node.outputs())
