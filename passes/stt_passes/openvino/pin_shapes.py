import importlib
from collections.abc import Iterator, Mapping, Sequence
from types import ModuleType
from typing import Annotated, Any

from pydantic import Field

from stt_workflows.plugin import Graph, Model, Pass, PassContext

Sizes = Annotated[tuple[Annotated[int, Field(ge=1)], ...], Field(min_length=1, max_length=32)]


class OpenVINOPinShapes(Pass):
    """Makes a static graph for each of a few sizes, as an NPU needs. The weights are stored once.

    Each graph is checked against the original. The runtime takes the smallest that fits.
    """

    takes = ("openvino",)
    refuses = ("static",)
    adds = ("static",)
    libraries = ("openvino",)

    sizes: dict[str, Sizes] = {}
    """The sizes to build, by dimension. Whisper has `positions` (the buckets, 50 to a second), `slots` (each
    bucket's cache of tokens) and `tokens` (taken in one step, for the prompt). A CTC model has `seconds` or
    `samples`. A plain graph has its own names, and `batch`; `inspect` lists them."""

    def run(self, model: Model, context: PassContext) -> Model:
        return pin(model, self.sizes, context)


def family_pinning(model: Model) -> ModuleType:
    return importlib.import_module(f"stt_passes.{model.manifest.family}.pinning")


def pin(model: Model, sizes: Mapping[str, Sequence[int]], context: PassContext) -> Model:
    from stt_passes.openvino.static_graph import StaticGraphMaker
    from stt_passes.openvino.storage import save_graphs
    from stt_workflows.progress import track

    family = family_pinning(model)
    if not hasattr(family, "plan"):  # a graph that we did not export may need repairs, and has its own way
        pinned: Model = family.pin(model, sizes, context)
        return pinned
    planned: list[Graph] = list(family.plan(model, sizes))
    maker = StaticGraphMaker(model, planned, context.threads)

    def static_graphs() -> Iterator[tuple[Graph, Any]]:
        for graph in track(planned, "Pinning", "graph"):
            shapes = graph.shapes(graph.sizes)
            inputs = {
                name: port.model_copy(update={"shape": tuple(shapes[name])}) for name, port in graph.inputs.items()
            }
            yield graph.model_copy(update={"inputs": inputs}), maker.make(graph)

    graphs = save_graphs(static_graphs(), context.output)
    context.notes |= {"graphs": len(graphs), "difference_from_input": float(f"{maker.largest_difference:.2g}")}
    pinned = model.changed(graphs=graphs)
    if hasattr(family, "check_padding"):
        family.check_padding(model, Model(context.output, pinned.manifest).changed(files={}), context)
    return pinned
