"""The execution providers: which serve a device, which wheel brings each, and whether one really took a graph."""

from collections.abc import Sequence
from typing import Any

import onnxruntime as ort

from stt_workflows.plugin import Device

CPU, CUDA, DIRECTML = "CPUExecutionProvider", "CUDAExecutionProvider", "DmlExecutionProvider"
MIGRAPHX, QNN, VITIS_AI = "MIGraphXExecutionProvider", "QNNExecutionProvider", "VitisAIExecutionProvider"
PROVIDERS: dict[Device, tuple[str, ...]] = {"cpu": (CPU,), "gpu": (CUDA, DIRECTML, MIGRAPHX), "npu": (QNN, VITIS_AI)}
MEMORY_KINDS = {CUDA: "cuda", DIRECTML: "dml"}
"""What I/O binding calls the memory of a provider's device."""
RECORD_PLACEMENT = "session.record_ep_graph_assignment_info"

_CUDA_WHEEL = "onnxruntime-gpu[cuda,cudnn]"  # the extras are NVIDIA's libraries, which the wheel itself lacks
_WHEELS = {CUDA: _CUDA_WHEEL, "TensorrtExecutionProvider": _CUDA_WHEEL}
_TRAILING_WHEELS = {
    DIRECTML: "onnxruntime-directml",
    MIGRAPHX: "onnxruntime-migraphx",
    "OpenVINOExecutionProvider": "onnxruntime-openvino",
    "WebGpuExecutionProvider": "onnxruntime-webgpu",
}
_HEAVY_OPERATORS = ("MatMul", "Gemm", "Conv", "Attention", "LSTM", "GRU", "BeamSearch")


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
    return node_names(on_cpu) if len(on_cpu) > sum(map(len, heavy.values())) else []


def node_names(nodes: Sequence[Any]) -> list[str]:
    """Those that only quantise come last, since they just follow the node that they serve."""
    ordered = sorted(nodes, key=lambda node: "quantizelinear" in node.op_type.lower())
    return [f"{node.name or 'a node'} ({node.op_type})" for node in ordered]
