"""The declaration."""

import importlib.util
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnxruntime as ort

from stt_backends.onnxruntime import providers
from stt_backends.onnxruntime.providers import CPU, DIRECTML, MEMORY_KINDS, PROVIDERS, VITIS_AI
from stt_backends.onnxruntime.sessions import BoundSession, HostSession
from stt_workflows.plugin import Backend, Device, Graph, InputError, Model, Placement, Session

_ERRORS_ONLY = 3

ort.disable_telemetry_events()  # on Windows, older wheels do not read the variable for this


def _extensions_library() -> Path:
    """Found by path, since importing onnxruntime_extensions imports torch."""
    spec = importlib.util.find_spec("onnxruntime_extensions")
    if spec is None or spec.origin is None:
        raise InputError(
            "This model needs onnxruntime-extensions, and so Python 3.13 or earlier. Install its requirements.txt, "
            'or stt-workflows with the extra "onnx".'
        )
    return next(path for path in Path(spec.origin).parent.glob("_extensions_pydll*") if path.suffix in (".so", ".pyd"))


class OnnxRuntimeBackend(Backend):
    name = "ONNX Runtime"
    formats = ("onnx",)

    def __init__(self, model: Model, placement: Placement) -> None:
        super().__init__(model, placement)
        self._on_cpu: dict[str, Session] = {}
        self._locks = {graph.unpinned: threading.Lock() for graph in model.manifest.graphs}
        self._name_provider(self._usable(placement.target)[0])

    @classmethod
    def devices(cls, device: Device) -> Sequence[str]:
        return _usable_among(PROVIDERS[device], device)

    @classmethod
    def requirements(cls, model: Model) -> Sequence[str]:
        target = model.manifest.target
        provider = (*target.execution_providers, *cls.devices(target.device), *PROVIDERS[target.device])[0]
        # AMD's installer brings an ONNX Runtime of its own, which is on no index, and which ours would overwrite.
        wheels = [] if provider == VITIS_AI else [providers.wheel_for(provider)]
        if "end_to_end" in model.manifest.traits:
            wheels.append("onnxruntime-extensions")
        return wheels

    def obstacle(self, device: Device) -> str | None:
        traits = self.model.manifest.traits
        if device == "npu" and "static" not in traits:
            return (
                "An NPU takes only static shapes. For Qualcomm's, add OnnxPinShapes to the workflow; for Intel's, "
                "OpenVINOConversion and OpenVINOPinShapes. `inspect` gives the details."
            )
        usable = self._usable(device)
        if not usable:
            listed = [name for name in self._wanted(device) if name in _built_in_providers()]
            if listed:
                return providers.obstacle(listed[0], device)
            return f"This ONNX Runtime has no {' or '.join(self._wanted(device))}."
        if usable[0] == DIRECTML and "beam_search" in traits:
            return "DirectML cannot run the search inside the graph. Leave InsertBeamSearch out of the workflow."
        return None

    def compile(self, graph: Graph, device: Device) -> Session:
        if device != "cpu" or not graph.unpinned:
            return self._session(graph, self._path(graph, graph.file), self._options(), device)
        with self._locks[graph.unpinned]:  # each bucket's own session would hold the weights again
            if graph.unpinned not in self._on_cpu:
                source = self._path(graph, graph.unpinned)
                self._on_cpu[graph.unpinned] = self._session(graph, source, self._options(), device)
        return self._on_cpu[graph.unpinned]

    def compile_edited(self, graph: Graph, edited: Any) -> Session:
        """`edited` is an `onnx_ir.Model`, whose large weights are still those in the model's folder."""
        import onnx_ir as ir

        options = self._options()
        folder = str(self.model.folder)
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", folder)
        return self._session(graph, ir.to_proto(edited).SerializeToString(), options, self.placement.target)

    def _path(self, graph: Graph, file: str) -> str:
        if graph.weights:
            self.model.path(graph.weights)
        return str(self.model.path(file))

    def _options(self) -> Any:
        options = ort.SessionOptions()
        options.log_severity_level = _ERRORS_ONLY
        options.intra_op_num_threads = self.placement.threads or 0
        # Otherwise the idle threads of one graph spin on the cores that the next graph needs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        if "end_to_end" in self.model.manifest.traits:
            options.register_custom_ops_library(str(_extensions_library()))
        return options

    def _session(self, graph: Graph, source: str | bytes, options: Any, device: Device) -> Session:
        usable = self._usable(device)
        if usable[0] != CPU:
            options.add_session_config_entry(providers.RECORD_PLACEMENT, "1")
        options.enable_mem_pattern = DIRECTML not in usable
        # With its own fallback, it would move to the CPU after a fault, and say so only on standard output.
        chosen = [(name, providers.options_for(name, device)) for name in usable]
        session = ort.InferenceSession(source, options, providers=chosen, enable_fallback=False)
        # A provider that fails to start is replaced by the CPU's without an exception.
        started = session.get_providers()[0]
        if started not in usable:
            raise RuntimeError(f"{usable[0]} did not start; check its driver and libraries.")
        left = [] if started == CPU else providers.work_left_to_the_cpu(session)
        if left:
            raise RuntimeError(f"{started} leaves most of the work to the CPU, such as {left[0]}.")
        self._name_provider(started)
        family = self.model.family
        if started not in MEMORY_KINDS or not family.cache_prefixes:
            return HostSession(session)
        # Python cannot write into part of a GPU's tensor, so a cache that grows with each token stays with the host.
        outputs = session.get_outputs() if graph.role == family.audio_role else ()
        kept = {each.name for each in outputs if each.name.startswith(family.cache_prefixes)}
        return BoundSession(session, MEMORY_KINDS[started], kept)

    def _name_provider(self, provider: str) -> None:
        self.placement.runtime = f"{self.name}, {provider}"
        self.placement.is_on_cpu = provider == CPU

    def _wanted(self, device: Device) -> Sequence[str]:
        accelerator = self.placement.accelerator
        return (device == accelerator.device and accelerator.execution_providers) or PROVIDERS[device]

    def _usable(self, device: Device) -> list[str]:
        return _usable_among(self._wanted(device), device)


def _usable_among(names: Sequence[str], device: Device) -> list[str]:
    return [name for name in names if name in _built_in_providers() and not providers.obstacle(name, device)]


def _built_in_providers() -> list[str]:
    """Without Qualcomm's plug-in, which is listed once it is registered, and which its own backend runs."""
    return [name for name in ort.get_available_providers() if name != providers.QNN]
