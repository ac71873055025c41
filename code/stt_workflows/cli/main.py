"""Chooses the command, and turns failures into messages and exit statuses."""

import argparse
import contextlib
import errno
import importlib.util
import io
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence

from stt_workflows.errors import InputError, WorkError
from stt_workflows.version import __version__

RUNTIME_COMMANDS = ("transcribe", "listen", "serve", "verify", "devices")
BUILDING_COMMANDS = tuple("run evaluate review bundle validate inspect compare reproduce init passes cache".split())


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + self.format(record), file=sys.stderr)


class _Signalled(KeyboardInterrupt):
    pass


@contextlib.contextmanager
def _signals_as_exceptions() -> Iterator[None]:
    """So that a command tidies up as it does after Ctrl-C. One that is ignored, as under nohup, stays so."""

    def stop(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # a second one ends the process at once
        raise _Signalled(number)

    known = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
    is_main = threading.current_thread() is threading.main_thread()
    taken = [number for number in known if is_main and signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in taken:
            signal.signal(number, stop)
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


def _installed_commands() -> dict[str, str]:
    """The module of each. A package's own runtime has none of those for building."""
    modules = {name: f"stt_workflows.cli.{name}" for name in RUNTIME_COMMANDS}
    if importlib.util.find_spec("stt_workflows.cli.building"):
        modules |= {name: f"stt_workflows.cli.building.{name}" for name in BUILDING_COMMANDS}
    return modules


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="stt-workflows",
        description="Take a speech-to-text model to a fast package, with a report on its accuracy.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module_name in _installed_commands().items():
        module = importlib.import_module(module_name)
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        module.add_arguments(command)
        command.set_defaults(execute=module.execute)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # Windows would write a redirected transcript in its code page
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    argv = sys.argv[1:] if argv is None else argv
    if argv and argv[0] in BUILDING_COMMANDS and argv[0] not in _installed_commands():
        return _fail(f"This is a package's own runtime, which has no `{argv[0]}`. Install stt-workflows for that.", 2)
    arguments = build_parser().parse_args(argv)
    log = logging.getLogger("stt_workflows")
    log.handlers = [_Messages()]
    log.level = logging.INFO
    log.propagate = False
    try:
        with _signals_as_exceptions():
            return int(arguments.execute(arguments) or 0)
    except InputError as error:
        return _fail(str(error), 2)
    except WorkError as error:
        if os.environ.get("STT_WORKFLOWS_DEBUG"):
            raise
        return _fail(str(error), 1)
    except ModuleNotFoundError as error:
        return _fail(f"This command needs {error.name}, which is not installed. The README lists the extras.", 1)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        problem = f"{error.filename2 or error.filename}: {error.strerror}" if error.filename else str(error)
        remedy = " Free some space, or choose a folder on another disk." if error.errno == errno.ENOSPC else ""
        return _fail(f"{problem}.{remedy}", 1)
    except _Signalled as stop:
        return _fail("Stopped.", 128 + stop.args[0])
    except KeyboardInterrupt:
        return _fail("Interrupted.", 130)


def _fail(message: str, status: int) -> int:
    with contextlib.suppress(OSError):  # the terminal may be gone
        print(f"error: {message}", file=sys.stderr)
    return status
