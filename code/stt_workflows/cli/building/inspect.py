"""Show a model's shapes and precisions, what an NPU's compiler says, and the pass that would fix it."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from stt_workflows.cli.arguments import DEVICES


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "model", type=Path, metavar="MODEL", help="an .onnx or .xml file, an export folder or a package"
    )
    parser.add_argument("--device", type=str.lower, choices=DEVICES, default="npu", help="only npu asks the compiler")


def execute(arguments: Namespace) -> None:
    from stt_workflows.building.inspection.graphs import inspect_model

    for line in inspect_model(arguments.model, arguments.device):
        print(line, flush=True)
