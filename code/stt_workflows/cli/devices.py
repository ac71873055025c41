"""List the devices that OpenVINO and ONNX Runtime can use here."""

import contextlib
from argparse import ArgumentParser, Namespace

from stt_workflows.cli.arguments import DEVICES


def add_arguments(parser: ArgumentParser) -> None:
    pass


def execute(arguments: Namespace) -> None:
    from stt_workflows.devices.installed import importable_backends

    backends = importable_backends()
    for device in DEVICES:
        found = [f"{backend.name} ({name})" for backend in backends for name in backend.devices(device)]
        print(f"{device}: {'; '.join(found) or 'not available'}")
    with contextlib.suppress(ModuleNotFoundError):  # a package's own runtime compiles nothing ahead of time
        from stt_workflows.building.inspection.npu_compiler import NpuCompiler

        compiler = NpuCompiler.find()
        description = compiler.description if compiler else f"not available. {NpuCompiler.HOW_TO_GET}"
        print(f"Intel's NPU compiler: {description}")
    for backend in backends:
        for line in backend.npu_tools():
            print(line)
