"""ONNX Runtime, with any of its execution providers."""

import importlib.util
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import onnxruntime as ort
from numpy.typing import NDArray

from stt_workflows.errors import InputError
from stt_workflows.model.manifest import Device, Graph
from stt_workflows.runtime.backends import Backend, Session

PROVIDERS: dict[Device, tuple[str, ...]] = {
    "cpu": ("CPUExecutionProvider",),
    "gpu": ("CUDAExecutionProvider", "DmlExecutionProvider", "MIGraphXExecutionProvider"),
    "npu": ("QNNExecutionProvider", "VitisAIExecutionProvider"),
}
_ERRORS_ONLY = 3


def extensions_library() -> Path:
    """Found by path, since importing onnxruntime_extensions imports torch."""
    spec = importlib.util.find_spec("onnxruntime_extensions")
    if spec is None or spec.origin is None:
        raise InputError("This model needs onnxruntime-extensions. Install its requirements.txt.")
    return next(path for path in Path(spec.origin).parent.glob("_extensions_pydll*") if path.suffix in (".so", ".pyd"))


class OnnxRuntimeBackend(Backend):
    _provider: str | None = None

    @property
    def device(self) -> str:
        return "cpu" if self._provider == "CPUExecutionProvider" else self._device

    @property
    def runtime(self) -> str:
        return f"ONNX Runtime, {self._provider or self._usable(self._device)[0]}"

    def _wanted(self, device: Device) -> Sequence[str]:
        named = self.accelerator.execution_providers if device == self.accelerator.device else ()
        return named or PROVIDERS[device]

    def _usable(self, device: Device) -> list[str]:
        return [name for name in self._wanted(device) if name in ort.get_available_providers()]

    def obstacle(self, device: Device) -> str | None:
        if self._usable(device):
            return None
        missing = f"This ONNX Runtime has no {' or '.join(self._wanted(device))}."
        return (
            f"{missing} For an Intel NPU, convert the model and pin its shapes; `inspect` shows how."
            if device == "npu"
            else missing
        )

    def compile(self, graph: Graph, device: Device) -> Session:
        options = ort.SessionOptions()
        options.log_severity_level = _ERRORS_ONLY
        options.intra_op_num_threads = self.threads or 0
        # Otherwise the idle threads of one graph spin on the cores that the next graph needs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        if "end_to_end" in self.model.manifest.traits:
            options.register_custom_ops_library(str(extensions_library()))
        if graph.weights:
            self.model.path(graph.weights)
        providers = self._usable(device)
        session = ort.InferenceSession(str(self.model.path(graph.file)), options, providers=providers)
        # A provider that fails to start is replaced by the CPU's without an exception.
        if (started := session.get_providers()[0]) not in providers:
            raise RuntimeError(f"{providers[0]} did not start; check its driver and libraries.")
        session.disable_fallback()
        self._provider = started
        return OnnxRuntimeSession(session)


class OnnxRuntimeSession:
    def __init__(self, session: Any) -> None:
        self._session = session
        self.output_names: Sequence[str] = [output.name for output in session.get_outputs()]

    def run(self, feeds: Mapping[str, NDArray[Any]], outputs: Sequence[str]) -> list[NDArray[Any]]:
        return list(self._session.run(list(outputs), feeds))
