"""Transcribe audio or video files, or folders of them. With no model named, one is chosen for the language."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from stt_workflows.cli.arguments import ABOUT_MODEL, add_decoding, add_device, decoding_from


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [MODEL] AUDIO [AUDIO ...] [options]"
    add = parser.add_argument
    add("first", metavar="MODEL", help=f"{ABOUT_MODEL}; default: the best for the language and this machine")
    others = add("others", nargs="+", metavar="AUDIO", help="files or folders; - is standard input")
    others.required = False  # with nargs="*", argparse would refuse a file that comes after an option
    add("--language", metavar="CODE", help="such as en, or en,de to detect among those; default: detect it")
    add("--format", type=str.lower, choices=("txt", "json", "srt", "vtt", "rttm"), default="txt")
    add("--output-dir", type=Path, metavar="DIR", help="write one file for each input here")
    add(
        "--skip-existing",
        action="store_true",
        help="pass over inputs that --output-dir has a transcript of, made in the same way",
    )
    add_decoding(parser)
    add_device(parser)


def execute(arguments: Namespace) -> int:
    from stt_workflows.cli.model_argument import advise_on_proof, split_names
    from stt_workflows.cli.transcript_files import FileTranscriber, check_destination, find_inputs
    from stt_workflows.hearing.request import Request
    from stt_workflows.opening import find_package, load

    options: Any = decoding_from(arguments)
    options["language"] = arguments.language
    options["timestamps"] = arguments.format != "txt"
    if arguments.format == "rttm":
        options.setdefault("speakers", "auto")
    split_channels = options.pop("split_channels", False)
    track = options.pop("track", None)
    model, audio_names = split_names(arguments.first, arguments.others or [])
    inputs = find_inputs(audio_names)
    check_destination(inputs, arguments.format, arguments.output_dir, arguments.skip_existing)

    if model is None:
        from stt_workflows.cli.building.default_model import choose_model

        model = choose_model([each.name for each in inputs], track, Request.of(options), arguments.threads)
    package = find_package(model, arguments.device, arguments.threads)
    recogniser = load(package.folder, arguments.device, arguments.threads).as_recogniser()

    transcriber = FileTranscriber(recogniser, arguments.format, arguments.output_dir, split_channels, track, options)
    if transcriber.transcribe_all(inputs, arguments.skip_existing):
        return 2
    if package.workflow:
        advise_on_proof(package.workflow, model, audio_names)
    return 0
