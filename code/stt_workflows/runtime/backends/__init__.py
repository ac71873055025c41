"""The libraries that run graphs, behind one interface."""

import importlib
import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

from numpy.typing import NDArray

from stt_workflows.errors import InputError, WorkError, gist
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import Accelerator, Device, Graph

_BACKENDS = {
    "openvino": "openvino:OpenVINOBackend",
    "onnx": "onnxruntime:OnnxRuntimeBackend",
    "genai": "genai:GenAIBackend",
    "pytorch": "pytorch:PyTorchBackend",
}

log = logging.getLogger(__name__)


class DeviceUnavailableError(InputError):
    """The device cannot run the model, and no fallback can either."""


class Session(Protocol):
    """One graph, ready to run."""

    output_names: Sequence[str]

    def run(self, feeds: Mapping[str, NDArray[Any]], outputs: Sequence[str]) -> list[NDArray[Any]]:
        """The results are valid until the next run. Feeding the same array again costs no copy."""


class Backend(ABC):
    """Chooses the device, falls back when it must, and loads each graph on first use."""

    def __init__(self, model: Model, accelerator: Accelerator, threads: int | None) -> None:
        self.model, self.accelerator, self.threads = model, accelerator, threads
        self.fallback_reason: str | None = None
        self.sessions: dict[str, Session] = {}
        self.compile_s = 0.0
        self._device: Device = accelerator.device
        if obstacle := self.obstacle(self._device):
            self._fall_back(obstacle)

    @property
    def device(self) -> str:
        return self._device

    @property
    @abstractmethod
    def runtime(self) -> str:
        """The library, and its provider or plugin, that really runs the graphs."""

    @abstractmethod
    def obstacle(self, device: Device) -> str | None:
        """Why the model cannot run on `device`, if that is known before compiling."""

    @abstractmethod
    def compile(self, graph: Graph, device: Device) -> Session:
        """Raises the library's own exception on failure."""

    def session(self, graph: Graph) -> Session:
        if graph.file not in self.sessions:
            started = time.perf_counter()
            try:
                self.sessions[graph.file] = self.compile(graph, self._device)
                self.compile_s += time.perf_counter() - started
            except InputError:
                raise
            except Exception as error:  # neither library has a common base for its exceptions
                reason = f"{graph.file} did not compile for the {self._device.upper()}: {gist(error)}"
                if not self._can_fall_back():
                    raise WorkError(f"{self.model.folder}: {reason}") from error
                self._fall_back(reason)
                return self.session(graph)
        return self.sessions[graph.file]

    def load_together(self, graphs: Sequence[Graph]) -> None:
        """Compiling for the CPU keeps one core busy, so graphs that will all be needed are compiled two at a time."""
        missing = [graph for graph in graphs if graph.file not in self.sessions]
        if len(missing) < 2 or self._device != "cpu" or self.threads == 1:
            return
        started = time.perf_counter()
        with ThreadPoolExecutor(2) as pool:
            jobs = {graph.file: pool.submit(self.compile, graph, self._device) for graph in missing}
        # `session` meets a failure again, and deals with it.
        self.sessions.update({file: job.result() for file, job in jobs.items() if job.exception() is None})
        self.compile_s += time.perf_counter() - started

    def _can_fall_back(self) -> bool:
        fallback = self.accelerator.fallback
        return fallback is not None and fallback != self._device and not self.obstacle(fallback)

    def _fall_back(self, reason: str) -> None:
        fallback = self.accelerator.fallback
        if fallback is None or not self._can_fall_back():
            raise DeviceUnavailableError(f"{reason} Choose another device; `devices` lists them.")
        self.fallback_reason = f"{reason.rstrip('.')}. It runs on the {fallback.upper()}, its fallback."
        log.warning(self.fallback_reason)
        self._device = fallback
        self.sessions.clear()  # so that one device runs every graph from here on


def open_backend(model: Model, accelerator: Accelerator, threads: int | None) -> Backend:
    if threads is not None and threads < 1:
        raise InputError(f"The number of threads is {threads}. Give 1 or more.")
    module, _, name = _BACKENDS[model.manifest.format].partition(":")
    backend_class = getattr(importlib.import_module(f"{__name__}.{module}"), name)
    backend: Backend = backend_class(model, accelerator, threads)
    return backend
