"""Transcribe audio or video files, or folders of them, with a package."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from stt_workflows.cli.arguments import add_decoding, add_device, add_package, decoding_from


def add_arguments(parser: ArgumentParser) -> None:
    add_package(parser)
    add = parser.add_argument
    add("audio", nargs="+", metavar="AUDIO", help="files or folders; - is standard input")
    add("--language", metavar="CODE", help="such as en, or en,de to detect among those; default: detect it")
    add("--format", type=str.lower, choices=("txt", "json", "srt", "vtt"), default="txt")
    add("--output-dir", type=Path, metavar="DIR", help="write one file for each input here")
    add(
        "--skip-existing",
        action="store_true",
        help="pass over inputs that --output-dir has a transcript of, made in the same way",
    )
    add_decoding(parser)
    add_device(parser)


def execute(arguments: Namespace) -> int:
    from stt_workflows.cli.transcript_files import FileTranscriber, find_inputs
    from stt_workflows.loading.packages import load

    options: Any = decoding_from(arguments)
    options["language"] = arguments.language
    options["timestamps"] = arguments.format != "txt"
    split_channels = options.pop("split_channels", False)
    track = options.pop("track", None)
    recogniser = load(arguments.package, arguments.device, arguments.threads).as_recogniser()
    transcriber = FileTranscriber(recogniser, arguments.format, arguments.output_dir, split_channels, track, options)
    return 2 if transcriber.transcribe_all(find_inputs(arguments.audio), arguments.skip_existing) else 0
