"""Reads the one kind of file that needs no FFmpeg, for installs that leave it out: a WAV of 16 kHz 16-bit mono."""

import importlib.util
import io
import sys
import wave
from collections.abc import Iterator
from typing import BinaryIO

from stt_workflows.audio.media_file import File, file_name, seekable, wav_header
from stt_workflows.audio.raw_audio import RawAudio
from stt_workflows.audio.samples import RATE, Samples
from stt_workflows.errors import InputError
from stt_workflows.transcript.notices import Notice, Notices

_BLOCK = 10 * RATE
_BYTES_IN_A_SAMPLE = 2
_LONGEST_HEADER = 2**22  # bytes; it may hold a picture
_LARGEST_SIZE = b"\xff\xff\xff\xff"


def has_ffmpeg() -> bool:
    return importlib.util.find_spec("av") is not None


def plain_wav_blocks(source: File, notices: Notices) -> Iterator[Samples]:
    with seekable(source) as file:
        header = wav_header(file)
        stated_length = _skip_header(file, file_name(source))
        most = stated_length if header and not header.is_stale else sys.maxsize
        audio = RawAudio()
        length = 0
        while piece := file.read(min(_BLOCK, most - length) * _BYTES_IN_A_SAMPLE):
            samples = audio.decode(piece)
            length += len(samples)
            yield samples
    if header and header.is_stale:
        notices.add(Notice(header.stated_s, length / RATE, "beyond_header"))
    elif header and length < stated_length:
        notices.add(Notice(length / RATE, header.stated_s, "cut_short"))


def _skip_header(file: BinaryIO, name: str) -> int:
    """Returns the number of samples that it states."""
    file.seek(0)
    start = file.read(_LONGEST_HEADER)
    header = io.BytesIO(start[:4] + _LARGEST_SIZE + start[8:])  # a program that streams may leave the file's size at 0
    try:
        wav = wave.Wave_read(header)
    except (wave.Error, EOFError, RuntimeError):
        wav = None
    if wav is None or wav.getparams()[:3] != (1, _BYTES_IN_A_SAMPLE, RATE):
        raise InputError(
            f"{name}: any file but a WAV of 16 kHz 16-bit mono needs the library av, which was left out. Convert the "
            "file. Or install the package's requirements.txt, or make a bundle with file decoding."
        )
    file.seek(header.tell())
    return wav.getnframes()
