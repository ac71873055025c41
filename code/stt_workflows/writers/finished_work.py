"""Which transcripts in an output folder are finished, of which audio and with which settings."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from stt_workflows.files import hash_file, hash_json
from stt_workflows.records import Record

RECORD_FILE = ".stt-workflows-finished"


class Finished(Record):
    """One line of the record. A later line about the same transcript replaces an earlier one."""

    transcript: str
    """Its path inside the output folder."""
    source: str
    """A hash of the recording's path."""
    audio: str
    """A hash of the recording's content."""
    settings: str
    """A hash of the model and the options."""
    is_empty: bool
    text: str | None = None
    """A hash of the transcript as it was written."""


class FinishedWork:
    def __init__(self, folder: Path, settings: str) -> None:
        self._folder = folder
        self._settings = settings
        self._by_transcript: dict[str, Finished] = {}
        with contextlib.suppress(FileNotFoundError, PermissionError):
            for line in (folder / RECORD_FILE).read_bytes().splitlines():
                with contextlib.suppress(ValidationError):  # a run may have been killed while it wrote one
                    entry = Finished.model_validate_json(line)
                    self._by_transcript.pop(entry.transcript, None)  # so that the latest entry stands last
                    self._by_transcript[entry.transcript] = entry

    def names_for(self, recordings: Sequence[Path], usual_names: Sequence[str]) -> list[str]:
        """Each recording keeps the name that its transcript has, and takes none that is another recording's."""
        recorded_names = {(entry.source, Path(name).suffix): name for name, entry in self._by_transcript.items()}
        names: dict[int, str] = {}
        for index, recording in enumerate(recordings):
            key = (_source_of(recording), Path(usual_names[index]).suffix)
            if key in recorded_names:
                names[index] = recorded_names[key]

        taken = {name.lower() for name in names.values()}
        for index, recording in enumerate(recordings):
            if index not in names:
                names[index] = self._free_name(recording, Path(usual_names[index]), taken)
                taken.add(names[index].lower())
        return [names[index] for index in range(len(recordings))]

    def is_done(self, recording: Path, name: str) -> bool:
        """A transcript that was corrected by hand is still done."""
        entry = self._by_transcript.get(name)
        transcript = self._folder / name
        if entry is None or entry.settings != self._settings or not transcript.is_file():
            return False
        was_emptied = transcript.stat().st_size == 0 and not entry.is_empty
        return not was_emptied and entry.audio == audio_hash(recording)

    def is_unchanged(self, transcript: Path) -> bool:
        """Whether this file in the folder is still the draft that a model wrote."""
        entry = self._by_transcript.get(transcript.relative_to(self._folder).as_posix())
        return entry is not None and entry.text == _hash_of_words(transcript)

    def record(self, recording: Path, audio: str, name: str) -> None:
        entry = Finished(
            transcript=name,
            source=_source_of(recording),
            audio=audio,
            settings=self._settings,
            is_empty=(self._folder / name).stat().st_size == 0,
            text=_hash_of_words(self._folder / name),
        )
        with (self._folder / RECORD_FILE).open("ab") as file:
            file.write(b"\n" + entry.model_dump_json().encode())

    def _free_name(self, recording: Path, usual: Path, taken: set[str]) -> str:
        name = usual.as_posix()
        number = 1
        while name.lower() in taken or self._is_anothers(name, recording):
            number += 1
            name = usual.with_stem(f"{usual.stem}-{number}").as_posix()
        return name

    def _is_anothers(self, name: str, recording: Path) -> bool:
        """The same audio in another place is the same recording, which has been moved."""
        entry = self._by_transcript.get(name)
        return entry is not None and (self._folder / name).exists() and entry.audio != audio_hash(recording)


def audio_hash(recording: Path) -> str:
    """Empty for a pipe or a file that cannot be read, whose work is never taken as done."""
    with contextlib.suppress(OSError):
        if recording.is_file():
            return hash_file(recording)
    return ""


def _hash_of_words(transcript: Path) -> str:
    """An editor may change line ends and add a byte order mark, though nobody has changed a word."""
    return hash_json(transcript.read_text("utf-8-sig", "replace").split())


def _source_of(recording: Path) -> str:
    return hash_json(os.path.normcase(recording.resolve()))
