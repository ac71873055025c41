"""Check a package's files, and that a device gives its known answer. Status 2 if damaged, 1 if wrong."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from stt_workflows.cli.arguments import add_device, add_package
from stt_workflows.errors import InputError

if TYPE_CHECKING:
    from stt_workflows.loading.verify import Verification


def add_arguments(parser: ArgumentParser) -> None:
    add_package(parser)
    add_device(parser)
    parser.add_argument("--report", type=Path, metavar="FILE", help="also write the findings as JSON, to send on")


def execute(arguments: Namespace) -> int:
    from stt_workflows.files import write_text
    from stt_workflows.loading.verify import verify
    from stt_workflows.model.folder import Model
    from stt_workflows.opening import find_package

    report = arguments.report
    if report and (report.is_dir() or not report.absolute().parent.is_dir()):
        raise InputError(f"{report}: --report needs a file's name in a folder that exists, such as verify.json.")
    package = find_package(arguments.package, arguments.device, arguments.threads)
    result = verify(Model.open(package.folder), arguments.device, arguments.threads)
    print(*_lines(result), sep="\n")
    if report:
        write_text(report, result.model_dump_json(indent=1) + "\n")
    return 0 if result.is_right else 1


def _lines(result: "Verification") -> Iterator[str]:
    yield f"Files: all {result.files} match their {'hashes' if result.are_hashed else 'sizes; it lists no hashes'}."
    yield from result.notes
    if not result.device:
        yield "No device was checked."
        return
    device = result.device.upper()
    if result.device != result.device_requested:
        device += f" (not the {result.device_requested.upper()})"
    driver = f"; {result.driver}" if result.driver else ""
    yield f"Device: {device}, with {result.runtime}{driver}"
    for trial in result.trials:
        found = [] if trial.text is None else [f'it hears "{trial.text}"']
        if trial.difference is not None:
            found.append(f"its scores are within {trial.difference:.1%} of the known ones")
        outcome = f"wrong: {trial.mistake}" if trial.mistake else f"right: {', and '.join(found)}"
        yield f"Bucket {trial.bucket} is {outcome}" if trial.bucket else f"The answer is {outcome}"
