"""What pinning is in either format: the family's plan, and the check of each static graph."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

from stt_workflows.plugin import (
    Family,
    Feeds,
    Graph,
    Model,
    PassContext,
    Sizes,
    WorkError,
    random_feeds,
    relative_difference,
    track,
)

_FLOAT_TOLERANCE = 1e-3
_PERTURBATION = 1.0002


class Pinner(ABC):
    suffix: ClassVar[str]

    def __init__(self, model: Model, context: PassContext) -> None:
        self._model = model
        self._context = context
        self._backend = context.backend(model)
        self._largest_difference = 0.0

    @abstractmethod
    def _reshaped(self, original: Graph, planned: Graph) -> tuple[Any, Sequence[str]]:
        """The graph with the planned inputs, in the library's own form, and the nodes whose shapes still vary."""

    @abstractmethod
    def _save(self, graphs: Iterable[tuple[Graph, Any]]) -> tuple[Graph, ...]: ...

    def pin(self, sizes: Sizes) -> Model:
        return Family.of(self._model).pin(self._model, sizes, self._context, self._pin_graphs)

    def _pin_graphs(self, plan: Sequence[Graph]) -> Model:
        plan = [graph.changed(file=graph.file.removesuffix(self.suffix) + self.suffix) for graph in plan]
        graphs = self._save(
            (_with_static_ports(graph), self._static(graph, plan)) for graph in track(plan, "Pinning", "graph")
        )
        self._context.notes |= {
            "graphs": len(graphs),
            "difference_from_input": float(f"{self._largest_difference:.2g}"),
        }
        return self._model.changed(graphs=graphs)

    def _static(self, planned: Graph, plan: Sequence[Graph]) -> Any:
        (original,) = self._model.graphs(planned.role)
        static, dynamic = self._reshaped(original, planned)
        if dynamic:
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
