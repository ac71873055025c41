"""Whisper's declaration."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from stt_families.sherpa import files as sherpa
from stt_families.whisper.settings import WhisperSettings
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

# It writes Chinese in a region's characters, and has no wheel for Windows on ARM.
_OPENCC = 'opencc>=1.1.9,<2; sys_platform != "win32" or platform_machine != "ARM64"'
_LIBRARIES_BY_FORMAT = {"genai": ["openvino", "openvino-genai"], sherpa.FORMAT: [sherpa.LIBRARY]}


class Whisper(Family[WhisperSettings]):
    settings = WhisperSettings
    model_types = ("whisper",)
    audio_role = "encoder"
    autoregressive_roles = ("decoder",)
    cache_prefixes = ("past_", "new_", "cross_")
    bucket_axis = "positions"
    library_formats = ("pytorch", "genai", sherpa.FORMAT)
    source_libraries = ("transformers", "torch")
    dimensions = ("positions", "slots", "tokens")
    workflows = {
        "cpu": "whisper_cpu.json",
        "npu.intel": "whisper_npu.json",
        "npu.qualcomm": "whisper_qnn.json",
        "gpu.nvidia": "whisper_cuda.json",
    }
    strong_model = StrongModel("openai/whisper-large-v3-turbo", (), download_gb=1.6, build_memory_gib=9)
    default_models = (
        DefaultModel(strong_model.name, rank=2, build_memory_gib=9, refuses=("translate",)),  # it was not trained to
        DefaultModel("openai/whisper-small", rank=3, build_memory_gib=4),
        DefaultModel("openai/whisper-base", rank=4, build_memory_gib=2),
    )

    def read_checkpoint(self, folder: Path) -> WhisperSettings:
        from stt_families.whisper.building.checkpoint import read_settings

        return read_settings(folder)

    def static_graphs(self, model: Model, sizes: Sizes) -> Iterable[Graph]:
        from stt_families.whisper.building.pinning import static_graphs

        return static_graphs(model, sizes)

    def sizes_of_shapes(self, model: Model, shapes: Sequence[Sequence[int]] | None) -> Sizes:
        from stt_families.whisper.building.pinning import sizes_of_shapes

        return sizes_of_shapes(model, shapes)

    def readme_sections(self, model: Model) -> Iterable[str]:
        from stt_families.whisper.building.readme import sections

        return sections(model)

    def export(self, model: Model, context: "PassContext", opset: int) -> Model:
        from stt_families.whisper.building.export import export

        return export(model, context, opset)

    def sherpa_layout(self, model: Model) -> "SherpaLayout":
        from stt_families.whisper.building.sherpa_layout import sherpa_layout

        return sherpa_layout(model)

    def pinning_advice(self, graphs: Sequence[Graph], is_own_package: bool) -> str | None:
        from stt_families.whisper.building.pinning import ADVICE, has_whispers_shapes

        is_whisper = is_own_package or any(has_whispers_shapes(graph) for graph in graphs)
        return ADVICE if is_whisper else None

    def load(self, model: Model, backend: Backend) -> Recogniser:
        from stt_families.whisper.runners.in_graph import InGraphWhisper
        from stt_families.whisper.runners.stepwise import StepwiseWhisper

        if "beam_search" in model.manifest.traits:
            return InGraphWhisper(model, backend)
        return StepwiseWhisper(model, backend)

    def load_in_library(self, model: Model, placement: Placement) -> Recogniser:
        if model.manifest.format == "genai":
            from stt_families.whisper.runners.genai import GenAIWhisper

            return GenAIWhisper(model, placement)
        if model.manifest.format == sherpa.FORMAT:
            from stt_families.whisper.runners.sherpa import SherpaWhisper

            return SherpaWhisper(model, placement)
        from stt_families.whisper.building.pytorch import TransformersWhisper

        return TransformersWhisper(model, placement)

    def load_source(self, model: Model, placement: Placement) -> SourceModel:
        from stt_families.whisper.building.source import SourceWhisper

        return SourceWhisper(model, placement)

    def languages(self, model: Model[WhisperSettings]) -> Sequence[str]:
        return model.settings.languages

    def limited_to_languages(self, model: Model[WhisperSettings], languages: Sequence[str]) -> WhisperSettings:
        settings = model.settings
        special = settings.tokens
        kept = {language: token for language, token in special.languages.items() if language in languages}
        lost = sorted(set(special.languages.values()) - set(kept.values()))
        default = settings.language if settings.language in kept else None
        return settings.changed(
            tokens=special.changed(languages=kept),
            suppressed=(*settings.suppressed, *lost),  # for a graph that chooses the language by itself
            language=next(iter(kept)) if len(kept) == 1 else default,
        )

    def requirements(self, model: Model) -> Sequence[str]:
        names = _LIBRARIES_BY_FORMAT.get(model.manifest.format, [])
        return [*names, _OPENCC] if "zh" in model.settings.languages else names
