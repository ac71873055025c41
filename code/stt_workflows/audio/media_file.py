"""Opens an audio or video file with FFmpeg's libraries, chooses its track, and reads its packets."""

import io
import os
import shutil
import struct
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeAlias

from stt_workflows.audio.limits import MOST_IN_A_FRAME, check_form
from stt_workflows.audio.samples import RATE
from stt_workflows.audio.stream_ends import lost_its_end, lost_its_start
from stt_workflows.errors import InputError

if TYPE_CHECKING:
    from av import AudioStream, Packet
    from av.container import InputContainer

File: TypeAlias = str | os.PathLike[str] | bytes | BinaryIO
REMEDY = "Check that it is an audio or video file, and that it plays."

_FIRST_OGG_PAGE = b"OggS\x00\x02"
_SEARCH_BLOCK = 1 << 20
_UNKNOWN_WAV_SIZE = 0x7F000000  # or more: what a program writes to a pipe, where it cannot come back to the header
_MOST_WAV_CHUNKS = 64
_LONGEST_PADDING = 4096
_LOSSLESS = ("flac", "tta", "wavpack")
_CHECKSUMS = {"err_detect": "crccheck+explode"}
_DECODER_LIMITS = {"max_samples": str(MOST_IN_A_FRAME), "max_pixels": str(2**22)}  # opening decodes a picture too


def file_name(file: object) -> str:
    if isinstance(file, str | os.PathLike):
        return str(os.fspath(file))
    name = getattr(file, "name", None)
    return name if isinstance(name, str) else "the audio"


@contextmanager
def spooled(pipe: BinaryIO) -> Iterator[BinaryIO]:
    """An MP4 keeps its index at the end, and a pipe cannot seek."""
    with tempfile.TemporaryFile() as spool:
        shutil.copyfileobj(pipe, spool)
        yield spool


@contextmanager
def opened(source: File, track: int | None = None) -> Iterator["MediaFile"]:
    name = file_name(source)
    try:
        import av
    except ModuleNotFoundError:
        raise InputError(
            f"{name}: reading a file needs the library av. Install the package's requirements.txt, or pass samples."
        ) from None

    # FFmpeg gets an open file, never a name, which it might take for a URL.
    with seekable(source) as file:
        try:
            media = MediaFile(file, name, track)
            try:
                yield media
            finally:
                media.container.close()
        except av.FFmpegError as error:
            raise InputError(f"{name}: cannot be decoded as audio ({error.strerror}). {REMEDY}") from None


@contextmanager
def seekable(source: File) -> Iterator[BinaryIO]:
    name = file_name(source)
    with ExitStack() as stack:
        try:
            if isinstance(source, str | os.PathLike):
                file: BinaryIO = stack.enter_context(Path(source).open("rb"))
            else:
                file = io.BytesIO(source) if isinstance(source, bytes | bytearray | memoryview) else source
            if not file.seekable():
                file = stack.enter_context(spooled(file))
            if file.seek(0, os.SEEK_END) == 0:
                raise InputError(f"{name}: the file is empty (0 bytes). Record or copy it again.")
            yield file
        except OSError as error:
            raise InputError(f"{name}: {error.strerror}. Check the path.") from None


@dataclass(frozen=True)
class WavHeader:
    """FFmpeg says nothing when the length in a WAV's header is not the file's."""

    stated_s: float
    is_stale: bool
    """Audio follows the stated length, as when a recorder was stopped before it updated the header."""


class MediaFile:
    def __init__(self, file: BinaryIO, name: str, track: int | None) -> None:
        """`track` counts the audio tracks from 1. Without it, the one that a player would take."""
        self._file = file
        self.name = name
        self._track = track
        self.wav = wav_header(file)
        self.size = file.seek(0, os.SEEK_END)
        self._others_end_s = 0.0  # how far the file's other tracks have reached
        self._open(None, {"ignore_length": "1"} if self.wav and self.wav.is_stale else {})

    def _open(self, form: str | None, options: dict[str, str]) -> None:
        import av

        self._file.seek(0)
        # With no protocol allowed, a playlist or concat script cannot open what it names.
        options = options | {"protocol_whitelist": "none"} | _DECODER_LIMITS
        # A tag in another encoding must not stop the audio. Release 19 sees to that itself, and lacks the option.
        is_before_19 = int(av.__version__.split(".")[0]) < 19
        lenient: dict[str, Any] = {"metadata_errors": "ignore"} if is_before_19 else {}
        self.container: InputContainer = av.open(self._file, "r", form, options=options, **lenient)
        try:
            self.stream = self._chosen_stream()
            decoder = self.stream.codec_context
            decoder.options = _DECODER_LIMITS | (_CHECKSUMS if decoder.name in _LOSSLESS else {})
            decoder.thread_count = 1  # a forked process would wait for ever for more to end
            check_form(self.name, decoder.sample_rate or RATE, decoder.channels or 1)  # 0: only the frames will tell
        except InputError:
            self.container.close()
            raise

    def _chosen_stream(self) -> "AudioStream":
        tracks = self.container.streams.audio
        if self._track is not None and not 1 <= self._track <= len(tracks) and tracks:
            raise InputError(f"{self.name}: there is no audio track {self._track}. It has {self.tracks()}.")
        wanted = tracks if self._track is None else tracks[self._track - 1 : self._track]
        usable = [each for each in wanted if each.codec_context is not None]
        if not usable:
            raise InputError(f"{self.name}: there is no audio track that can be decoded. {REMEDY}")
        marked_as_default = [each for each in usable if each.disposition & each.disposition.default]
        return (marked_as_default or usable)[0]

    @property
    def track_number(self) -> int:
        return self.container.streams.audio.index(self.stream) + 1

    def tracks(self) -> str:
        """For a message."""
        return ", ".join(self.track_labels())

    def track_labels(self) -> list[str]:
        """Such as "1 (fra)" and "2 (eng, Commentary)"."""
        listed = []
        for number, each in enumerate(self.container.streams.audio, 1):
            labels = [" ".join(each.metadata.get(key, "").split())[:40] for key in ("language", "title")]
            about = ", ".join(label for label in labels if label.isprintable() and label not in ("", "und"))
            listed.append(f"{number} ({about})" if about else str(number))
        return listed

    @property
    def duration_s(self) -> float | None:
        return self.container.duration / 1e6 if self.container.duration else None

    def shortest_whole_s(self) -> tuple[float, float]:
        """The length that the header states, and the least that a whole file would then hold."""
        stream = self.stream
        form = self.container.format.name
        stated_s = self.wav.stated_s if self.wav else self._track_duration_s or self.duration_s or 0
        # These have no header, and FFmpeg guesses from the first frames' bit rate. An MP3's tag shows in its start.
        if form == "aac" or (form == "mp3" and not stream.start_time):
            return stated_s, 0
        if not self._states_only_the_longest_track:
            return stated_s, stated_s - 0.5
        least_s = 0.9 * stated_s - 0.5
        is_reached_by_another_track = self._others_end_s >= least_s
        return stated_s, 0 if is_reached_by_another_track else least_s

    @property
    def _track_duration_s(self) -> float | None:
        stream = self.stream
        return float(stream.duration * stream.time_base) if stream.duration and stream.time_base else None

    @property
    def _states_only_the_longest_track(self) -> bool:
        """As Matroska does."""
        return self._track_duration_s is None and len(self.container.streams) > 1

    def _own_packets(self) -> Iterator["Packet[Any]"]:
        streams = self.container.streams
        watched = [*streams.audio, *streams.video] if self._states_only_the_longest_track else [self.stream]
        for packet in self.container.demux(watched):
            if packet.stream is self.stream:
                yield packet
            elif packet.pts is not None and packet.time_base:
                end_s = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                self._others_end_s = max(self._others_end_s, end_s)

    def lost_ends(self, first_packet: int, last_packet: int) -> tuple[bool, bool]:
        """Of the start and the end, once all is read."""
        form = self.container.format.name
        return lost_its_start(self._file, form, first_packet), lost_its_end(self._file, form, last_packet)

    def packets(self) -> Iterator["Packet[Any] | None"]:
        """None stands where the container itself is damaged."""
        import av

        position = 0
        failed_at = None
        while True:
            try:
                for packet in self._own_packets():
                    position = packet.pos or position
                    yield packet
                return
            except IndexError:  # after our last packet, PyAV may try to flush a stream that began in mid-file
                return
            except av.FFmpegError as error:
                link = self._open_next_link(position) if isinstance(error, av.error.PatchWelcomeError) else None
                if link:
                    position = link
                    continue
                yield None
                if self._file.tell() == failed_at:
                    return
                failed_at = self._file.tell()

    def _open_next_link(self, position: int) -> int | None:
        """FFmpeg gives up on a chained Ogg at the first link whose channels differ. Returns where that starts."""
        if self.container.format.name != "ogg" or not position:
            return None
        position = position + 1
        self._file.seek(position)
        while True:
            block = self._file.read(_SEARCH_BLOCK)
            if len(block) < len(_FIRST_OGG_PAGE):
                break
            found = block.find(_FIRST_OGG_PAGE)
            if found >= 0:
                ended = self.container
                self._open("ogg", {"skip_initial_bytes": str(position + found)})
                ended.close()
                return position + found
            position = self._file.seek(1 - len(_FIRST_OGG_PAGE), os.SEEK_CUR)
        return None


def wav_header(file: BinaryIO) -> WavHeader | None:
    file_size = file.seek(0, os.SEEK_END)
    file.seek(0)
    start = file.read(12)
    if start[:4] != b"RIFF" or start[8:] != b"WAVE":
        return None
    bytes_per_s = 0
    for _ in range(_MOST_WAV_CHUNKS):
        here = file.tell()
        kind, size, *_, stated_rate = struct.unpack("<4sIIII", file.read(20).ljust(20, b"\0"))
        end = file.seek(here + 8 + size + size % 2)
        bytes_per_s = stated_rate if kind == b"fmt " else bytes_per_s
        if kind == b"data" and bytes_per_s and 0 < size < _UNKNOWN_WAV_SIZE:
            kind, next_size = struct.unpack("<4sI", file.read(8).ljust(8, b"\0"))
            is_chunk = kind != b"RIFF" and kind.strip(b" _").isalnum() and next_size <= file_size - end
            is_tag = is_chunk or kind.startswith((b"ID3", b"TAG", b"APET"))
            return WavHeader(size / bytes_per_s, is_stale=file_size - end > _LONGEST_PADDING and not is_tag)
    return None
