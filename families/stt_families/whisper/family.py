"""Whisper's declaration."""

from collections.abc import Sequence

from stt_families.whisper import checkpoint, pinning, readme
from stt_families.whisper.settings import WhisperSettings
from stt_workflows.plugin import (
    Backend,
    Family,
    Graph,
    Model,
    PassContext,
    Placement,
    Recogniser,
    SourceModel,
    StrongModel,
)


class Whisper(Family[WhisperSettings]):
    settings = WhisperSettings
    model_types = ("whisper",)
    audio_role = "encoder"
    autoregressive_roles = ("decoder",)
    cache_prefixes = ("past_", "new_", "cross_")
    bucket_axis = "positions"
    library_formats = ("pytorch", "genai")
    source_libraries = ("transformers", "torch")
    dimensions = ("positions", "slots", "tokens")
    workflows = {
        "cpu": "whisper_cpu.json",
        "npu.intel": "whisper_npu.json",
        "npu.qualcomm": "whisper_qnn.json",
        "gpu.nvidia": "whisper_cuda.json",
    }
    strong_model = StrongModel("openai/whisper-large-v3-turbo", (), download_gb=1.6, build_memory_gib=9)

    read_checkpoint = staticmethod(checkpoint.read_settings)
    static_graphs = staticmethod(pinning.static_graphs)
    sizes_of_shapes = staticmethod(pinning.sizes_of_shapes)
    readme_sections = staticmethod(readme.sections)

    def export(self, model: Model, context: PassContext, opset: int) -> Model:
        from stt_families.whisper.export import export

        return export(model, context, opset)

    def pinning_advice(self, graphs: Sequence[Graph], is_own_package: bool) -> str | None:
        return pinning.ADVICE if is_own_package or any(map(pinning.has_whispers_shapes, graphs)) else None

    def load(self, model: Model, backend: Backend) -> Recogniser:
        from stt_families.whisper.in_graph import InGraphWhisper
        from stt_families.whisper.stepwise import StepwiseWhisper

        return (InGraphWhisper if "beam_search" in model.manifest.traits else StepwiseWhisper)(model, backend)

    def load_in_library(self, model: Model, placement: Placement) -> Recogniser:
        if model.manifest.format == "genai":
            from stt_families.whisper.genai import GenAIWhisper

            return GenAIWhisper(model, placement)
        from stt_families.whisper.pytorch import TransformersWhisper

        return TransformersWhisper(model, placement)

    def load_source(self, model: Model, placement: Placement) -> SourceModel:
        from stt_families.whisper.source import SourceWhisper

        return SourceWhisper(model, placement)

    def languages(self, model: Model[WhisperSettings]) -> Sequence[str]:
        return model.settings.languages

    def requirements(self, model: Model) -> Sequence[str]:
        return ["openvino", "openvino-genai"] * (model.manifest.format == "genai")
