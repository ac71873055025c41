"""One row of a data set."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from stt_workflows.audio.reading import channel_count, stream_audio
from stt_workflows.audio.samples import Samples
from stt_workflows.building.datasets.turns import Turn
from stt_workflows.errors import InputError
from stt_workflows.files import hash_file
from stt_workflows.transcript.notices import Notices


class EmbeddedAudio(Protocol):
    """An audio file that is stored inside another file."""

    def read(self) -> bytes: ...


@dataclass(frozen=True)
class Recording:
    name: str
    """As the data set calls it."""
    place: str
    """Where the data set lists it, for messages."""
    audio: Path | bytes | EmbeddedAudio
    reference: str | None = None
    language: str | None = None
    speaker: str | None = None
    offset_s: float = 0
    duration_s: float | None = None
    columns: Mapping[str, str] = field(default_factory=dict, hash=False)
    """The row's other labels, such as its condition."""
    channel: int | None = None
    """From 0, where the reference is of one channel alone."""
    listed_in: tuple[Path | str, ...] = ()
    """What was read for it besides its audio."""
    is_row: bool = False
    """Whether it came from named columns."""
    turns: tuple[Turn, ...] = ()
    """Who spoke when, from the start of the part that it uses."""

    def blocks(
        self, channel: int | None = None, track: int | None = None, notices: Notices | None = None
    ) -> Iterator[Samples]:
        try:
            count = channel_count(self._file(), track) if self.channel else 1
            if self.channel and self.channel >= count:
                raise InputError(f"it names channel {self.channel + 1}, and the audio has {count}. Correct the line.")
            yield from stream_audio(
                self._file(),
                notices or Notices(self.name),
                track=track,
                channel=channel if self.channel is None else self.channel,
                offset_s=self.offset_s,
                duration_s=self.duration_s,
            )
        except InputError as error:
            raise InputError(f"{self.place}: {error}") from None

    def channel_count(self, track: int | None = None) -> int:
        return channel_count(self._file(), track) if self.channel is None else 1

    def unpacked(self) -> "Recording":
        """So that whoever reads it needs no library for the file that it is stored in."""
        return replace(self, audio=self._file())

    def hash_audio(self) -> str:
        file = self._file()
        return hash_file(file) if isinstance(file, Path) else hashlib.sha256(file).hexdigest()

    def file_bytes(self) -> bytes:
        file = self._file()
        return file.read_bytes() if isinstance(file, Path) else file

    def _file(self) -> Path | bytes:
        return self.audio if isinstance(self.audio, Path | bytes) else self.audio.read()
