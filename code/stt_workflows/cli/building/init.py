"""Look at a model, and write a workflow for it and a device."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from stt_workflows.cli.arguments import DEVICES

_DEFAULT_MODEL = "openai/whisper-base"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", type=Path, default=Path("workflow.json"), help="default: workflow.json")
    parser.add_argument("--model", default=_DEFAULT_MODEL, metavar="NAME_OR_DIR")
    parser.add_argument("--device", type=str.lower, choices=DEVICES, help="default: npu, or with --vendor nvidia, gpu")
    about = "whose NPU or GPU; default: Intel's NPU, and for Whisper NVIDIA's GPU"
    parser.add_argument("--vendor", type=str.lower, choices=("intel", "nvidia", "qualcomm"), help=about)


def execute(arguments: Namespace) -> None:
    from stt_workflows.building.runs.init import write_starter

    device = arguments.device or ("gpu" if arguments.vendor == "nvidia" else "npu")
    about = write_starter(arguments.file, arguments.model, device, arguments.vendor, _DEFAULT_MODEL)
    print(f"{about}\nWrote {arguments.file}. Next: stt-workflows run {arguments.file}")
