"""Transcribe audio or video files, or folders of them, with a package."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from stt_workflows.cli.arguments import add_device, add_package, positive

_DECODING = ("language", "task", "prompt", "beams", "word_times", "max_new_tokens")


def add_arguments(parser: ArgumentParser) -> None:
    add_package(parser)
    add = parser.add_argument
    add("audio", nargs="+", metavar="AUDIO", help="files or folders; - is standard input")
    add("--language", metavar="CODE", help="such as en; default: detect it")
    add("--format", type=str.lower, choices=("txt", "json", "srt", "vtt"), default="txt")
    add("--output-dir", type=Path, metavar="DIR", help="write one file for each input here")
    add("--task", choices=("transcribe", "translate"), help="translate gives English")
    add("--prompt", metavar="TEXT", help="names and vocabulary to expect")
    add("--beams", type=positive, metavar="N", help="beam search in place of greedy decoding")
    add("--word-times", action="store_true", help="time every word, and cut cues by those times")
    add("--split-channels", action="store_true", help="transcribe each channel apart, as for a phone call")
    add("--max-new-tokens", type=positive, metavar="N", help="for each segment; default: all that the model holds")
    add_device(parser)


def execute(arguments: Namespace) -> int:
    from stt_workflows.runtime.files import FileTranscriber, find_inputs
    from stt_workflows.runtime.loading import load

    options: Any = {name: getattr(arguments, name) for name in _DECODING} | {"timestamps": arguments.format != "txt"}
    recogniser = load(arguments.package, arguments.device, arguments.threads).as_recogniser()
    transcriber = FileTranscriber(recogniser, arguments.format, arguments.output_dir, arguments.split_channels, options)
    return 2 if transcriber.transcribe_all(find_inputs(arguments.audio)) else 0
