"""Anything that FFmpeg's libraries decode, as a stream of 16 kHz mono samples."""

import io
import logging
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stt_workflows.errors import InputError

if TYPE_CHECKING:
    from av import AudioFrame
    from av.container import InputContainer

RATE = 16_000
Samples: TypeAlias = NDArray[np.float32]
Audio: TypeAlias = str | os.PathLike[str] | bytes | BinaryIO | NDArray[Any]

_BLOCK = 10 * RATE
_MAX_DAMAGED_PACKETS_IN_A_ROW = 10
# Beyond jitter, a jump in the timestamps is a gap that subtitles must follow. Beyond an hour it is damage.
_GAP_S = (0.2, 3600)
_CANCELLED = 0.01
_SEEK_LEAD_S = 1.0  # lossy decoders need a run-up
_REMEDY = "Check that it is an audio or video file, and that it plays."

log = logging.getLogger(__name__)


def stream_audio(
    audio: Audio, *, channel: int | None = None, offset_s: float = 0, duration_s: float | None = None
) -> Iterator[Samples]:
    """Blocks of samples, with the channels mixed unless one is chosen."""
    blocks = _blocks_of_array(audio) if isinstance(audio, np.ndarray) else _blocks_of_file(audio, channel, offset_s)
    to_skip = round(offset_s * RATE) if isinstance(audio, np.ndarray) else 0
    left = None if duration_s is None else round(duration_s * RATE)
    for whole_block in blocks:
        block = whole_block[to_skip:][:left]
        to_skip = max(0, to_skip - len(whole_block))
        yield block
        if left is not None and (left := left - len(block)) == 0:
            return


def read_audio(audio: Audio, *, offset_s: float = 0, duration_s: float | None = None) -> Samples:
    blocks = stream_audio(audio, offset_s=offset_s, duration_s=duration_s)
    return np.concatenate([np.zeros(0, np.float32), *blocks])


def channel_count(audio: Audio) -> int:
    if isinstance(audio, np.ndarray):
        return 1
    with _opened(audio) as container:
        return container.streams.audio[0].codec_context.channels


def declared_duration_s(audio: Audio) -> float | None:
    """The length that the file's header claims, where it has one."""
    if isinstance(audio, np.ndarray):
        return len(audio) / RATE
    with _opened(audio) as container:
        return container.duration / 1e6 if container.duration else None


def audio_name(audio: Audio) -> str:
    if isinstance(audio, str | os.PathLike):
        return os.fspath(audio)
    name = getattr(audio, "name", None)
    return name if isinstance(name, str) else "the audio"


def _blocks_of_array(samples: NDArray[Any]) -> Iterator[Samples]:
    if samples.ndim != 1 or samples.dtype.kind != "f":
        raise InputError(
            f"The samples are {samples.dtype} with shape {samples.shape}. "
            "Give one channel of floats between -1 and 1, at 16 kHz."
        )
    for start in range(0, len(samples), _BLOCK):
        block = samples[start : start + _BLOCK].astype(np.float32, copy=False)
        if not np.isfinite(block).all():
            raise InputError(f"The samples hold NaN or infinity after index {start}. Give finite values.")
        yield block


@contextmanager
def spooled(pipe: BinaryIO) -> Iterator[BinaryIO]:
    """An MP4 keeps its index at the end, and a pipe cannot seek."""
    with tempfile.TemporaryFile() as spool:
        shutil.copyfileobj(pipe, spool)
        yield spool


@contextmanager
def _opened(audio: str | os.PathLike[str] | bytes | BinaryIO) -> Iterator["InputContainer"]:
    import av

    name = audio_name(audio)
    with ExitStack() as stack:
        try:
            # FFmpeg gets an open file, never a name, which it might take for a URL.
            if isinstance(audio, str | os.PathLike):
                file: BinaryIO = stack.enter_context(Path(audio).open("rb"))
            else:
                file = io.BytesIO(audio) if isinstance(audio, bytes | bytearray | memoryview) else audio
            if not file.seekable():
                file = stack.enter_context(spooled(file))
            if file.seek(0, os.SEEK_END) == 0:
                raise InputError(f"{name}: the file is empty (0 bytes). Record or copy it again.")
            file.seek(0)
            # With no protocol allowed, a playlist or concat script cannot open what it names.
            options = {"protocol_whitelist": "none"}
            container = stack.enter_context(av.open(file, "r", options=options, metadata_errors="ignore"))
            if not container.streams.audio or container.streams.audio[0].codec_context is None:
                raise InputError(f"{name}: there is no audio track that can be decoded. {_REMEDY}")
            yield container
        except av.FFmpegError as error:
            raise InputError(f"{name}: cannot be decoded as audio ({error.strerror}). {_REMEDY}") from None
        except OSError as error:
            raise InputError(f"{name}: {error.strerror}. Check the path.") from None


def _blocks_of_file(
    audio: str | os.PathLike[str] | bytes | BinaryIO, channel: int | None, offset_s: float
) -> Iterator[Samples]:
    with _opened(audio) as container:
        origin_s = (container.start_time or 0) / 1e6
        sought = offset_s > _SEEK_LEAD_S
        if sought:
            container.seek(round((origin_s + offset_s - _SEEK_LEAD_S) * 1e6))
        resampler = _Resampler(channel)
        position_s, to_skip = 0.0, round(offset_s * RATE)
        for frame in _frames(container, audio_name(audio)):
            jump_s = 0.0 if frame.time is None else frame.time - origin_s - position_s
            if sought:
                position_s, sought = jump_s, False
                to_skip = max(0, to_skip - round(position_s * RATE))
            elif _GAP_S[0] < jump_s < _GAP_S[1]:
                position_s += jump_s
                resampler.add_silence(round(jump_s * RATE))
            position_s += frame.samples / frame.sample_rate
            for block in resampler.convert(frame):
                yield block[to_skip:]
                to_skip = max(0, to_skip - len(block))
        for block in resampler.flush():
            yield block[to_skip:]
            to_skip = max(0, to_skip - len(block))
        if to_skip:
            raise InputError(
                f"{audio_name(audio)}: it ends before the offset of {offset_s} s. Give seconds, or no offset for a "
                "cut clip."
            )


def _frames(container: "InputContainer", name: str) -> Iterator["AudioFrame"]:
    """Decoded frames. A few bad packets, such as a tag at the end of an MP3, are passed over."""
    import av

    damaged = in_a_row = 0
    decoded_s = 0.0
    for packet in container.demux(container.streams.audio[0]):
        try:
            frames = packet.decode()
        except av.FFmpegError:
            damaged, in_a_row = damaged + 1, in_a_row + 1
            if in_a_row > _MAX_DAMAGED_PACKETS_IN_A_ROW:
                raise InputError(f"{name}: corrupt from {decoded_s:.1f} s on. {_REMEDY}") from None
            continue
        for frame in frames:
            in_a_row = 0
            decoded_s += frame.samples / frame.sample_rate
            yield frame
    if damaged and not decoded_s:
        raise InputError(f"{name}: corrupt, none of its audio can be decoded. {_REMEDY}")
    if damaged:
        log.warning("%s: %d damaged packets were passed over; %.1f s decoded.", name, damaged, decoded_s)


class _Resampler:
    """Follows changes of rate and layout within a stream, as in joined MP3 files."""

    def __init__(self, channel: int | None) -> None:
        self._channel = channel
        self._form: tuple[str, int, int] | None = None
        self._resampler: Any = None
        self._silence = 0
        self._energies = np.zeros(2)  # so far, of the mix and of the left channel

    def add_silence(self, length: int) -> None:
        self._silence += length

    def convert(self, frame: "AudioFrame") -> Iterator[Samples]:
        import av

        form = (frame.format.name, frame.layout.nb_channels, frame.sample_rate)
        if form != self._form:
            yield from self.flush()
            self._form, self._resampler = form, av.AudioResampler("flt", frame.layout, RATE)
        while self._silence:
            length = min(self._silence, _BLOCK)
            self._silence -= length
            yield np.zeros(length, np.float32)
        frame.pts = None
        yield from map(self._mono, self._resampler.resample(frame))

    def flush(self) -> Iterator[Samples]:
        if self._resampler is not None:
            yield from map(self._mono, self._resampler.resample(None))

    def _mono(self, frame: "AudioFrame") -> Samples:
        channels = frame.to_ndarray().reshape(-1, frame.layout.nb_channels)
        mono: Samples
        if self._channel is None:
            mono = channels.mean(axis=1, dtype=np.float32)
            if channels.shape[1] == 2:
                self._energies += np.nan_to_num([np.square(each).sum() for each in (mono, channels[:, 0])])
                if self._energies[0] < _CANCELLED * self._energies[1]:  # one channel is wired in opposite phase
                    mono = channels[:, 0].astype(np.float32)
        else:
            mono = channels[:, min(self._channel, channels.shape[1] - 1)].astype(np.float32)
        return mono if np.isfinite(mono).all() else np.nan_to_num(mono, posinf=1, neginf=-1)
