"""Run a report's workflow again, and say what agrees. The status is 3 if something differs."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from stt_workflows.cli.building.arguments import add_against, add_cache_dir, against_from


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("report", type=Path, metavar="REPORT", help="a report.json, or its folder")
    add("--output-dir", default="reproduced", metavar="DIR", help="default: reproduced")
    add_cache_dir(parser)
    add("--model", metavar="NAME_OR_DIR", help="where the input model is on this machine")
    add("--data", action="append", metavar="PATH", help="where the evaluation data is on this machine")
    add("--calibration", action="append", metavar="PATH", help="where the calibration data is on this machine")
    add("--referee", metavar="MODEL", help="where the referee is on this machine")
    add_against(parser)


def execute(arguments: Namespace) -> int:
    from stt_workflows.building.report.terminal import print_tables
    from stt_workflows.building.runs.reproduce import reproduce
    from stt_workflows.building.workflow.overrides import Overrides

    names = ("model", "data", "calibration", "referee", "output_dir", "cache_dir")
    table, agrees = reproduce(
        arguments.report,
        Overrides(against=against_from(arguments), **{name: getattr(arguments, name) for name in names}),
    )
    print_tables([table])
    return 0 if agrees else 3
