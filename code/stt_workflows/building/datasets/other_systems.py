"""The transcripts that another tool or service made of a data set's recordings."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from stt_workflows.audio.folders import AUDIO_SUFFIXES, files_with
from stt_workflows.building.datasets.dataset import Dataset
from stt_workflows.building.datasets.discovery import read_recordings
from stt_workflows.building.datasets.folders import REFERENCE_SUFFIXES, text_in
from stt_workflows.building.datasets.source import DataSource
from stt_workflows.errors import InputError

_Key = tuple[str, ...]
_Entry = tuple[_Key, str | Path]
_LANGUAGE_TAG = re.compile(r"\.[a-z]{2,3}([-_][a-z]+)?$")


def transcripts_of_others(paths: Mapping[str, str], datasets: Sequence[Dataset]) -> dict[str, dict[str, str]]:
    """For each system, its texts by the hash of their audio. It has all of a data set, or none of it."""
    return {name: _matched(name, Path(path), datasets) for name, path in paths.items()}


def _matched(name: str, path: Path, datasets: Sequence[Dataset]) -> dict[str, str]:
    if not path.exists():
        raise InputError(f'{path}: it does not exist. For "{name}", give a folder of transcripts or a manifest.')
    by_ending: dict[_Key, list[_Entry]] = {}
    for key, text in _in_folder(path) if path.is_dir() else _in_manifest(path):
        for start in range(len(key)):
            by_ending.setdefault(key[start:], []).append((key, text))
    texts: dict[str, str] = {}
    for dataset in datasets:
        keys = [_key(each.name) for each in dataset.recordings]
        found = [_closest(key, by_ending, path) for key in keys]
        _refuse_shared_texts(dataset, found, path)
        missing = [each.name for each, entry in zip(dataset.recordings, found, strict=True) if entry is None]
        if 0 < len(missing) < len(found):
            raise InputError(
                f"{path}: it has no transcript of {missing[0]}, like {len(missing)} of the {len(found)} recordings. "
                f'Add them, empty where "{name}" heard nothing, or leave those recordings out.'
            )
        for audio_hash, entry in zip(dataset.audio_hashes, found, strict=True):
            if entry:
                texts[audio_hash] = text_in(entry[1]) if isinstance(entry[1], Path) else entry[1]
    if datasets and not texts:
        raise InputError(
            f"{path}: no transcript in it is named like a recording, such as {datasets[0].recordings[0].name}. "
            "Give a folder of .txt, .srt or .vtt files, or a manifest of audio and text."
        )
    return texts


def _in_folder(folder: Path) -> Iterator[_Entry]:
    """Of a recording's several formats, the plainest."""
    files = sorted(
        files_with(folder, REFERENCE_SUFFIXES), key=lambda each: REFERENCE_SUFFIXES.index(each.suffix.lower())
    )
    stems = [file.relative_to(folder).with_suffix("").as_posix().casefold() for file in files]
    taken: dict[_Key, Path] = {}
    for file, stem in zip(files, stems, strict=True):
        taken.setdefault(_key(stem), file)
    exact = set(taken)
    yield from taken.items()
    for key, file in taken.items():  # as in talk.en.srt
        untagged = _key(_LANGUAGE_TAG.sub("", "/".join(key)))
        if untagged not in exact:
            yield untagged, file


def _in_manifest(path: Path) -> Iterator[_Entry]:
    for row in read_recordings(str(path), DataSource(), "evaluation"):
        if row.reference is None:
            raise InputError(f'{row.place}: it has no transcript. Put that in a column called "text".')
        yield _key(row.name), row.reference


def _key(name: str) -> _Key:
    """The folders and the name, without the audio's format. A part of a file keeps its time."""
    file, mark, time = unicodedata.normalize("NFC", name).casefold().partition("#t=")
    path = PurePosixPath(file)
    stem = path.stem if path.suffix in AUDIO_SUFFIXES else path.name
    return (*path.parent.parts, stem + mark + time)


def _closest(key: _Key, by_ending: Mapping[_Key, Sequence[_Entry]], path: Path) -> _Entry | None:
    """Of those with the same file name, the one that shares most folders with it."""
    endings_of_key = [key[start:] for start in range(len(key))]  # the longest first
    entries = next((by_ending[ending] for ending in endings_of_key if ending in by_ending), ())
    entries = [each for each in entries if each[0] == key] or entries
    if len({text for _, text in entries}) > 1:
        raise InputError(
            f"{path}: two transcripts could be that of {'/'.join(key)}. Keep one, or name their folders alike."
        )
    return entries[0] if entries else None


def _refuse_shared_texts(dataset: Dataset, found: Sequence[_Entry | None], path: Path) -> None:
    first_taker: dict[_Key, int] = {}
    for index, entry in enumerate(found):
        first = first_taker.setdefault(entry[0], index) if entry else index
        if dataset.audio_hashes[first] != dataset.audio_hashes[index]:
            raise InputError(
                f"{path}: one transcript fits both {dataset.recordings[first].name} and "
                f"{dataset.recordings[index].name}. Give each its own, in folders that are named like theirs."
            )
