"""Make a package into a folder with a program that needs no Python."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from stt_workflows.cli.arguments import add_package

_LAUNCHER = Path(__file__).with_name("bundle_launcher.py")


def add_arguments(parser: ArgumentParser) -> None:
    add_package(parser)
    parser.add_argument("--output-dir", type=Path, required=True, metavar="DIR", help="a new folder, or an empty one")
    parser.add_argument(
        "--without-file-decoding",
        action="store_true",
        help="leave out FFmpeg and its GPL codecs; the program then takes only 16 kHz 16-bit mono samples or WAV files",
    )


def execute(arguments: Namespace) -> None:
    from stt_workflows.building.bundle.bundling import make_bundle
    from stt_workflows.building.bundle.freezing import PROGRAM
    from stt_workflows.files import MIB, files_under
    from stt_workflows.opening import find_package

    output = arguments.output_dir
    package = find_package(arguments.package, None, None)
    make_bundle(package.folder, output, _LAUNCHER, decodes_files=not arguments.without_file_decoding)
    size_mib = sum(path.lstat().st_size for path in files_under(output)) / MIB
    print(f"The bundle is in {output}, and takes {size_mib:.0f} MiB. Try: {output / PROGRAM} transcribe AUDIO")
