"""Judge by ear where a package and its original differ, on a local page. The answers update the report."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="OUTPUT_FOLDER", help="the folder that holds report.json")
    add("--port", type=_port, default=0, metavar="N", help="default: any free one")
    add("--data", action="append", metavar="PATH", help="where the recordings are, if they have moved")


def execute(arguments: Namespace) -> int:
    import contextlib

    from stt_workflows.building.report.verdict import sentences
    from stt_workflows.building.review_page.server import ReviewServer
    from stt_workflows.building.review_page.session import Review

    review = Review(arguments.folder, arguments.data)
    with ReviewServer(review, arguments.port) as server, contextlib.suppress(KeyboardInterrupt):
        review.write_report()  # answers from another review may be new to it
        print(f"Open http://127.0.0.1:{server.server_port}/ in a browser. Ctrl-C ends the review.", flush=True)
        server.serve_forever()
    review.write_report()
    print(*sentences(review.report), sep="\n")
    return review.report.exit_status


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**16:
        raise ArgumentTypeError(f"{text} is not a port from 0 to 65535")
    return int(text)
