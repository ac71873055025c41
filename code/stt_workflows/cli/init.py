"""Write a starter workflow for a model and a device."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from stt_workflows.cli.arguments import DEVICES
from stt_workflows.errors import InputError

_DEFAULT_MODEL = "openai/whisper-base"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", type=Path, default=Path("workflow.json"), help="default: workflow.json")
    parser.add_argument("--model", default=_DEFAULT_MODEL, metavar="NAME_OR_DIR")
    parser.add_argument("--device", type=str.lower, choices=DEVICES, default="npu")


def execute(arguments: Namespace) -> None:
    from stt_workflows.workflow.starter import starter_text

    text = starter_text(arguments.model, arguments.device, _DEFAULT_MODEL)
    try:
        with arguments.file.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"{arguments.file}: {error.strerror}. Give another name.") from None
    print(f"Wrote {arguments.file}. Next: stt-workflows run {arguments.file}")
