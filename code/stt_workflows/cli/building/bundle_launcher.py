"""A bundle's program: the commands of the package's own runtime, for the package that lies beside it."""

import sys
from pathlib import Path

from stt_workflows.cli.main import main

_USAGE = """\
usage: stt-workflows transcribe AUDIO...   audio files, or - for one on standard input
       stt-workflows listen -              live captions for samples on standard input
       stt-workflows verify                check the model's files and its known answer

Add --help after a command for its options. Leave out the MODEL that it mentions, since this program holds one."""


def launch(arguments: list[str]) -> int:
    if _is_complete(arguments):
        package = Path(sys.executable).resolve().with_name("model")
        return main([arguments[0], str(package), *arguments[1:]])
    if arguments == ["--version"]:
        return main(arguments)
    asks_for_help = arguments in (["--help"], ["-h"])
    print(_USAGE, file=sys.stdout if asks_for_help else sys.stderr)
    return 0 if asks_for_help else 2


def _is_complete(arguments: list[str]) -> bool:
    """The runtime's own messages would speak of a model to name, and of a library for the microphone to install."""
    match arguments:
        case ["transcribe", _, *_] | ["verify", *_]:
            return True
        case ["listen", *options]:
            return bool({"-", "--help", "-h"} & set(options))
    return False


if __name__ == "__main__":
    sys.exit(launch(sys.argv[1:]))
