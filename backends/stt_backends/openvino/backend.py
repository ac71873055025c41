"""The declaration, and its sessions on a CPU or a GPU. They read the host's tensors in place."""

import functools
import mmap
import os
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import openvino as ov
from numpy.typing import NDArray

from stt_backends.openvino import int8_without_vnni, narrow_convolutions
from stt_backends.openvino.buckets import alike_graphs, common_shapes
from stt_backends.openvino.int8_layers import quantised_layers
from stt_backends.openvino.npu import CachePool, NpuSession, with_f16_caches
from stt_workflows.plugin import (
    Backend,
    Device,
    Graph,
    Model,
    Placement,
    Session,
    Tensor,
    openvino_core,
    read_openvino,
    return_freed_memory,
)

NPU_ON_CPU = "STT_WORKFLOWS_NPU_ON_CPU"
_NPU_ON_CPU_PROPERTIES = {"NPU_USE_NPUW": "YES", "NPUW_DEVICES": "CPU", "NPUW_ONLINE_PIPELINE": "NONE"}


class OpenVINOBackend(Backend):
    name = "OpenVINO"
    formats = ("openvino",)

    def __init__(self, model: Model, placement: Placement) -> None:
        self._core = openvino_core()
        self._alike_graphs = functools.cache(functools.partial(alike_graphs, model))
        self._shared: dict[str, Session] = {}
        self._locks = {graph.file: threading.Lock() for graph in model.manifest.graphs}
        self._caches = CachePool()
        super().__init__(model, placement)
        may_use_bf16 = "bf16" in model.manifest.traits and placement.target == "cpu"
        self._uses_bf16 = may_use_bf16 and "BF16" in self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        placement.runtime = self.runtime
        if placement.target == "npu" and os.environ.get(NPU_ON_CPU) == "1":
            placement.runtime = "OpenVINO, the NPU plugin's CPU mode"
            placement.is_on_cpu = True

    @property
    def runtime(self) -> str:
        return f"{self.name} with bf16" if self._uses_bf16 else self.name

    @classmethod
    def devices(cls, device: Device) -> Sequence[str]:
        core = openvino_core()
        found = ["CPU"] if device == "cpu" else core.available_devices  # listing them loads every plugin
        return [
            core.get_property(name, "FULL_DEVICE_NAME").strip() for name in found if name.startswith(device.upper())
        ]

    @classmethod
    def requirements(cls, model: Model) -> Sequence[str]:
        return ["openvino"]

    @classmethod
    @functools.cache
    def int8_sums_saturate(cls) -> bool:
        return int8_without_vnni.sums_saturate(openvino_core())

    def driver(self) -> str | None:
        if self.placement.is_on_cpu:
            return None
        device = self.placement.target.upper()
        supported = self._core.get_property(device, "SUPPORTED_PROPERTIES")
        versions = [
            f"{key} {self._core.get_property(device, key)}" for key in supported if key.endswith("DRIVER_VERSION")
        ]
        name = self._core.get_property(device, "FULL_DEVICE_NAME").strip()
        return ", ".join([name, *versions, f"OpenVINO {ov.__version__}"]) if versions else None

    def zeros(self, shape: Sequence[int]) -> Tensor:
        on_npu = self.placement.target == "npu" and self._caches.zeros(tuple(shape), self.placement.compiled.values())
        return on_npu or super().zeros(shape)

    def obstacle(self, device: Device) -> str | None:
        if device == "npu" and "static" not in self.model.manifest.traits:
            return _dynamic_shapes_explanation(self.model)
        if device == "npu" and os.environ.get(NPU_ON_CPU) == "1":
            return None
        return super().obstacle(device)

    def compile(self, graph: Graph, device: Device) -> Session:
        if device != "cpu":
            return self.compile_edited(graph, read_openvino(self.model, graph))
        group = next((each for each in self._alike_graphs(graph.role) if graph in each), [graph])
        if len(group) == 1:
            return self._compile_for_cpu(group)
        first = group[0].file
        with self._locks[first]:
            if first not in self._shared:
                self._shared[first] = self._compile_for_cpu(group)
        return self._shared[first]

    def _compile_for_cpu(self, group: Sequence[Graph]) -> Session:
        graph = group[0]
        weights = None
        mapped = None
        if graph.weights and hasattr(mmap, "MADV_DONTNEED"):
            with self.model.path(graph.weights).open("rb") as file:
                weights = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
            mapped = ov.Tensor(np.frombuffer(weights, np.uint8), shared_memory=True)
        read = read_openvino(self.model, graph, mapped)
        if len(group) > 1:
            read.reshape(common_shapes(group))
        session = self.compile_edited(graph, read)
        assert isinstance(session, OpenVINOSession)
        session.mapped_weights = weights
        return session

    def compile_edited(self, graph: Graph, edited: Any) -> Session:
        if self.placement.device == "cpu" and quantised_layers(edited):
            narrow_convolutions.keep_in_float(edited)
            if self.int8_sums_saturate():
                int8_without_vnni.adapt(edited)
        target = self.placement.target
        properties = self._properties(graph)
        if target != "npu":
            return OpenVINOSession(self._core.compile_model(edited, target.upper(), properties))
        prefixes = self.model.family.cache_prefixes
        return NpuSession(self._core.compile_model(with_f16_caches(edited, prefixes), "NPU", properties), prefixes)

    def _properties(self, graph: Graph) -> Mapping[str, Any]:
        placement = self.placement
        if placement.target != "cpu":
            return _NPU_ON_CPU_PROPERTIES if placement.is_on_cpu else {"CACHE_DIR": str(placement.blob_cache)}
        # Quantising activations on the fly is no faster here, and would make results depend on the CPU.
        properties: dict[str, Any] = {"DYNAMIC_QUANTIZATION_GROUP_SIZE": 0}
        properties["ENABLE_CPU_PINNING"] = False  # every process would pin its threads to the same first cores
        if graph.role in self.model.family.autoregressive_roles:
            properties["SNIPPETS_MODE"] = "DISABLE"  # the fused attention kernel repacks the caches at every token
        if graph.role == self.model.family.audio_role and self._uses_bf16:
            properties["INFERENCE_PRECISION_HINT"] = "bf16"
        if placement.threads:
            properties["INFERENCE_NUM_THREADS"] = placement.threads
        return properties


def _dynamic_shapes_explanation(model: Model) -> str:
    graphs = reversed(model.manifest.graphs)
    dynamic = {size: f"{names[0]} of {each.file}" for each in graphs for size, names in each.dimensions.items()}
    listed = ", ".join(f'"{size}" (input {place})' for size, place in sorted(dynamic.items()))
    return (
        f"An NPU takes only static shapes, and these dimensions vary: {listed}. "
        'Add the pass {"type": "OpenVINOPinShapes"} to the workflow; `inspect` gives the details.'
    )


class OpenVINOSession(Session):
    def __init__(self, compiled: Any) -> None:
        self._request = compiled.create_infer_request()
        self._inputs = {name: index for index, port in enumerate(compiled.inputs) for name in port.names}
        self._outputs = {name: index for index, port in enumerate(compiled.outputs) for name in port.names}
        self.output_names = [port.any_name for port in compiled.outputs]
        self._bound: dict[str, NDArray[Any]] = {}  # the same array again costs nothing, and its memory stays alive
        self.mapped_weights: mmap.mmap | None = None
        self._sizes_seen: set[int] = set()

    def run(self, feeds: Mapping[str, Tensor], outputs: Sequence[str]) -> Sequence[Tensor]:
        for name, array in feeds.items():
            if self._bound.get(name) is not array:
                shareable = np.require(array, requirements=("C", "W"))
                self._request.set_input_tensor(self._inputs[name], ov.Tensor(shareable, shared_memory=True))
                self._bound[name] = shareable
        # The base class's method, since the Python wrapper's adds work for every output on every call.
        ov._pyopenvino.InferRequest.infer(self._request, {}, True, False)
        size = self._bound[next(iter(feeds))].size if self.mapped_weights else 0
        if self.mapped_weights and size not in self._sizes_seen:
            # The CPU has now repacked the weights for this size, and the file's pages would stay resident beside them.
            self._sizes_seen.add(size)
            self.mapped_weights.madvise(mmap.MADV_DONTNEED)
            return_freed_memory()
        return [self._request.get_output_tensor(self._outputs[name]).data for name in outputs]
