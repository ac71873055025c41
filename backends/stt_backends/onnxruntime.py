"""ONNX Runtime, with any of its execution providers."""

import importlib.util
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import onnxruntime as ort

from stt_workflows.plugin import Backend, Device, Graph, InputError, Model, Placement, Session, Tensor

PROVIDERS: dict[Device, tuple[str, ...]] = {
    "cpu": ("CPUExecutionProvider",),
    "gpu": ("CUDAExecutionProvider", "DmlExecutionProvider", "MIGraphXExecutionProvider"),
    "npu": ("QNNExecutionProvider", "VitisAIExecutionProvider"),
}
_ERRORS_ONLY = 3


def _extensions_library() -> Path:
    """Found by path, since importing onnxruntime_extensions imports torch."""
    spec = importlib.util.find_spec("onnxruntime_extensions")
    if spec is None or spec.origin is None:
        raise InputError("This model needs onnxruntime-extensions. Install its requirements.txt.")
    return next(path for path in Path(spec.origin).parent.glob("_extensions_pydll*") if path.suffix in (".so", ".pyd"))


class OnnxRuntimeBackend(Backend):
    name = "ONNX Runtime"
    formats = ("onnx",)

    def __init__(self, model: Model, placement: Placement) -> None:
        super().__init__(model, placement)
        self._name_provider(self._usable(placement.target)[0])

    @classmethod
    def devices(cls, device: Device) -> Sequence[str]:
        return [name for name in PROVIDERS[device] if name in ort.get_available_providers()]

    @classmethod
    def requirements(cls, model: Model) -> Sequence[str]:
        target = model.manifest.target
        on_cuda = target.device == "gpu" and "Dml" not in str(target.execution_providers)
        # The version is the module's, since any of several distributions may have installed it.
        library = f"onnxruntime{'-gpu' * on_cuda}=={'.'.join(ort.__version__.split('.')[:2])}.*"
        return [library, "onnxruntime-extensions"] if "end_to_end" in model.manifest.traits else [library]

    def _name_provider(self, provider: str) -> None:
        self.placement.runtime, self.placement.is_on_cpu = f"{self.name}, {provider}", provider in PROVIDERS["cpu"]

    def _wanted(self, device: Device) -> Sequence[str]:
        accelerator = self.placement.accelerator
        return (device == accelerator.device and accelerator.execution_providers) or PROVIDERS[device]

    def _usable(self, device: Device) -> list[str]:
        return [name for name in self._wanted(device) if name in ort.get_available_providers()]

    def obstacle(self, device: Device) -> str | None:
        if self._usable(device):
            return None
        advice = " For an Intel NPU, convert the model and pin its shapes; `inspect` shows how." * (device == "npu")
        return f"This ONNX Runtime has no {' or '.join(self._wanted(device))}.{advice}"

    def compile(self, graph: Graph, device: Device) -> Session:
        options = ort.SessionOptions()
        options.log_severity_level = _ERRORS_ONLY
        options.intra_op_num_threads = self.placement.threads or 0
        # Otherwise the idle threads of one graph spin on the cores that the next graph needs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        if "end_to_end" in self.model.manifest.traits:
            options.register_custom_ops_library(str(_extensions_library()))
        if graph.weights:
            self.model.path(graph.weights)
        providers = self._usable(device)
        session = ort.InferenceSession(str(self.model.path(graph.file)), options, providers=providers)
        # A provider that fails to start is replaced by the CPU's without an exception.
        if (started := session.get_providers()[0]) not in providers:
            raise RuntimeError(f"{providers[0]} did not start; check its driver and libraries.")
        session.disable_fallback()
        self._name_provider(started)
        return OnnxRuntimeSession(session)


class OnnxRuntimeSession(Session):
    def __init__(self, session: Any) -> None:
        self._session = session
        self.output_names = [output.name for output in session.get_outputs()]

    def run(self, feeds: Mapping[str, Tensor], outputs: Sequence[str]) -> Sequence[Tensor]:
        return list(self._session.run(list(outputs), feeds))
