"""What this machine can run models on."""

import importlib.util
from collections.abc import Iterator
from typing import get_args

from stt_workflows.model.manifest import Device


def describe_devices() -> Iterator[str]:
    for device in get_args(Device):
        found = [*_openvino(device), *_onnxruntime(device)]
        yield f"{device}: {'; '.join(found) or 'not available'}"
    if importlib.util.find_spec("openvino"):
        from stt_workflows.runtime.npu_compiler import HOW_TO_GET, find_compiler

        compiler = find_compiler()
        yield f"NPU compiler: {compiler.description if compiler else f'not available. {HOW_TO_GET}'}"


def _openvino(device: Device) -> Iterator[str]:
    if importlib.util.find_spec("openvino"):
        from stt_workflows.runtime.backends.openvino import core

        for name in core().available_devices:
            if name.startswith(device.upper()):
                yield f"OpenVINO ({core().get_property(name, 'FULL_DEVICE_NAME').strip()})"


def _onnxruntime(device: Device) -> Iterator[str]:
    if importlib.util.find_spec("onnxruntime"):
        import onnxruntime

        from stt_workflows.runtime.backends.onnxruntime import PROVIDERS

        yield from (
            f"ONNX Runtime ({name})" for name in PROVIDERS[device] if name in onnxruntime.get_available_providers()
        )
