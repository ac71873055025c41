"""What this machine can run models on."""

import contextlib
from collections.abc import Iterator
from typing import get_args

from stt_workflows.inspection.npu_compiler import NpuCompiler
from stt_workflows.model.manifest import Device
from stt_workflows.registry import importable_backends


def describe_devices() -> Iterator[str]:
    backends = importable_backends()
    for device in get_args(Device):
        found = [f"{backend.name} ({name})" for backend in backends for name in backend.devices(device)]
        yield f"{device}: {'; '.join(found) or 'not available'}"
    with contextlib.suppress(ModuleNotFoundError):
        compiler = NpuCompiler.find()
        described = compiler.description if compiler else f"not available. {NpuCompiler.HOW_TO_GET}"
        yield f"Intel's NPU compiler: {described}"
    for backend in backends:
        yield from backend.npu_tools()
