"""Give the paired differences between two reports. The status is 3 if B is worse than A."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("first", type=Path, metavar="A", help="a report.json, or its folder")
    add("second", type=Path, metavar="B")
    add("--max-wer-increase", type=float, default=0.0, metavar="FRACTION", help="0.005 allows half a point; default: 0")
    add("--max-slowdown", type=float, metavar="RATIO", help="also fail if B takes more than this times as long")


def execute(arguments: Namespace) -> int:
    from stt_workflows.report.comparison import comparison_table, new_failures, pair_reports, regressions
    from stt_workflows.report.records import Report
    from stt_workflows.report.terminal import print_tables

    first, second = Report.read(arguments.first), Report.read(arguments.second)
    pairings = pair_reports(first, second)
    print_tables([comparison_table(first, second, pairings)])
    found = [*new_failures(first, second), *regressions(pairings, arguments.max_wer_increase, arguments.max_slowdown)]
    print("\n".join(found) or "B is not shown to be worse than A.")
    return 3 if found else 0
