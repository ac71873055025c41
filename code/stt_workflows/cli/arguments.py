"""Arguments that several commands share."""

import json
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stt_workflows.errors import InputError

if TYPE_CHECKING:
    from stt_workflows.workflow.loading import Workflow

DEVICES = ("cpu", "gpu", "npu")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text} is not a whole number of 1 or more")
    return int(text)


def add_package(parser: ArgumentParser) -> None:
    parser.add_argument("package", type=Path, metavar="PACKAGE", help="the model/ folder that `run` wrote")


def add_device(parser: ArgumentParser, several: bool = False) -> None:
    about = "where to run; default: the workflow's target" + "; may be repeated" * several
    parser.add_argument(
        "--device", type=str.lower, choices=DEVICES, action="append" if several else "store", help=about
    )
    parser.add_argument("--threads", type=positive, metavar="N", help="CPU threads for inference")


def add_cache_dir(parser: ArgumentParser) -> None:
    parser.add_argument("--cache-dir", metavar="DIR", help="default: the user's cache folder")


def add_workflow(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("workflow", nargs="?", metavar="WORKFLOW", help="a file, or a shipped workflow such as whisper_npu.json")
    add("--config", metavar="WORKFLOW", help="the same, as Olive spells it")
    add("--model", metavar="NAME_OR_DIR", help="the input model: a name on the Hugging Face Hub, or a folder")
    add("--data", action="append", metavar="PATH", help="the data set to evaluate on; repeat to pool several")
    add("--calibration", action="append", metavar="PATH", help="the data set to calibrate on")
    add("--limit", type=positive, metavar="N", help="evaluate on the first N recordings only")
    add_device(parser, several=True)
    add("--output-dir", metavar="DIR", help="default: out")
    add_cache_dir(parser)
    add("--set", action="append", type=_setting, default=[], metavar="DOTTED.KEY=JSON", help="change any value")


def workflow_from(arguments: Namespace) -> "Workflow":
    from stt_workflows.workflow.loading import load_workflow
    from stt_workflows.workflow.overrides import Overrides

    if bool(arguments.workflow) == bool(arguments.config):
        raise InputError("Name one workflow, as in: stt-workflows run whisper_npu.json")
    names = ("model", "data", "calibration", "limit", "threads", "output_dir", "cache_dir")
    same = {name: getattr(arguments, name) for name in names}
    overrides = Overrides(**same, devices=arguments.device or (), settings=dict(arguments.set))
    return load_workflow(arguments.workflow or arguments.config, overrides)


def _setting(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"{text} should read KEY=VALUE, as in passes.fold.margin=64")
    try:
        return key, json.loads(value)
    except json.JSONDecodeError as error:
        if value.startswith(("[", "{")):
            raise ArgumentTypeError(
                f"the value of {key} is not JSON ({error.msg}); check your shell's quoting"
            ) from None
        return key, value  # the shell has taken the quotation marks off a string
