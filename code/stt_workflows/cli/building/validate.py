"""Check a workflow without downloading or running anything."""

import json
import sys
from argparse import ArgumentParser, Namespace

from stt_workflows.cli.building.arguments import add_workflow, workflow_from


def add_arguments(parser: ArgumentParser) -> None:
    add_workflow(parser)
    parser.add_argument("--print", action="store_true", help="print it as it would run: upgraded, with overrides")


def execute(arguments: Namespace) -> None:
    workflow = workflow_from(arguments)
    for notice in workflow.notices:
        print(f"warning: {notice}", file=sys.stderr)
    if arguments.print:
        print(json.dumps(workflow.document, indent=2, ensure_ascii=False))
    else:
        print(f"{workflow.name} is valid: {', '.join(step.type for step in workflow.steps) or 'it only measures'}.")
