"""What this machine can run models on."""

import contextlib
from collections.abc import Iterator
from typing import get_args

from stt_workflows.inspection.npu_compiler import NpuCompiler
from stt_workflows.model.manifest import Device
from stt_workflows.registry import find_backend, installed


def describe_devices() -> Iterator[str]:
    backends = []
    for name in sorted(installed("backends"), key=lambda name: "." not in name):  # so that specialists are shown last
        with contextlib.suppress(ModuleNotFoundError):  # a package installs only its own backend's library
            backends.append(find_backend(name))
    for device in get_args(Device):
        found = [f"{backend.name} ({name})" for backend in reversed(backends) for name in backend.devices(device)]
        yield f"{device}: {'; '.join(found) or 'not available'}"
    with contextlib.suppress(ModuleNotFoundError):
        compiler = NpuCompiler.find()
        yield f"NPU compiler: {compiler.description if compiler else f'not available. {NpuCompiler.HOW_TO_GET}'}"
