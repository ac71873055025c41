"""Recognises a data set's layout from its path, and takes the subset and the split that are asked for."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from stt_workflows.data.datasets import folders, hub_folder, hugging_face, manifests
from stt_workflows.data.datasets.columns import recording_from, require_columns
from stt_workflows.data.datasets.kaldi import read_kaldi
from stt_workflows.data.datasets.recording import Recording
from stt_workflows.data.datasets.source import HUB_PREFIX, SAMPLE, DataSource
from stt_workflows.data.datasets.splits import matching, parts_of, usual_split
from stt_workflows.data.datasets.subtitles import read_stm
from stt_workflows.errors import InputError, suggest
from stt_workflows.resources import resource_folder
from stt_workflows.user_code import load_attribute

_JSON_SUFFIXES = (".jsonl", ".json", ".ndjson", ".manifest")
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".psv")
_INDEX_FILES = ("manifest.jsonl", "manifest.json", "metadata.jsonl", "metadata.csv", "manifest.csv", "manifest.tsv")
_COMMON_VOICE_FILES = ("test.tsv", "validated.tsv")
_SAMPLE_SPLITS = ("calibration", "evaluation")


def read_recordings(name: str, source: DataSource, purpose: str) -> Iterator[Recording]:
    """`purpose` is "calibration" or "evaluation", and chooses the sample's part."""
    for part in parts_of(source.split):
        yield from part.sliced(_read_split(name, source.changed(split=part.name), purpose))


def _read_split(name: str, source: DataSource, purpose: str) -> Iterable[Recording]:
    if source.user_script:
        return _by_columns(_read_with_script(Path(name), source, Path(source.user_script)), source, name)
    if name == SAMPLE:
        split = source.split or purpose
        if split not in _SAMPLE_SPLITS:
            raise InputError(f'{SAMPLE} has no split "{split}". {suggest(split, _SAMPLE_SPLITS)}')
        return _read_list(resource_folder("sample") / f"{split}.jsonl", source.changed(split=None))
    if name.startswith(HUB_PREFIX):
        return hugging_face.read_hub(name.removeprefix(HUB_PREFIX), source)
    path = Path(name)
    if not path.exists():
        raise InputError(f'{path}: there is no such data set. Give a manifest, a folder, or "{SAMPLE}".')
    return _read_folder(path, source) if path.is_dir() else _read_list(path, source)


def _read_list(path: Path, source: DataSource) -> Iterator[Recording]:
    return _by_columns(_read_file(path, source), source, path)


def _by_columns(recordings: Iterable[Recording], source: DataSource, path: Path | str) -> Iterator[Recording]:
    """For one list, whose rows may name their subset or split. Otherwise its path must, or the option means nothing."""
    asked = {kind: value for kind, value in (("subset", source.subset), ("split", source.split)) if value}
    if not asked:
        yield from recordings
        return
    listed = list(recordings)
    for kind, value in asked.items():
        names = {each.columns[kind] for each in listed if kind in each.columns}
        if found := matching(value, names):
            listed = [each for each in listed if each.columns.get(kind) == found]
        elif names:
            raise InputError(f'{path}: no row has the {kind} "{value}". {suggest(value, names)}')
        elif not _is_named(Path(path), value):
            raise InputError(
                f'{path}: it has no {kind}s, so "{value}" would choose nothing. Leave {kind} out, or give the folder '
                f'that holds the {kind}s, or add a column "{kind}".'
            )
    yield from listed


def _is_named(path: Path, value: str) -> bool:
    names = [path.stem, *path.resolve().parts[-3:]]
    return bool(matching(value, names)) or usual_split(path.stem) == value


def _read_file(path: Path, source: DataSource) -> Iterator[Recording]:
    suffix = path.suffix.lower()
    if path.name == "wav.scp":
        return read_kaldi(path.parent)
    if path.name.endswith(".trans.txt"):
        return folders.read_librispeech(path.parent, [path])
    if suffix == ".stm":  # TED-LIUM keeps the audio in a folder beside that of these files
        folder = path.parent.parent if path.parent.name == "stm" else path.parent
        return read_stm(folder, [path], folders.audio_files(folder))
    if suffix in folders.AUDIO_SUFFIXES:
        return folders.read_audio_folder(path.parent, [path])
    if suffix in _JSON_SUFFIXES:
        rows = manifests.read_json_lines(path, source)
    elif suffix in _TABLE_SUFFIXES:
        rows = manifests.read_table(path, source)
    elif suffix in (".parquet", ".arrow"):
        rows = hugging_face.read_columnar(path, source)
    else:
        raise InputError(f"{path}: not a known kind of data set. Save it as .csv, .tsv, .jsonl or .parquet.")
    return (replace(each, listed_in=(path, *each.listed_in)) for each in rows)


def _read_folder(folder: Path, source: DataSource) -> Iterable[Recording]:
    if files := hub_folder.declared_files(folder, source.subset, source.split):
        return _read_files(folder, files, source)
    inner = {path.name: path for path in sorted(folder.iterdir()) if path.is_dir()}
    if source.subset:
        for parent in (folder, folder / "data"):
            if (parent / source.subset).is_dir():
                return _read_folder(parent / source.subset, source.changed(subset=None))
    elif source.split and (name := matching(source.split, inner)):
        return _read_folder(inner[name], source.changed(split=None))
    names = {path.name.lower(): path for path in folder.iterdir() if path.is_file()}
    lists = [path for name, path in names.items() if re.search(r"\.(csv|tsv|jsonl)$|manifest.*\.json$", name)]
    by_stem = {path.stem: path for name, path in sorted(names.items()) if path in lists or name.endswith(".json")}
    if source.split and (name := matching(source.split, by_stem)):
        return _read_list(by_stem[name], source.changed(split=None))
    indexes = _INDEX_FILES + (() if source.split else _COMMON_VOICE_FILES)
    if index := next((names[name] for name in indexes if name in names), None):
        return _read_list(index, source)
    if source.subset and inner and not _is_named(folder, source.subset):
        raise InputError(f'{folder}: it has no subset "{source.subset}". {suggest(source.subset, inner)}')
    if files := hub_folder.saved_files(folder, source.split) or hub_folder.parquet_files(folder, source.split):
        return _by_columns(_read_files(folder, files, source), source.changed(split=None), folder)
    if source.split and (inner or len(lists) > 1) and not _is_named(folder, source.split):
        parts = [*(path.stem for path in lists), *inner]
        raise InputError(f'{folder}: it has no split "{source.split}". {suggest(source.split, parts)}')
    return _by_columns(_read_unindexed(folder, source, lists), source, folder)


def _read_files(folder: Path, files: list[Path], source: DataSource) -> Iterator[Recording]:
    """Where a list is among them, it is the list that names the audio."""
    lists = [path for path in files if path.suffix.lower() in (".parquet", ".arrow", ".csv", ".tsv", *_JSON_SUFFIXES)]
    for path in lists:
        yield from _read_file(path, source)
    if not lists:
        yield from folders.read_audio_folder(
            folder, [each for each in files if each.suffix.lower() in folders.AUDIO_SUFFIXES]
        )


def _read_unindexed(folder: Path, source: DataSource, lists: list[Path]) -> Iterable[Recording]:
    """A layout of files or, if that gives no references, a list nearby that looks like them."""
    if (folder / "wav.scp").is_file():
        return read_kaldi(folder)
    if transcripts := sorted(folder.rglob("*.trans.txt")):
        return folders.read_librispeech(folder, transcripts)
    audio = folders.audio_files(folder)
    recordings = list(folders.read_audio_folder(folder, audio))
    if any(recording.reference is not None for recording in recordings):
        return recordings
    if segments := folders.files_with(folder, {".stm"}):
        return read_stm(folder, segments, audio)
    nested = [path for name in _INDEX_FILES + _COMMON_VOICE_FILES[:1] for path in sorted(folder.glob(f"*/{name}"))]
    if len(candidates := lists or nested) > 1:
        listed = ", ".join(path.relative_to(folder).as_posix() for path in candidates)
        raise InputError(f"{folder}: it holds several lists of recordings ({listed}). Give the path of one.")
    return _read_file(candidates[0], source) if candidates else recordings


def _read_with_script(path: Path, source: DataSource, script: Path) -> Iterator[Recording]:
    for number, row in enumerate(load_attribute(script, source.function)(path), 1):
        place = f"{script}, row {number} of {source.function}()"
        if not isinstance(row, dict):
            raise InputError(f'{place}: it should be a dict with "audio" and "text".')
        folder = path if path.is_dir() else path.parent
        recording = recording_from(row, require_columns(list(row), source, place), folder, place)
        yield replace(recording, listed_in=(script, *recording.listed_in))
