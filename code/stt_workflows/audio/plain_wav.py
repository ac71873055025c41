"""Reads the one kind of file that needs no FFmpeg, for installs that leave it out: a WAV of 16 kHz 16-bit mono."""

import importlib.util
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


def has_ffmpeg() -> bool:
    return importlib.util.find_spec("av") is not None


def plain_wav_blocks(source: File, notices: Notices) -> Iterator[Samples]:
    with seekable(source) as file:
        header = wav_header(file)
        wav = _checked_wav(file, file_name(source))
        is_length_known = header is not None and not header.is_stale
        audio = RawAudio()
        length = 0
        while piece := wav.readframes(_BLOCK) if is_length_known else file.read(_BLOCK * _BYTES_IN_A_SAMPLE):
            samples = audio.decode(piece)
            length += len(samples)
            yield samples
    if header and header.is_stale:
        notices.add(Notice(header.stated_s, length / RATE, "beyond_header"))
    elif header and length < wav.getnframes():
        notices.add(Notice(length / RATE, header.stated_s, "cut_short"))


def _checked_wav(file: BinaryIO, name: str) -> wave.Wave_read:
    """It leaves the file at the first sample."""
    file.seek(0)
    try:
        wav = wave.Wave_read(file)
    except (wave.Error, EOFError, RuntimeError):
        wav = None
    if wav is None or wav.getparams()[:3] != (1, _BYTES_IN_A_SAMPLE, RATE):
        raise InputError(
            f"{name}: any file but a WAV of 16 kHz 16-bit mono needs the library av, which was left out. Convert the "
            "file. Or install the package's requirements.txt, or make a bundle with file decoding."
        )
    return wav
