"""The declaration. Without the NPU, ONNX Runtime's CPU runs the same graphs."""

import logging
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path

import onnxruntime as ort

from stt_backends.onnxruntime.backend import OnnxRuntimeBackend
from stt_backends.onnxruntime.providers import CPU, QNN, VITIS_AI, wheel_for
from stt_backends.onnxruntime.qnn import provider
from stt_backends.onnxruntime.qnn.provider import DEFAULT_PLATFORM, DISTRIBUTION, HOW_TO_GET
from stt_backends.onnxruntime.sessions import HostSession
from stt_workflows.plugin import Device, Graph, InputError, Model, Placement, Session, one_line

_INSPECT_LIMIT_S = 300
# The plug-in gives out each graph of a shared binary once in a process, and all of them end with the first session.
# So these sessions are kept for good, by the content of their small file, which names the graph.
# Only the first of them sets up the NPU. Its request for burst mode is for the whole NPU, and lasts while it lives.
_shared_sessions: dict[bytes, Session] = {}
_shared_lock = threading.Lock()

log = logging.getLogger("stt_workflows.runtime")


class QnnBackend(OnnxRuntimeBackend):
    vendor = "qualcomm"

    def __init__(self, model: Model, placement: Placement) -> None:
        super().__init__(model, placement)
        self._refused: dict[str, str] = {}

    @classmethod
    def prefers(cls, model: Model) -> bool:
        target = model.manifest.target
        named = target.execution_providers if target.device == "npu" else ()
        is_wanted = QNN in named if named else VITIS_AI not in ort.get_available_providers()
        return is_wanted and "static" in model.manifest.traits

    @classmethod
    def devices(cls, device: Device) -> Sequence[str]:
        npus = provider.npus() if device == "npu" else ()
        return [each.device.metadata.get("Description", "Qualcomm's NPU") for each in npus]

    @classmethod
    def requirements(cls, model: Model) -> Sequence[str]:
        """A context loads in the release that compiled it."""
        versions = ">=2.7,<3"
        installed = provider.version()
        if installed:
            major, minor, *_ = installed.split(".")
            versions = f"=={major}.{minor}.*"
        return [wheel_for(CPU), f'{DISTRIBUTION}{versions}; sys_platform != "darwin"']

    @classmethod
    def emulator_obstacle(cls) -> str | None:
        if provider.has_emulator():
            return None
        return "Qualcomm's emulator runs only on x86 Linux." if provider.plug_in() else HOW_TO_GET

    @classmethod
    def npu_tools(cls) -> Sequence[str]:
        found = provider.description() or f"not available. {HOW_TO_GET}"
        obstacle = cls.emulator_obstacle()
        emulator = f"not available. {obstacle}" if obstacle else found
        return [f"Qualcomm's NPU compiler: {found}", f"Qualcomm's NPU emulator: {emulator}"]

    @classmethod
    def npu_verdict(cls, file: Path, is_static: bool) -> str | None:
        from stt_backends.onnxruntime.qnn.building import compiler

        if file.suffix.lower() != ".onnx":
            return None
        start = f"Qualcomm NPU {DEFAULT_PLATFORM}"
        if not is_static:
            return f"{start}: refused, since an NPU takes only static shapes"
        if not provider.version():
            return f"{start}: static, but not compiled. {HOW_TO_GET}"
        with tempfile.TemporaryDirectory() as scratch:
            (refusal,) = compiler.compile_contexts([file], DEFAULT_PLATFORM, Path(scratch), False, _INSPECT_LIMIT_S)
        return f"{start}: " + (f"refused. {refusal}" if refusal else "the compiler accepts every node")

    def obstacle(self, device: Device) -> str | None:
        if device != "npu" or self._usable(device):
            return super().obstacle(device)
        if provider.plug_in():
            return "ONNX Runtime finds no Qualcomm NPU on this machine."
        return f"Qualcomm's NPU needs {DISTRIBUTION}, which is not installed."

    def compile(self, graph: Graph, device: Device) -> Session:
        if device != "npu":
            return super().compile(graph, device)
        self._path(graph, graph.file)
        if self.placement.is_emulated:
            chip = next(iter(graph.compiled), DEFAULT_PLATFORM)
            # The emulator crashes on a context whose graphs share weights, so there it compiles the graph itself.
            is_loadable = chip in graph.compiled and not self._is_shared(graph, chip)
            return self._on_npu(graph.compiled[chip] if is_loadable else [graph.file], chip)
        for chip in [chip for chip in graph.compiled if chip not in self._refused]:
            try:
                session = self._context(graph, chip)
            except InputError:
                raise
            except Exception as error:  # most likely it is another chip's
                self._refused[chip] = one_line(error)
                if set(graph.compiled) <= set(self._refused):
                    reasons = "; ".join(f"{name}: {reason}" for name, reason in self._refused.items())
                    log.warning("The NPU loads none of the contexts, so it compiles the graphs itself. %s", reasons)
            else:
                self._name_provider(f"{QNN} with the context for {chip}")
                return session
        self._name_provider(f"{QNN} without a context")
        return self._on_npu([graph.file], None)

    def _context(self, graph: Graph, chip: str) -> Session:
        files = graph.compiled[chip]
        if not self._is_shared(graph, chip):
            return self._on_npu(files, None)
        with _shared_lock:
            key = self.model.path(files[0]).read_bytes()
            if key not in _shared_sessions:
                _shared_sessions[key] = self._on_npu(files, None, is_shared=True)
            return _shared_sessions[key]

    def _on_npu(self, files: Sequence[str], chip: str | None, is_shared: bool = False) -> Session:
        options = self._options()
        options.add_session_config_entry(provider.SHARE_CONTEXTS, str(int(is_shared)))
        provider.add_provider(options, chip)
        paths = [self.model.path(name) for name in files]
        return HostSession(ort.InferenceSession(str(paths[0]), options, enable_fallback=False))

    def _is_shared(self, graph: Graph, chip: str) -> bool:
        others = (each.compiled.get(chip, ()) for each in self.model.manifest.graphs if each.file != graph.file)
        return any(graph.compiled[chip][-1] in files for files in others)

    def _name_provider(self, provider: str) -> None:
        super()._name_provider(provider)
        if self.placement.is_emulated:
            self.placement.runtime = f"{self.name}, Qualcomm's emulator"
            self.placement.is_on_cpu = True

    def _usable(self, device: Device) -> list[str]:
        if device != "npu":
            return super()._usable(device)
        is_there = provider.has_emulator() if self.placement.is_emulated else provider.npus()
        return [QNN] if is_there else []
