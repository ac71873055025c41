"""Gives graphs the static shapes that their family asks for, and checks each against the original."""

from collections.abc import Sequence
from typing import Any

from stt_workflows.plugin import (
    Feeds,
    Graph,
    Model,
    PassContext,
    Sizes,
    WorkError,
    random_feeds,
    read_openvino,
    relative_difference,
    save_openvino,
    track,
)

_FLOAT_TOLERANCE = 1e-3
_PERTURBATION = 1.0002


def pin(model: Model, sizes: Sizes, context: PassContext) -> Model:
    return model.family.pin(model, sizes, context, _Pinner(model, context).pin_graphs)


class _Pinner:
    def __init__(self, model: Model, context: PassContext) -> None:
        self._model, self._context, self._backend = model, context, context.backend(model)
        self._largest_difference = 0.0

    def pin_graphs(self, plan: Sequence[Graph]) -> Model:
        plan = [graph.changed(file=f"{graph.file.removesuffix('.xml')}.xml") for graph in plan]
        made = ((_with_static_ports(graph), self._static(graph, plan)) for graph in track(plan, "Pinning", "graph"))
        graphs = save_openvino(made, self._context.output)
        self._context.notes |= {
            "graphs": len(graphs),
            "difference_from_input": float(f"{self._largest_difference:.2g}"),
        }
        return self._model.changed(graphs=graphs)

    def _static(self, planned: Graph, plan: Sequence[Graph]) -> Any:
        (original,) = self._model.graphs(planned.role)
        static = read_openvino(self._model, original)
        static.reshape(planned.shapes(planned.sizes))
        if dynamic := [node.get_friendly_name() for node in static.get_ordered_ops() if _is_dynamic(node)]:
            raise WorkError(f"in {planned.file}, the shape of {dynamic[0]} depends on the data, so it cannot be pinned")
        speech = self._speech_feeds(planned, plan)
        feeds = speech or random_feeds(planned, planned.sizes)
        reference = self._backend.session(original)
        expected = reference.fetch(feeds).values()
        found = self._backend.compile_edited(planned, static.clone()).fetch(feeds).values()
        difference = max(map(relative_difference, expected, found))
        if difference > (self._model.tolerance if speech else _FLOAT_TOLERANCE):
            # In a deep 8-bit graph a change in the last digits flips many roundings. This shows how much that does.
            perturbed = {name: each * _PERTURBATION if each.dtype.kind == "f" else each for name, each in feeds.items()}
            if difference > 2 * max(map(relative_difference, expected, reference.fetch(perturbed).values())):
                raise WorkError(f"{planned.file} differs from the original by {difference:.2%}")
        self._largest_difference = max(self._largest_difference, difference)
        return static

    def _speech_feeds(self, planned: Graph, plan: Sequence[Graph]) -> Feeds | None:
        """For the graph that takes the audio. Noise would lie outside the ranges that it was calibrated for."""
        if planned.role != self._model.family.audio_role:
            return None
        others = [graph for graph in plan if graph.role != planned.role]
        one_bucket = self._model.changed(graphs=(_with_static_ports(planned), *others), traits=("static",))
        recogniser = self._context.load(one_bucket).as_recogniser()
        return recogniser.audio_feeds(recogniser.sample_chunk(recogniser.window * 3 // 4))


def _with_static_ports(graph: Graph) -> Graph:
    shapes = graph.shapes(graph.sizes)
    return graph.changed(inputs={name: port.changed(shape=shapes[name]) for name, port in graph.inputs.items()})


def _is_dynamic(node: Any) -> bool:
    return any(output.get_partial_shape().is_dynamic for output in node.outputs())
