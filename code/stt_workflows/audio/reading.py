"""Anything that FFmpeg's libraries decode, or an array, as a stream of 16 kHz mono samples."""

import os
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stt_workflows.audio.decoding import Decoding
from stt_workflows.audio.media_file import File, file_name, opened
from stt_workflows.audio.plain_wav import has_ffmpeg, plain_wav_blocks
from stt_workflows.audio.samples import RATE, Samples
from stt_workflows.errors import InputError
from stt_workflows.transcript.notices import Notice, Notices

Audio: TypeAlias = File | NDArray[Any]

_BLOCK = 10 * RATE


def stream_audio(
    audio: Audio,
    notices: Notices | None = None,
    *,
    track: int | None = None,
    channel: int | None = None,
    offset_s: float = 0,
    duration_s: float | None = None,
) -> Iterator[Samples]:
    """Blocks of samples, with the channels mixed unless one is chosen."""
    if isinstance(audio, np.ndarray):
        blocks = _blocks_of_array(audio, track, offset_s)
    elif not has_ffmpeg() and track in (None, 1) and not offset_s:
        blocks = plain_wav_blocks(audio, notices or Notices(file_name(audio)))
    else:
        blocks = _blocks_of_file(audio, notices or Notices(file_name(audio)), track, channel, offset_s)
    left = None if duration_s is None else round(duration_s * RATE)
    for block in blocks:
        yield block if left is None else block[:left]
        if left is not None:
            left -= len(block)
            if left <= 0:
                return


def check_kind(audio: object) -> None:
    if not isinstance(audio, str | os.PathLike | bytes | bytearray | memoryview | np.ndarray) and not hasattr(
        audio, "read"
    ):
        raise InputError(
            f"The audio is of type {type(audio).__name__}. Give a path, a file or one array of samples. For blocks of "
            "samples that arrive as someone speaks, use `listen`."
        )


def read_audio(audio: Audio, *, offset_s: float = 0, duration_s: float | None = None) -> Samples:
    blocks = stream_audio(audio, offset_s=offset_s, duration_s=duration_s)
    return np.concatenate([np.zeros(0, np.float32), *blocks])


def channel_count(audio: Audio, track: int | None = None) -> int:
    if isinstance(audio, np.ndarray) or not has_ffmpeg():
        return 1
    with opened(audio, track) as media:
        return media.stream.codec_context.channels


def declared_duration_s(audio: Audio) -> float | None:
    """The length that the file's header claims, where it has one."""
    if isinstance(audio, np.ndarray):
        return len(audio) / RATE
    if not has_ffmpeg():
        return None
    with opened(audio) as media:
        return media.duration_s


def _blocks_of_array(samples: NDArray[Any], track: int | None, offset_s: float) -> Iterator[Samples]:
    _check_form(samples)
    if track not in (None, 1):
        raise InputError(f"Samples have no audio track {track}. Leave it out, or give the file.")
    for start in range(round(offset_s * RATE), len(samples), _BLOCK):
        yield checked_samples(samples[start : start + _BLOCK], start)


def checked_samples(block: object, start: int) -> Samples:
    """`start` is its place among all the samples. A microphone's blocks have a second axis, of one channel."""
    if not isinstance(block, np.ndarray):
        raise InputError(f"A block of audio is of type {type(block).__name__}. Give NumPy arrays of floats, at 16 kHz.")
    block = block[:, 0] if block.shape[1:] == (1,) else block
    _check_form(block)
    samples = block.astype(np.float32, copy=False)
    if not np.isfinite(samples).all():
        index = start + int(np.isfinite(samples).argmin())
        raise InputError(f"The samples hold NaN or infinity at index {index}. Give finite values.")
    return samples


def _check_form(samples: NDArray[Any]) -> None:
    if samples.ndim != 1 or samples.dtype.kind != "f":
        raise InputError(
            f"The samples are {samples.dtype} with shape {samples.shape}. "
            "Give one channel of floats between -1 and 1, at 16 kHz."
        )


def _blocks_of_file(
    file: File, notices: Notices, track: int | None, channel: int | None, offset_s: float
) -> Iterator[Samples]:
    with opened(file, track) as media:
        if track is None and len(media.container.streams.audio) > 1:
            detail = f"track {media.track_number} was taken; the track option chooses from {media.tracks()}"
            notices.add(Notice(0, media.duration_s or 0, "other_tracks", detail))
        yield from Decoding(media, channel, notices).blocks(offset_s)
