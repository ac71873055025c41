"""All that a pass, a family or a backend may import from the core. docs/extending.md describes each name."""

from typing import TYPE_CHECKING

from stt_workflows.lazy import lazy_names

__all__ = [
    "RATE",
    "Backend",
    "BatchDecoder",
    "Chunk",
    "Cutter",
    "Dataset",
    "Decoder",
    "DefaultModel",
    "Device",
    "Embeddings",
    "Encoded",
    "EncoderDecoder",
    "Family",
    "Feeds",
    "Graph",
    "InputError",
    "LoadedModel",
    "Manifest",
    "Model",
    "NpuCompiler",
    "Pass",
    "PassContext",
    "PinGraphs",
    "Placement",
    "Port",
    "Recogniser",
    "Record",
    "Recording",
    "Request",
    "Samples",
    "ScoredToken",
    "Segment",
    "Sequences",
    "Session",
    "Sizes",
    "Source",
    "SourceModel",
    "Span",
    "SpeakerEncoder",
    "SpeakerThresholds",
    "Steps",
    "StrongModel",
    "Tensor",
    "Word",
    "WorkError",
    "allowed_processors",
    "child_environment",
    "find_backend",
    "is_unspaced",
    "language_code",
    "one_blas_thread",
    "one_line",
    "openvino_core",
    "random_feeds",
    "read_config",
    "read_onnx",
    "read_openvino",
    "relative_difference",
    "require_extra",
    "return_freed_memory",
    "run_passes",
    "save_onnx",
    "save_onnx_together",
    "save_openvino",
    "silero_weights",
    "spectra",
    "suggest",
    "track",
    "usable_cores",
    "user_cache_folder",
    "word_errors",
    "written_language",
]

if TYPE_CHECKING:
    from stt_workflows.audio.samples import RATE, Samples
    from stt_workflows.audio.spectra import spectra
    from stt_workflows.blas import one_blas_thread
    from stt_workflows.building.children import child_environment
    from stt_workflows.building.datasets.dataset import Dataset
    from stt_workflows.building.datasets.recording import Recording
    from stt_workflows.building.evaluation.scoring import word_errors
    from stt_workflows.building.inspection.npu_compiler import NpuCompiler
    from stt_workflows.building.model_files.checkpoint import read_config
    from stt_workflows.building.model_files.onnx_files import read_onnx, save_onnx, save_onnx_together
    from stt_workflows.building.runs.chain.running import run_passes
    from stt_workflows.building.workflow.passes import Pass, PassContext
    from stt_workflows.cores import allowed_processors, usable_cores
    from stt_workflows.cutting.chunk import Chunk
    from stt_workflows.cutting.cutter import Cutter
    from stt_workflows.cutting.silero.network import silero_weights
    from stt_workflows.cutting.span import Span
    from stt_workflows.devices.backend import Backend, Session
    from stt_workflows.devices.encoder_decoder import Encoded, EncoderDecoder, Sequences, Steps
    from stt_workflows.devices.installed import find_backend
    from stt_workflows.devices.placement import Placement
    from stt_workflows.errors import InputError, WorkError, one_line, suggest
    from stt_workflows.extras import require_extra
    from stt_workflows.files import user_cache_folder
    from stt_workflows.hearing.request import Request
    from stt_workflows.hearing.speech_model import BatchDecoder, Decoder
    from stt_workflows.loading.family import DefaultModel, Family, PinGraphs, Sizes, SourceModel, StrongModel
    from stt_workflows.loading.loaded_model import LoadedModel, Recogniser
    from stt_workflows.loading.speaker_encoder import SpeakerEncoder
    from stt_workflows.memory import return_freed_memory
    from stt_workflows.model.folder import Model
    from stt_workflows.model.manifest import Device, Graph, Manifest, Port, Source
    from stt_workflows.model.openvino_files import openvino_core, read_openvino, save_openvino
    from stt_workflows.model.tensors import Feeds, Tensor, random_feeds, relative_difference
    from stt_workflows.progress import track
    from stt_workflows.records import Record
    from stt_workflows.review.common_words import written_language
    from stt_workflows.speakers.embedder import Embeddings, SpeakerThresholds
    from stt_workflows.transcript.languages import language_code
    from stt_workflows.transcript.records import ScoredToken, Segment, Word
    from stt_workflows.transcript.text import is_unspaced
else:
    __getattr__ = lazy_names(
        {
            "audio.samples": "RATE Samples",
            "audio.spectra": "spectra",
            "blas": "one_blas_thread",
            "building.children": "child_environment",
            "building.datasets.dataset": "Dataset",
            "building.datasets.recording": "Recording",
            "building.evaluation.scoring": "word_errors",
            "building.inspection.npu_compiler": "NpuCompiler",
            "building.model_files.checkpoint": "read_config",
            "building.model_files.onnx_files": "read_onnx save_onnx save_onnx_together",
            "building.runs.chain.running": "run_passes",
            "building.workflow.passes": "Pass PassContext",
            "cores": "allowed_processors usable_cores",
            "cutting.chunk": "Chunk",
            "cutting.cutter": "Cutter",
            "cutting.silero.network": "silero_weights",
            "cutting.span": "Span",
            "devices.backend": "Backend Session",
            "devices.encoder_decoder": "Encoded EncoderDecoder Sequences Steps",
            "devices.installed": "find_backend",
            "devices.placement": "Placement",
            "errors": "InputError WorkError one_line suggest",
            "extras": "require_extra",
            "files": "user_cache_folder",
            "hearing.request": "Request",
            "hearing.speech_model": "BatchDecoder Decoder",
            "loading.family": "DefaultModel Family PinGraphs Sizes SourceModel StrongModel",
            "loading.loaded_model": "LoadedModel Recogniser",
            "loading.speaker_encoder": "SpeakerEncoder",
            "memory": "return_freed_memory",
            "model.folder": "Model",
            "model.manifest": "Device Graph Manifest Port Source",
            "model.openvino_files": "openvino_core read_openvino save_openvino",
            "model.tensors": "Feeds Tensor random_feeds relative_difference",
            "progress": "track",
            "records": "Record",
            "review.common_words": "written_language",
            "speakers.embedder": "Embeddings SpeakerThresholds",
            "transcript.languages": "language_code",
            "transcript.records": "ScoredToken Segment Word",
            "transcript.text": "is_unspaced",
            # No plug-in needs these now, but a release's docs have shown them.
            "live.live_decoder": "LiveDecoder Reading",
            "transcript.notices": "Notice",
        }
    )
