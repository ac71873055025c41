"""OpenVINO on a CPU, GPU or NPU."""

import ctypes
import functools
import mmap
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import openvino as ov
from numpy.typing import NDArray

from stt_workflows.errors import InputError, gist
from stt_workflows.files import user_cache_folder
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import Device, Graph
from stt_workflows.runtime.backends import Backend, Session, int8_without_vnni

NPU_ON_CPU = "STT_WORKFLOWS_NPU_ON_CPU"
_NPU_ON_CPU_PROPERTIES = {"NPU_USE_NPUW": "YES", "NPUW_DEVICES": "CPU", "NPUW_ONLINE_PIPELINE": "NONE"}


@functools.cache
def core() -> Any:
    shared = ov.Core()
    # On a CPU with BF16, the default precision turns a static Whisper decoder's output into garbage.
    shared.set_property("CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return shared


@functools.cache
def cpu_sums_saturate() -> bool:
    return int8_without_vnni.sums_saturate(core())


def blob_cache() -> dict[str, Any]:
    """Compiling for an NPU or a GPU takes seconds to minutes, so the blobs are kept for the next start."""
    return {"CACHE_DIR": str(user_cache_folder() / "compiled")}


def is_present(device: str) -> bool:
    return device == "cpu" or any(name.startswith(device.upper()) for name in core().available_devices)


def read_graph(model: Model, graph: Graph, weights: mmap.mmap | None = None) -> Any:
    """If `weights` are given, they must outlive whatever is made from the result."""
    paths = [model.path(name) for name in (graph.file, graph.weights) if name]
    try:
        if weights is None:
            return core().read_model(*paths)
        return core().read_model(paths[0].read_bytes(), ov.Tensor(np.frombuffer(weights, np.uint8), shared_memory=True))
    except RuntimeError as error:
        raise InputError(f"{paths[0]}: OpenVINO cannot read it: {gist(error)}") from None


class OpenVINOBackend(Backend):
    @property
    def device(self) -> str:
        return "cpu" if self._npu_is_simulated else self._device

    @property
    def runtime(self) -> str:
        return "OpenVINO, the NPU plugin's CPU mode" if self._npu_is_simulated else "OpenVINO"

    @property
    def _npu_is_simulated(self) -> bool:
        return self._device == "npu" and os.environ.get(NPU_ON_CPU) == "1"

    def obstacle(self, device: Device) -> str | None:
        if device == "npu" and "static" not in self.model.manifest.traits:
            return dynamic_shapes_explanation(self.model)
        if device == "npu" and os.environ.get(NPU_ON_CPU) == "1":
            return None
        return None if is_present(device) else f"OpenVINO finds no {device.upper()} on this machine."

    def compile(self, graph: Graph, device: Device) -> Session:
        if device != "cpu" or not graph.weights or not hasattr(mmap, "MADV_DONTNEED"):
            return self.compile_read(read_graph(self.model, graph), graph)
        with self.model.path(graph.weights).open("rb") as file:
            weights = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        session = self.compile_read(read_graph(self.model, graph, weights), graph)
        session.mapped_weights = weights
        return session

    def compile_read(self, read: Any, graph: Graph) -> "OpenVINOSession":
        """`read` is the `openvino.Model`, which this may change."""
        if self.device == "cpu" and int8_without_vnni.quantised_layers(read) and cpu_sums_saturate():
            int8_without_vnni.adapt(read)
        return OpenVINOSession(core().compile_model(read, self._device.upper(), self.properties(graph)))

    def properties(self, graph: Graph) -> dict[str, Any]:
        if self._npu_is_simulated:
            return dict(_NPU_ON_CPU_PROPERTIES)
        if self._device != "cpu":
            return blob_cache()
        # Quantising activations on the fly is no faster here, and would make results depend on the CPU.
        properties: dict[str, Any] = {"DYNAMIC_QUANTIZATION_GROUP_SIZE": 0}
        properties["ENABLE_CPU_PINNING"] = False  # every process would pin its threads to the same first cores
        if graph.role == "decoder":  # the fused attention kernel repacks the caches at every token
            properties["SNIPPETS_MODE"] = "DISABLE"
        if self.threads:
            properties["INFERENCE_NUM_THREADS"] = self.threads
        return properties


def dynamic_shapes_explanation(model: Model) -> str:
    dynamic = {
        size: f"{name} of {graph.file}"
        for graph in reversed(model.manifest.graphs)
        for name, port in reversed(graph.inputs.items())
        for size in port.shape
        if isinstance(size, str)
    }
    listed = ", ".join(f'"{size}" (input {place})' for size, place in sorted(dynamic.items()))
    return (
        f"An NPU takes only static shapes, and these dimensions vary: {listed}. "
        'Add the pass {"type": "OpenVINOPinShapes"} to the workflow; `inspect` gives the details.'
    )


def _return_freed_memory() -> None:
    """glibc keeps what compiling has freed, in pieces that inference cannot use."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


class OpenVINOSession:
    def __init__(self, compiled: Any) -> None:
        self._request = compiled.create_infer_request()
        self._inputs = {name: index for index, port in enumerate(compiled.inputs) for name in port.names}
        self._outputs = {name: index for index, port in enumerate(compiled.outputs) for name in port.names}
        self.output_names: Sequence[str] = [port.any_name for port in compiled.outputs]
        self._bound: dict[str, NDArray[Any]] = {}  # also keeps the shared memory alive
        self.mapped_weights: mmap.mmap | None = None
        self._sizes_seen: set[int] = set()

    def run(self, feeds: Mapping[str, NDArray[Any]], outputs: Sequence[str]) -> list[NDArray[Any]]:
        for name, array in feeds.items():
            if self._bound.get(name) is not array:
                shareable = np.require(array, requirements=("C", "W"))
                self._request.set_input_tensor(self._inputs[name], ov.Tensor(shareable, shared_memory=True))
                self._bound[name] = shareable
        # The base class's method, since the Python wrapper's adds work for every output on every call.
        ov._pyopenvino.InferRequest.infer(self._request, {}, True, False)
        if self.mapped_weights and (size := next(iter(feeds.values())).size) not in self._sizes_seen:
            # The CPU has now repacked the weights for this size, and the file's pages would stay resident beside them.
            self._sizes_seen.add(size)
            self.mapped_weights.madvise(mmap.MADV_DONTNEED)
            _return_freed_memory()
        return [self._request.get_output_tensor(self._outputs[name]).data for name in outputs]
