"""Caption speech as it is spoken, from the microphone or standard input."""

import contextlib
import signal
import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from stt_workflows.cli.arguments import add_device, add_package
from stt_workflows.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    add_package(parser)
    add = parser.add_argument
    # An option, since argparse would refuse a positional one that comes after other options.
    add("-", dest="is_piped", action="store_true", help="read 16 kHz 16-bit mono samples from standard input")
    add("file", nargs="?", help=SUPPRESS)
    add("--microphone", metavar="NAME_OR_NUMBER", help="default: the system's")
    add("--language", metavar="CODE", help="such as en, or en,de to detect among those; default: detect it")
    add("--task", choices=("transcribe", "translate"), help="translate gives English")
    add("--keywords", type=Path, metavar="FILE", help="names and terms to expect, one word or phrase a line")
    add("--format", type=str.lower, choices=("txt", "json"), default="txt", help="json has provisional captions too")
    add("--speakers", nargs="?", const="auto", help=SUPPRESS)  # to refuse it with a reason
    add_device(parser)


def execute(arguments: Namespace) -> None:
    from stt_workflows.audio.live_sources import PIPE_FORM, Microphone, piped
    from stt_workflows.hearing.keywords import read_keywords
    from stt_workflows.hearing.request import Request
    from stt_workflows.live.listener import NO_LIVE_SPEAKERS, Listener
    from stt_workflows.opening import load
    from stt_workflows.writers.caption_display import CaptionDisplay

    if arguments.file or (arguments.is_piped and arguments.microphone):
        raise InputError("`listen` takes the microphone, or - for standard input. For a file, use `transcribe`.")
    if arguments.speakers:
        raise InputError(NO_LIVE_SPEAKERS)
    if arguments.is_piped and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("Nothing is piped to standard input. Pipe samples in, or leave out - for the microphone.")
    pipe: Any = sys.stdin and sys.stdin.buffer
    source = piped(pipe) if arguments.is_piped else Microphone(arguments.microphone)
    keywords = read_keywords(arguments.keywords) if arguments.keywords else None
    request = Request.of({"language": arguments.language, "task": arguments.task, "keywords": keywords})
    recogniser = load(arguments.package, arguments.device, arguments.threads).as_recogniser()
    display = CaptionDisplay(arguments.format)
    listener = Listener(recogniser, request, display.shows_updates)
    for caption in listener.captions(_until_interrupted(source)):
        display.show(caption)
    if arguments.is_piped and not display.has_shown:
        print(f"warning: No speech was heard. {PIPE_FORM}", file=sys.stderr)


def _until_interrupted(blocks: Iterable[Any]) -> Iterator[Any]:
    """Ctrl-C ends the audio, and not the model's work, so the last words get their caption. A second one ends all."""
    is_waiting = False
    is_stopped = False
    source = iter(blocks)

    def stop(*_: object) -> None:
        nonlocal is_stopped
        was_stopped = is_stopped
        is_stopped = True
        if is_waiting or was_stopped:
            raise KeyboardInterrupt

    before = signal.signal(signal.SIGINT, stop)
    try:
        while not is_stopped:
            block = None
            with contextlib.suppress(KeyboardInterrupt):
                is_waiting = True
                block = next(source, None)
                is_waiting = False
            if block is None:
                return
            yield block
    finally:
        signal.signal(signal.SIGINT, before)
