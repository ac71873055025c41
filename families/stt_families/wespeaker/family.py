"""The declaration for WeSpeaker's layout."""

from collections.abc import Iterable
from pathlib import Path

from stt_families.wespeaker.encoder import EMBEDDER, FRAMES, ROWS, GraphWeSpeaker
from stt_families.wespeaker.features import MEL_BINS
from stt_workflows.plugin import Backend, Family, Graph, InputError, Model, Record, Sizes, SpeakerEncoder


class WeSpeakerSettings(Record):
    """The graph says all that there is to know."""


class WeSpeaker(Family[WeSpeakerSettings]):
    settings = WeSpeakerSettings
    dimensions = ()

    def read_speaker_graph(self, file: Path, graph: Graph) -> tuple[Graph, WeSpeakerSettings] | None:
        port, *others = graph.inputs.values()
        if others or port.dtype != "float32" or port.shape[2:] != (MEL_BINS,):
            return None
        return graph.changed(role=EMBEDDER), WeSpeakerSettings()

    def static_graphs(self, model: Model, sizes: Sizes) -> Iterable[Graph]:
        if sizes:
            raise InputError("this speaker encoder has no sizes to choose. Remove sizes.")
        (graph,) = model.graphs(EMBEDDER)
        (port,) = graph.inputs.values()
        pinned = {name: size for name, size in zip(port.shape, (ROWS, FRAMES), strict=False) if isinstance(name, str)}
        return [graph.changed(file=f"{EMBEDDER}_static", sizes=pinned)]

    def load(self, model: Model, backend: Backend) -> SpeakerEncoder:
        return GraphWeSpeaker(model, backend)
