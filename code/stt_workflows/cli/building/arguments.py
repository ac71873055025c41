"""Arguments that several of the commands for building share."""

import json
import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import TYPE_CHECKING, Any

from stt_workflows.building.workflow.goal_options import GOAL_OPTIONS
from stt_workflows.cli.arguments import add_device, positive
from stt_workflows.errors import InputError

if TYPE_CHECKING:
    from stt_workflows.building.workflow.loading import Workflow


def amount(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise ArgumentTypeError(f"{text} is not a number of 0 or more")
    return float(text)


def fraction(text: str) -> float:
    """An error rate of 5 would let anything pass, and surely means 5%."""
    if amount(text) > 1:
        raise ArgumentTypeError(f"{text} is more than 1; for {text}%, give {float(text) / 100:g}")
    return float(text)


def add_cache_dir(parser: ArgumentParser) -> None:
    parser.add_argument("--cache-dir", metavar="DIR", help="default: the user's cache folder")


def add_strict(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--strict", action="store_true", help="status 3 also for a goal that is undecided or unmeasured"
    )


def add_redact(parser: ArgumentParser) -> None:
    about = "leave words, the names of files and speakers, and paths out of the reports"
    parser.add_argument("--redact", action="store_true", help=about)


def add_against(parser: ArgumentParser) -> None:
    about = "another system's transcripts as the row NAME: a folder of txt, srt or vtt files, or a manifest"
    parser.add_argument("--against", action="append", type=_named_path, default=[], metavar="NAME=PATH", help=about)


def against_from(arguments: Namespace) -> dict[str, str]:
    against = dict(arguments.against)
    if len(against) < len(arguments.against):
        raise InputError("--against: two systems have the same name. Give each its own.")
    return against


def add_judging(parser: ArgumentParser) -> None:
    about = "a package or a Hub name, whose texts stand in for missing references; default: a strong model"
    parser.add_argument("--referee", metavar="MODEL|none", help=about)
    add_against(parser)
    about = "what is no error; leaderboard scores as the Open ASR Leaderboard does; default: standard"
    parser.add_argument("--normaliser", type=str.lower, choices=("standard", "leaderboard"), help=about)


def add_goals(parser: ArgumentParser) -> None:
    add_strict(parser)
    add = parser.add_argument_group("goals", "A missed one gives status 3.").add_argument
    for name, option in GOAL_OPTIONS.items():
        add(
            f"--{name.replace('_', '-')}",
            type=fraction if option.metric in ("accuracy", "speakers") else amount,
            metavar="X",
            help=option.about,
        )


def goals_from(arguments: Namespace) -> dict[str, float]:
    limits = {name: getattr(arguments, name) for name in GOAL_OPTIONS}
    return {name: limit for name, limit in limits.items() if limit is not None}


def add_workflow(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("workflow", nargs="?", metavar="WORKFLOW", help="a file, or a shipped workflow such as whisper_npu.json")
    add("--config", metavar="WORKFLOW", help="the same, as Olive spells it")
    add(
        "--model",
        action="append",
        metavar="NAME_OR_DIR",
        help="a name on the Hub, or a folder; repeat to choose among several",
    )
    add("--data", action="append", metavar="PATH", help="the data set to evaluate on; repeat to pool several")
    add("--calibration", action="append", metavar="PATH", help="the data set to calibrate on")
    add("--limit", type=positive, metavar="N", help="evaluate on the first N recordings, taken from each set in turn")
    add_device(parser, several=True)
    add("--output-dir", metavar="DIR", help="default: out")
    add_cache_dir(parser)
    add("--set", action="append", type=_setting, default=[], metavar="DOTTED.KEY=JSON", help="change any value")
    add_judging(parser)
    add_redact(parser)
    add_goals(parser)


def workflow_from(arguments: Namespace) -> "Workflow":
    from stt_workflows.building.workflow.loading import load_workflow
    from stt_workflows.building.workflow.overrides import Overrides

    if bool(arguments.workflow) == bool(arguments.config):
        raise InputError("Name one workflow, as in: stt-workflows run whisper_npu.json")
    names = (
        "model",
        "data",
        "calibration",
        "limit",
        "threads",
        "output_dir",
        "cache_dir",
        "strict",
        "redact",
        "referee",
        "normaliser",
    )
    same = {name: getattr(arguments, name) for name in names}
    overrides = Overrides(
        **same,
        devices=arguments.device or (),
        settings=dict(arguments.set),
        goals=goals_from(arguments),
        against=against_from(arguments),
    )
    return load_workflow(arguments.workflow or arguments.config, overrides)


def _named_path(text: str) -> tuple[str, str]:
    name, _, path = text.partition("=")
    if not name or not path:
        raise ArgumentTypeError(f"{text} should read NAME=PATH, as in today=transcripts")
    return name, path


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
