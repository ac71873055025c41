"""The CTC family's declaration."""

import string
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from stt_families.ctc.acoustic import GraphCtc
from stt_families.ctc.settings import LENGTH, CtcSettings
from stt_workflows.plugin import (
    RATE,
    Backend,
    Family,
    Graph,
    Model,
    PinGraphs,
    Placement,
    Recogniser,
    Sizes,
    SourceModel,
)

if TYPE_CHECKING:  # a package's runtime lacks it
    from stt_workflows.plugin import PassContext

_LIBRISPEECH_LABELS = {"", " ", "'", *string.ascii_uppercase}


class Ctc(Family[CtcSettings]):
    settings = CtcSettings
    model_types = ("wav2vec2", "hubert", "wavlm")
    audio_role = "acoustic"
    bucket_axis = LENGTH
    source_libraries = ("transformers", "torch")
    dimensions = ("seconds", LENGTH, "length", "batch")
    workflows = {"npu.intel": "wav2vec2_npu.json"}

    def read_checkpoint(self, folder: Path) -> CtcSettings:
        from stt_families.ctc.building.checkpoint import read_settings

        return read_settings(folder)

    def static_graphs(self, model: Model, sizes: Sizes) -> Iterable[Graph]:
        from stt_families.ctc.building.pinning import static_graphs

        return static_graphs(model, sizes)

    def takes_graph_file(self, file: Path, vocabulary: Path | None) -> bool:
        return vocabulary is not None

    def read_graph_file(self, file: Path, graph: Graph, vocabulary: Path | None) -> tuple[Graph, CtcSettings]:
        from stt_families.ctc.building.graph_file import read_settings

        assert vocabulary is not None
        settings = read_settings(file, graph, vocabulary / "vocab.json" if vocabulary.is_dir() else vocabulary)
        return graph.changed(role=self.audio_role), settings

    def export(self, model: Model, context: "PassContext", opset: int) -> Model:
        from stt_families.ctc.building.export import export

        return export(model, context, opset)

    def pin(self, model: Model, sizes: Sizes, context: "PassContext", pin_graphs: PinGraphs) -> Model:
        from stt_families.ctc.building.pinning import check_padding

        pinned = super().pin(model, sizes, context, pin_graphs)
        check_padding(model, context.written(pinned), context)
        return pinned

    def sizes_of_shapes(self, model: Model, shapes: Sequence[Sequence[int]] | None) -> Sizes:
        """The first shape is that of the samples."""
        return {LENGTH: [shapes[0][-1] if shapes and shapes[0] else 10 * RATE]}

    def load(self, model: Model, backend: Backend) -> Recogniser:
        return GraphCtc(model, backend)

    def trained_languages(self, model: Model[CtcSettings]) -> Sequence[str]:
        if not model.settings.languages and set(model.settings.labels) == _LIBRISPEECH_LABELS:
            return ("en",)
        return model.settings.languages

    def load_source(self, model: Model, placement: Placement) -> SourceModel:
        from stt_families.ctc.building.source import SourceCtc

        return SourceCtc(model, placement)

    def load_in_library(self, model: Model, placement: Placement) -> Recogniser:
        from stt_families.ctc.building.pytorch import TransformersCtc

        return TransformersCtc(model, placement)
