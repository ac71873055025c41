"""Give the paired differences between reports. The status is 3 if a later one is worse than the first."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from stt_workflows.building.workflow.goal_options import DEFAULT_MAX_DISAGREEMENT
from stt_workflows.cli.building.arguments import add_strict, amount, fraction


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("first", type=Path, metavar="A", help="a report.json, or its folder")
    add("others", type=Path, nargs="+", metavar="B", help="each is compared with A")
    add(
        "--max-wer-increase",
        type=float,
        metavar="FRACTION",
        help="0.005 allows half a point; default: 0, or 0.005 for an estimate and with --strict",
    )
    about = (
        f"the share of A's words that may differ; default without references or a referee: {DEFAULT_MAX_DISAGREEMENT}"
    )
    add("--max-disagreement", type=fraction, metavar="FRACTION", help=about)
    add("--max-slowdown", type=amount, metavar="RATIO", help="also fail if B takes more than this times as long")
    add_strict(parser)
    add("--json", type=Path, metavar="FILE", help="also write the findings here; - prints them in place of the table")


def execute(arguments: Namespace) -> int:
    from stt_workflows.building.report.comparison import Gates, compare, comparison_table
    from stt_workflows.building.report.terminal import print_tables
    from stt_workflows.files import write_text

    gates = Gates(arguments.max_wer_increase, arguments.max_disagreement, arguments.max_slowdown, arguments.strict)
    comparison = compare(arguments.first, arguments.others, gates)
    as_json = comparison.model_dump_json(indent=1) + "\n"
    if arguments.json == Path("-"):
        print(as_json, end="")
        return comparison.exit_status
    print_tables([comparison_table(comparison)])
    print("\n".join(finding.text for finding in comparison.findings))
    if arguments.json:
        write_text(arguments.json, as_json)
    return comparison.exit_status
