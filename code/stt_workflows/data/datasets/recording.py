"""One row of a data set."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from stt_workflows.data.audio import Samples, stream_audio
from stt_workflows.errors import InputError
from stt_workflows.files import hash_file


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

    def blocks(self) -> Iterator[Samples]:
        try:
            yield from stream_audio(self._file(), offset_s=self.offset_s, duration_s=self.duration_s)
        except InputError as error:
            raise InputError(f"{self.place}: {error}") from None

    def hash_audio(self) -> str:
        file = self._file()
        return hash_file(file) if isinstance(file, Path) else hashlib.sha256(file).hexdigest()

    def file_bytes(self) -> bytes:
        file = self._file()
        return file.read_bytes() if isinstance(file, Path) else file

    def _file(self) -> Path | bytes:
        return self.audio if isinstance(self.audio, Path | bytes) else self.audio.read()
