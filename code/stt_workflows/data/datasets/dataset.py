"""A data set that has been read, checked and hashed."""

import logging
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, repeat, zip_longest
from pathlib import PurePath

from stt_workflows.data.datasets.columns import plain
from stt_workflows.data.datasets.discovery import read_recordings
from stt_workflows.data.datasets.recording import Recording
from stt_workflows.data.datasets.source import SAMPLE, DataSource
from stt_workflows.data.languages import language_code
from stt_workflows.errors import InputError, suggest
from stt_workflows.files import hash_json
from stt_workflows.model.folder import Model
from stt_workflows.progress import track

_PROBLEMS_SHOWN = 10
_MOST_GROUPS = 12

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Dataset:
    name: str
    recordings: tuple[Recording, ...]
    audio_hashes: tuple[str, ...]
    """One for each recording, covering the part of the file that it uses."""
    synthetic: bool = False
    origin: str = ""
    """What it was read from, for people."""
    group_by: tuple[str, ...] = ()
    """The columns that results are broken down by, besides language and speaker."""

    @classmethod
    def load(cls, name: str, source: DataSource, purpose: str) -> "Dataset":
        """Every recording is decoded once now, so that a bad one stops the run before its long part."""
        sets = [zip(repeat(index), read_recordings(each, source, purpose)) for index, each in enumerate(source.names)]
        in_turn = filter(None, chain.from_iterable(zip_longest(*sets)))  # so that a limit takes from every set
        taken = islice(in_turn, source.max_samples if source.seed is None else None)
        recordings = [recording for _, recording in sorted(taken, key=lambda pair: pair[0])]
        if source.max_samples and len(recordings) > source.max_samples:
            chosen = random.Random(source.seed).sample(range(len(recordings)), source.max_samples)
            recordings = [recordings[index] for index in sorted(chosen)]
        if not recordings:
            raise InputError(f"{', '.join(source.names)}: it holds no recordings. Check the path.")
        if source.language:
            recordings = [
                replace(each, language=each.language or language_code(source.language)) for each in recordings
            ]
        if purpose == "evaluation":
            _check_references(recordings)
        origin, group_by = " and ".join(map(_short_name, source.names)), _columns_to_group_by(recordings, source)
        return cls(name, tuple(recordings), _check_and_hash(name, recordings), SAMPLE in source.names, origin, group_by)

    @property
    def has_references(self) -> bool:
        return self.recordings[0].reference is not None

    def warnings(self) -> list[str]:
        if not self.has_references:
            remedy = "If a column holds them, name it as text_col."
            return [f'The data set "{self.name}" has no references, so no error rate is measured. {remedy}']
        if not any(each.reference for each in self.recordings):
            return [f'Every reference in "{self.name}" is empty, so each word that is heard counts as an insertion.']
        return []

    def audio_sha256(self) -> str:
        return hash_json([self.audio_hashes, [recording.language for recording in self.recordings]])

    def references_sha256(self) -> str:
        return hash_json([[recording.reference, recording.speaker] for recording in self.recordings])

    def subset(self, indices: Sequence[int]) -> "Dataset":
        recordings, hashes = zip(*((self.recordings[i], self.audio_hashes[i]) for i in indices), strict=True)
        return replace(self, recordings=recordings, audio_hashes=hashes)

    def check_languages(self, model: Model) -> None:
        """Before the long work, and with the place."""
        known = model.family.languages(model)
        for recording in self.recordings:
            if known and recording.language and recording.language not in known:
                raise InputError(
                    f'{recording.place}: the model has no language "{recording.language}". '
                    f"{suggest(recording.language, known)}"
                )

    def overlap(self, other: "Dataset") -> int:
        return len(set(self.audio_hashes) & set(other.audio_hashes))


def _short_name(name: str) -> str:
    path = PurePath(name)
    return "the built-in sample" if name == SAMPLE else "/".join(path.parts[-2 if path.suffix else -1 :])


def _columns_to_group_by(recordings: list[Recording], source: DataSource) -> tuple[str, ...]:
    values: dict[str, set[str]] = {}
    for recording in recordings:
        for column, label in recording.columns.items():
            values.setdefault(column, set()).add(label)
    asked = [plain(column) for column in source.group_by if plain(column) not in ("language", "speaker")]
    if missing := [column for column in asked if column not in values]:
        raise InputError(
            f'{", ".join(source.names)}: there is no column "{missing[0]}" to group by. {suggest(missing[0], values)}'
        )
    most = min(_MOST_GROUPS, len(recordings) // 2)
    return tuple(dict.fromkeys([*asked, *(column for column, labels in values.items() if 1 < len(labels) <= most)]))


def _check_references(recordings: list[Recording]) -> None:
    without = [recording for recording in recordings if recording.reference is None]
    if without and len(without) < len(recordings):
        raise InputError(
            f"{without[0].place}: {without[0].name} has no reference, like {len(without)} of the {len(recordings)} "
            "recordings. Add the text (empty for no speech) or remove them, so that the score covers every one."
        )


def _check_and_hash(name: str, recordings: list[Recording]) -> tuple[str, ...]:
    hashes, problems = [], []
    file_hashes: dict[object, str] = {}
    for recording in track(recordings, f"Checking {name}", "file"):
        try:
            for _ in recording.blocks():
                pass
        except InputError as error:
            problems.append(str(error))
            continue
        if recording.audio not in file_hashes:
            file_hashes[recording.audio] = recording.hash_audio()
        hashes.append(hash_json([file_hashes[recording.audio], recording.offset_s, recording.duration_s]))
    if problems:
        more = [f"... and {len(problems) - _PROBLEMS_SHOWN} more."] if len(problems) > _PROBLEMS_SHOWN else []
        raise InputError("\n".join(problems[:_PROBLEMS_SHOWN] + more))
    return tuple(hashes)
