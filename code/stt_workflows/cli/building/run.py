"""Run a workflow: make the package, measure it, and write the report."""

from argparse import Namespace

from stt_workflows.cli.building.arguments import add_workflow, workflow_from

add_arguments = add_workflow


def execute(arguments: Namespace) -> int:
    workflow = workflow_from(arguments)

    from stt_workflows.building.report.terminal import print_report
    from stt_workflows.building.runs.run import run_workflow

    report, folder = run_workflow(workflow)
    print_report(report)
    print(f"{'The package and the report are' if workflow.steps else 'The report is'} in {folder}")
    return report.exit_status
