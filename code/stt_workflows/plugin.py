"""All that a pass, a family or a backend may import from the core. docs/extending.md describes each name."""

from typing import TYPE_CHECKING

from stt_workflows.lazy import lazy_names

__all__ = [
    "RATE", "Backend", "Chunk", "Decoder", "Device", "Encoded", "EncoderDecoder", "Family", "Feeds", "Graph",
    "InputError", "LiveDecoder", "LoadedModel", "Model", "Notice", "NpuCompiler", "Pass", "PassContext", "PinGraphs",
    "Placement", "Port", "Reading", "Recogniser", "Record", "Recording", "Request", "Samples", "ScoredToken",
    "Segment", "Sequences", "Session", "Sizes", "SourceModel", "Steps", "StrongModel", "Tensor", "Word",
    "WorkError",
    "allowed_processors", "child_environment", "find_backend", "language_code", "one_blas_thread", "one_line",
    "openvino_core", "random_feeds", "read_config", "read_onnx", "read_openvino", "relative_difference",
    "return_freed_memory", "run_passes", "save_onnx", "save_onnx_together", "save_openvino", "spectra", "suggest",
    "track", "usable_cores", "user_cache_folder", "word_errors",
]  # fmt: skip

if TYPE_CHECKING:
    from stt_workflows.blas import one_blas_thread
    from stt_workflows.chain.running import run_passes
    from stt_workflows.children import child_environment
    from stt_workflows.cores import allowed_processors, usable_cores
    from stt_workflows.data.chunk import Chunk
    from stt_workflows.data.datasets.recording import Recording
    from stt_workflows.data.languages import language_code
    from stt_workflows.data.notices import Notice
    from stt_workflows.data.samples import RATE, Samples
    from stt_workflows.data.spectra import spectra
    from stt_workflows.errors import InputError, WorkError, one_line, suggest
    from stt_workflows.evaluation.scoring import word_errors
    from stt_workflows.files import user_cache_folder
    from stt_workflows.inspection.npu_compiler import NpuCompiler
    from stt_workflows.memory import return_freed_memory
    from stt_workflows.model.checkpoint import read_config
    from stt_workflows.model.folder import Model
    from stt_workflows.model.manifest import Device, Graph, Port
    from stt_workflows.model.onnx_files import read_onnx, save_onnx, save_onnx_together
    from stt_workflows.model.openvino_files import openvino_core, read_openvino, save_openvino
    from stt_workflows.model.tensors import Feeds, Tensor, random_feeds, relative_difference
    from stt_workflows.progress import track
    from stt_workflows.records import Record
    from stt_workflows.registry import find_backend
    from stt_workflows.runtime.backend import Backend, Session
    from stt_workflows.runtime.encoder_decoder import Encoded, EncoderDecoder, Sequences, Steps
    from stt_workflows.runtime.family import Family, PinGraphs, Sizes, SourceModel, StrongModel
    from stt_workflows.runtime.live_decoder import LiveDecoder, Reading
    from stt_workflows.runtime.loaded_model import LoadedModel
    from stt_workflows.runtime.placement import Placement
    from stt_workflows.runtime.recogniser import Decoder, Recogniser
    from stt_workflows.runtime.request import Request
    from stt_workflows.runtime.transcript import ScoredToken, Segment, Word
    from stt_workflows.workflow.passes import Pass, PassContext
else:
    __getattr__ = lazy_names(
        {
            "blas": "one_blas_thread",
            "chain.running": "run_passes",
            "children": "child_environment",
            "cores": "allowed_processors usable_cores",
            "data.samples": "RATE Samples",
            "data.spectra": "spectra",
            "data.datasets.recording": "Recording",
            "data.languages": "language_code",
            "data.chunk": "Chunk",
            "data.notices": "Notice",
            "errors": "InputError WorkError one_line suggest",
            "evaluation.scoring": "word_errors",
            "files": "user_cache_folder",
            "inspection.npu_compiler": "NpuCompiler",
            "memory": "return_freed_memory",
            "model.checkpoint": "read_config",
            "model.folder": "Model",
            "model.manifest": "Device Graph Port",
            "model.onnx_files": "read_onnx save_onnx save_onnx_together",
            "model.openvino_files": "openvino_core read_openvino save_openvino",
            "model.tensors": "Feeds Tensor random_feeds relative_difference",
            "progress": "track",
            "records": "Record",
            "registry": "find_backend",
            "runtime.backend": "Backend Session",
            "runtime.encoder_decoder": "Encoded EncoderDecoder Sequences Steps",
            "runtime.family": "Family PinGraphs Sizes SourceModel StrongModel",
            "runtime.live_decoder": "LiveDecoder Reading",
            "runtime.loaded_model": "LoadedModel",
            "runtime.placement": "Placement",
            "runtime.recogniser": "Decoder Recogniser",
            "runtime.request": "Request",
            "runtime.transcript": "ScoredToken Segment Word",
            "workflow.passes": "Pass PassContext",
        }
    )
