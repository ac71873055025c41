"""List the passes, or describe one with its options."""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", help="a pass to describe")


def execute(arguments: Namespace) -> None:
    from stt_workflows.building.workflow.reference import pass_list, pass_page
    from stt_workflows.building.workflow.registry import canonical_name, find_pass

    name = arguments.name and canonical_name(arguments.name)
    print(pass_page(name, find_pass({"type": name})) if name else pass_list())
