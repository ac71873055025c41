"""The Parakeet family's declaration."""

from collections.abc import Sequence

from stt_families.parakeet import checkpoint, credit, pinning
from stt_families.parakeet.graphs import GraphParakeet
from stt_families.parakeet.settings import CONFORMER, ParakeetSettings
from stt_workflows.plugin import Backend, Family, Model, PassContext, Placement, Recogniser, SourceModel, StrongModel

_V3_LANGUAGES = "bg cs da de el en es et fi fr hr hu it lt lv mt nl pl pt ro ru sk sl sv uk"


class Parakeet(Family[ParakeetSettings]):
    settings = ParakeetSettings
    model_types = (checkpoint.TDT, checkpoint.CTC)
    audio_role = CONFORMER
    bucket_axis = "frames"
    source_libraries = ("transformers", "torch", "tokenizers")
    dimensions = ("seconds",)
    workflows = {"cpu": "parakeet_cpu.json", "npu.intel": "parakeet_npu.json"}
    strong_model = StrongModel(
        "nvidia/parakeet-tdt-0.6b-v3", tuple(_V3_LANGUAGES.split()), download_gb=2.5, build_memory_gib=6
    )

    read_checkpoint = staticmethod(checkpoint.read_settings)
    static_graphs = staticmethod(pinning.static_graphs)
    readme_sections = staticmethod(credit.readme_sections)

    def export(self, model: Model, context: PassContext, opset: int) -> Model:
        from stt_families.parakeet.export import export

        return export(model, context, opset)

    def load(self, model: Model, backend: Backend) -> Recogniser:
        return GraphParakeet(model, backend)

    def load_source(self, model: Model, placement: Placement) -> SourceModel:
        from stt_families.parakeet.source import SourceParakeet

        return SourceParakeet(model, placement)

    def load_in_library(self, model: Model, placement: Placement) -> Recogniser:
        from stt_families.parakeet.pytorch import TorchParakeet

        return TorchParakeet(model, placement)

    def languages(self, model: Model[ParakeetSettings]) -> Sequence[str]:
        return model.settings.languages
