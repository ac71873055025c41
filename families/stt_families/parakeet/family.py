"""The Parakeet family's declaration."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from stt_families.parakeet.graphs import GraphParakeet
from stt_families.parakeet.settings import CONFORMER, CTC, TDT, ParakeetSettings
from stt_families.sherpa import files as sherpa
from stt_workflows.plugin import (
    Backend,
    DefaultModel,
    Family,
    Graph,
    Model,
    Placement,
    Recogniser,
    Sizes,
    SourceModel,
    StrongModel,
)

if TYPE_CHECKING:  # a package's runtime lacks it
    from stt_families.sherpa.building.conversion import SherpaLayout
    from stt_workflows.plugin import PassContext

_V3_LANGUAGES = "bg cs da de el en es et fi fr hr hu it lt lv mt nl pl pt ro ru sk sl sv uk"


class Parakeet(Family[ParakeetSettings]):
    settings = ParakeetSettings
    model_types = (TDT, CTC)
    audio_role = CONFORMER
    bucket_axis = "frames"
    library_formats = ("pytorch", sherpa.FORMAT)
    source_libraries = ("transformers", "torch")
    dimensions = ("seconds",)
    workflows = {"cpu": "parakeet_cpu.json", "npu.intel": "parakeet_npu.json"}
    strong_model = StrongModel(
        "nvidia/parakeet-tdt-0.6b-v3", tuple(_V3_LANGUAGES.split()), download_gb=2.5, build_memory_gib=6
    )
    default_models = (
        DefaultModel(
            strong_model.name,
            rank=1,
            build_memory_gib=strong_model.build_memory_gib,
            languages=strong_model.languages,
            refuses=("translate", "prompt", "beams", "max_new_tokens", "languages"),
        ),
    )

    def read_checkpoint(self, folder: Path) -> ParakeetSettings:
        from stt_families.parakeet.building.checkpoint import read_settings

        return read_settings(folder)

    def static_graphs(self, model: Model, sizes: Sizes) -> Iterable[Graph]:
        from stt_families.parakeet.building.pinning import static_graphs

        return static_graphs(model, sizes)

    def readme_sections(self, model: Model) -> Iterable[str]:
        from stt_families.parakeet.building.readme import readme_sections

        return readme_sections(model)

    def export(self, model: Model, context: "PassContext", opset: int) -> Model:
        from stt_families.parakeet.building.export import export

        return export(model, context, opset)

    def sherpa_layout(self, model: Model) -> "SherpaLayout":
        from stt_families.parakeet.building.sherpa_layout import sherpa_layout

        return sherpa_layout(model)

    def load(self, model: Model, backend: Backend) -> Recogniser:
        return GraphParakeet(model, backend)

    def load_source(self, model: Model, placement: Placement) -> SourceModel:
        from stt_families.parakeet.building.source import SourceParakeet

        return SourceParakeet(model, placement)

    def load_in_library(self, model: Model, placement: Placement) -> Recogniser:
        if model.manifest.format == sherpa.FORMAT:
            from stt_families.parakeet.sherpa import SherpaParakeet

            return SherpaParakeet(model, placement)
        from stt_families.parakeet.building.pytorch import TorchParakeet

        return TorchParakeet(model, placement)

    def languages(self, model: Model[ParakeetSettings]) -> Sequence[str]:
        return model.settings.languages

    def limited_to_languages(self, model: Model[ParakeetSettings], languages: Sequence[str]) -> ParakeetSettings:
        return model.settings.changed(languages=tuple(languages))

    def requirements(self, model: Model) -> Sequence[str]:
        return [sherpa.LIBRARY] if model.manifest.format == sherpa.FORMAT else []
