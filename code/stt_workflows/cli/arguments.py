"""Arguments that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any, Final

DEVICES: Final = ("cpu", "gpu", "npu")
ABOUT_MODEL = "a package that `run` wrote, or a model's name on the Hugging Face Hub, or a checkpoint's folder"


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text} is not a whole number of 1 or more")
    return int(text)


def add_package(parser: ArgumentParser) -> None:
    parser.add_argument("package", metavar="MODEL", help=ABOUT_MODEL)


def add_device(parser: ArgumentParser, several: bool = False) -> None:
    about = "where to run; default: the workflow's target"
    if several:
        about += "; may be repeated"
    parser.add_argument(
        "--device", type=str.lower, choices=DEVICES, action="append" if several else "store", help=about
    )
    parser.add_argument("--threads", type=positive, metavar="N", help="CPU threads for inference")


def add_decoding(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--task", choices=("transcribe", "translate"), help="translate gives English")
    add("--prompt", metavar="TEXT", help="text that came before, which sets the style")
    add("--keywords", type=Path, metavar="FILE", help="names and terms to expect, one word or phrase a line")
    add("--beams", type=positive, metavar="N", help="beam search in place of greedy decoding")
    add("--word-times", action="store_true", help="give the time of every word, in json")
    add("--speakers", metavar="auto|N", help="say who said what; give the number of speakers if you know it")
    add("--split-channels", action="store_true", help="transcribe each channel apart, as for a phone call")
    add("--track", type=positive, metavar="N", help="the audio track, from 1; default: the one that a player takes")
    add("--max-new-tokens", type=positive, metavar="N", help="for each segment; default: all that the model holds")


def decoding_from(arguments: Namespace) -> dict[str, Any]:
    """The keywords of `transcribe` that were given."""
    from stt_workflows.hearing.keywords import read_keywords
    from stt_workflows.transcript.speakers import checked_speakers

    names = ("task", "prompt", "beams", "word_times", "split_channels", "track", "max_new_tokens")
    given = {name: getattr(arguments, name) for name in names if getattr(arguments, name)}
    if arguments.speakers is not None:
        given["speakers"] = checked_speakers(arguments.speakers)
    return given | ({"keywords": read_keywords(arguments.keywords)} if arguments.keywords else {})
