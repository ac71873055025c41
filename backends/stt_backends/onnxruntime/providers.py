"""The execution providers: which serve a device, which wheel brings each, and whether one really took a graph."""

import contextlib
import functools
import sys
from collections.abc import Sequence
from typing import Any

import onnxruntime as ort

from stt_workflows.plugin import Device, one_line

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"
DIRECTML = "DmlExecutionProvider"
MIGRAPHX = "MIGraphXExecutionProvider"
QNN = "QNNExecutionProvider"
VITIS_AI = "VitisAIExecutionProvider"
PROVIDERS: dict[Device, tuple[str, ...]] = {"cpu": (CPU,), "gpu": (CUDA, DIRECTML, MIGRAPHX), "npu": (QNN, VITIS_AI)}
OPENVINO = "OpenVINOExecutionProvider"
TENSORRT = "TensorrtExecutionProvider"
WEBGPU = "WebGpuExecutionProvider"
MEMORY_KINDS = {CUDA: "cuda", DIRECTML: "dml"}
"""What I/O binding calls the memory of a provider's device."""
RECORD_PLACEMENT = "session.record_ep_graph_assignment_info"

_CUDA_WHEEL = "onnxruntime-gpu[cuda,cudnn]"  # the extras are NVIDIA's libraries, which the wheel itself lacks
_WHEELS = {CUDA: _CUDA_WHEEL, TENSORRT: _CUDA_WHEEL}
_TRAILING_WHEELS = {
    DIRECTML: "onnxruntime-directml",
    MIGRAPHX: "onnxruntime-migraphx",
    OPENVINO: "onnxruntime-openvino",
    WEBGPU: "onnxruntime-webgpu",
}
# Providers that can be made to run on this device and no other. Any that is not listed computes on the CPU, or may
# choose to without saying so, as Core ML does.
_ACCELERATED: dict[Device, tuple[str, ...]] = {
    "gpu": (*PROVIDERS["gpu"], OPENVINO, TENSORRT, WEBGPU, "NvTensorRTRTXExecutionProvider", "ROCMExecutionProvider"),
    "npu": (*PROVIDERS["npu"], OPENVINO, "CANNExecutionProvider"),
}
# An ONNX graph of one Relu, on one number.
_SMALLEST_GRAPH = bytes.fromhex(
    "08083a330a0c0a0178120179220452656c751201675a0f0a0178120a0a08080112040a020801620f0a0179120a0a08080112040a020801"
    "42040a001011"
)
_HEAVY_OPERATORS = ("MatMul", "Gemm", "Conv", "Attention", "LSTM", "GRU", "BeamSearch")


def options_for(provider: str, device: Device) -> dict[str, str]:
    """Unless OpenVINO's is told a device, it takes the CPU."""
    return {"device_type": device.upper()} if provider == OPENVINO else {}


def obstacle(provider: str, device: Device) -> str | None:
    """Why a provider that this ONNX Runtime lists would not run on that device. One is listed without its hardware."""
    if provider == CPU:
        return None
    own_devices = [kind for kind, names in _ACCELERATED.items() if provider in names]
    if device == "cpu" and own_devices and provider != OPENVINO:
        return f'{provider} runs on the {own_devices[0].upper()}. Give that as "device".'
    if device != "cpu" and device not in own_devices:
        return f"{provider} cannot be kept to the {device.upper()}, so its figures would not be that device's."
    if provider == WEBGPU and not any(each.device.type.name == "GPU" for each in ort.get_ep_devices()):
        return f"{provider} finds no GPU on this machine."  # it would take a driver that imitates one on the CPU
    return _start_failure(provider, device)


@functools.cache
def _start_failure(provider: str, device: Device) -> str | None:
    if provider in (CUDA, TENSORRT):
        with contextlib.redirect_stdout(sys.stderr):  # standard output may be a transcript
            ort.preload_dlls()  # NVIDIA's wheels put their libraries where the system does not look
    failure = f"{provider} did not start on the {device.upper()}; check the device, its driver and its libraries."
    chosen = [(provider, options_for(provider, device))]
    try:
        session = ort.InferenceSession(_SMALLEST_GRAPH, providers=chosen, enable_fallback=False)
    except Exception as error:  # ONNX Runtime's have no common base
        return f"{failure} {one_line(error)}"
    # One that fails to start is mostly replaced by the CPU's, without an exception.
    return None if session.get_providers()[0] == provider else failure


def wheel_for(provider: str) -> str:
    """The wheels all install the same module, so a package may require only one."""
    wheel = (_WHEELS | _TRAILING_WHEELS).get(provider, "onnxruntime")
    if provider in _TRAILING_WHEELS and provider not in ort.get_available_providers():
        return f"{wheel}>=1.24,<2"  # their releases trail the main one's, so the installed version may not exist
    return f"{wheel}=={'.'.join(ort.__version__.split('.')[:2])}.*"


def nodes_by_provider(session: Any) -> dict[str, list[Any]]:
    """Of a session that was made with RECORD_PLACEMENT. `get_providers` lists them even if they took no node."""
    found: dict[str, list[Any]] = {}
    for part in session.get_provider_graph_assignment_info():
        found.setdefault(part.ep_name, []).extend(part.get_nodes())
    return found


def work_left_to_the_cpu(session: Any) -> Sequence[str]:
    """The heavy nodes on the CPU, if they are most. ONNX Runtime keeps shapes and text there on purpose."""
    heavy = {
        provider: [node for node in nodes if any(kind in node.op_type for kind in _HEAVY_OPERATORS)]
        for provider, nodes in nodes_by_provider(session).items()
    }
    on_cpu = heavy.pop(CPU, [])
    elsewhere = sum(len(nodes) for nodes in heavy.values())
    return node_names(on_cpu) if len(on_cpu) > elsewhere else []


def node_names(nodes: Sequence[Any]) -> list[str]:
    """Those that only quantise come last, since they just follow the node that they serve."""
    ordered = sorted(nodes, key=lambda node: "quantizelinear" in node.op_type.lower())
    return [f"{node.name or 'a node'} ({node.op_type})" for node in ordered]
