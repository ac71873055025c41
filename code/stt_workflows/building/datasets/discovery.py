"""Recognises a data set's layout from its path, and takes the subset and the split that are asked for."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from stt_workflows.audio.folders import AUDIO_SUFFIXES, audio_files, files_with
from stt_workflows.building.datasets import folders, hub_folder, hugging_face, manifests
from stt_workflows.building.datasets.columns import recording_from, require_columns
from stt_workflows.building.datasets.kaldi import read_kaldi
from stt_workflows.building.datasets.recording import Recording
from stt_workflows.building.datasets.selection import NoSuchPartError, is_that_part, selected
from stt_workflows.building.datasets.source import HUB_PREFIX, SAMPLE, DataSource
from stt_workflows.building.datasets.splits import are_same, matching, named_after, parts_of
from stt_workflows.building.datasets.subtitles import read_stm
from stt_workflows.building.user_code import load_attribute
from stt_workflows.errors import InputError, suggest
from stt_workflows.resources import resource_folder

_JSON_SUFFIXES = (".jsonl", ".json", ".ndjson", ".manifest")
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".psv")
_INDEX_FILES = ("manifest.jsonl", "manifest.json", "metadata.jsonl", "metadata.csv", "manifest.csv", "manifest.tsv")
_COMMON_VOICE_FILES = ("test.tsv", "validated.tsv")
_SAMPLE_SPLITS = ("calibration", "evaluation")
_HUB_TABLE_SUFFIXES = (".parquet", ".arrow", ".csv", ".tsv", ".jsonl")


def read_recordings(name: str, source: DataSource, purpose: str) -> Iterator[Recording]:
    """`purpose` is "calibration" or "evaluation", and chooses the sample's part."""
    for part in parts_of(source.split):
        drawn = {"seed": None} if part.start or part.stop else {}  # the Hub's reader would draw before the slice
        yield from part.sliced(_read_split(name, source.changed(split=part.name, **drawn), purpose))


def _read_split(name: str, source: DataSource, purpose: str) -> Iterable[Recording]:
    if source.user_script:
        return selected(_read_with_script(Path(name), source, Path(source.user_script)), source, Path(name))
    if name == SAMPLE:
        split = source.split or purpose
        if split not in _SAMPLE_SPLITS:
            raise InputError(f'{SAMPLE} has no split "{split}". {suggest(split, _SAMPLE_SPLITS)}')
        if source.subset:
            raise InputError(f"{SAMPLE} has no subsets. Leave subset out.")
        return _read_file(resource_folder("sample") / f"{split}.jsonl", source)
    if name.startswith(HUB_PREFIX):
        return hugging_face.read_hub(name.removeprefix(HUB_PREFIX), source)
    path = Path(name)
    if not path.exists():
        raise InputError(f'{path}: there is no such data set. Give a manifest, a folder, or "{SAMPLE}".')
    return _read_folder(path, source) if path.is_dir() else _read_list(path, source)


def _read_list(path: Path, source: DataSource) -> Iterator[Recording]:
    return selected(_read_file(path, source), source, path)


def _read_file(path: Path, source: DataSource) -> Iterator[Recording]:
    suffix = path.suffix.lower()
    if path.name == "wav.scp":
        return read_kaldi(path.parent)
    if path.name.endswith(".trans.txt"):
        return folders.read_librispeech(path.parent, [path])
    if suffix == ".stm":
        return _read_stm_files(path.parent, [path])
    if suffix in AUDIO_SUFFIXES:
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
    declared = hub_folder.declared_files(folder, source.subset, source.split)
    if isinstance(declared, list):
        return _read_declared(folder, declared, source)
    if declared:  # the card says only where the subset lies
        folder = declared
        source = source.changed(subset=None)
    visible = [path for path in sorted(folder.iterdir()) if not path.name.startswith(".")]
    names = {path.name.lower(): path for path in visible if path.is_file()}
    lists = [path for name, path in names.items() if re.search(r"\.(csv|tsv|jsonl)$|manifest.*\.json$", name)]
    by_stem = {path.stem: path for name, path in names.items() if path in lists or name.endswith(".json")}
    name = source.split and named_after(source.split, by_stem)
    if name:
        return _read_list(by_stem[name], source.changed(split=None))
    indexes = _INDEX_FILES + (() if source.split else _COMMON_VOICE_FILES)
    index = next((names[name] for name in indexes if name in names), None)
    if index and not (source.split or source.subset):
        return _read_file(index, source)
    inner = {
        path.name: path
        for parent in (folder / "data", folder)
        for path in sorted(parent.glob("[!.]*/"))
        if path.is_dir()
    }
    subset, split = (value and matching(value, inner) for value in (source.subset, source.split))
    if index:
        try:
            return list(_read_list(index, source))
        except NoSuchPartError:
            if not subset and not split:
                raise
    if subset:
        return _read_folder(inner[subset], source.changed(subset=None))
    if split and (are_same(split, str(source.split)) or not any(folder.rglob("*.parquet"))):
        return _read_folder(inner[split], source.changed(split=None))
    if source.subset and inner and not is_that_part(folder, "subset", source.subset):
        raise InputError(f'{folder}: it has no subset "{source.subset}". {suggest(source.subset, inner)}')
    chosen = hub_folder.saved_files(folder, source.split) or hub_folder.parquet_files(folder, source.split)
    if chosen:
        rows = (recording for path in chosen.files for recording in _read_file(path, source))
        return selected(rows, source.changed(split=None) if chosen.are_the_split else source, folder)
    if source.split and (inner or len(lists) > 1) and not is_that_part(folder, "split", source.split):
        parts = [*(path.stem for path in lists), *inner]
        raise InputError(f'{folder}: it has no split "{source.split}". {suggest(source.split, parts)}')
    return selected(_read_unindexed(folder, source, lists), source, folder)


def _read_declared(folder: Path, files: list[Path], source: DataSource) -> Iterator[Recording]:
    """Where a card's patterns match audio, an index above or beside it has the references, perhaps for more than it."""
    audio = [path for path in files if path.suffix.lower() in AUDIO_SUFFIXES]
    above = sorted({parent for path in audio for parent in path.parents if parent.is_relative_to(folder)})
    indexes = [parent / name for parent in above for name in _INDEX_FILES if (parent / name).is_file()]
    if indexes:
        wanted = set(audio)
        yield from (each for index in indexes for each in _read_file(index, source) if each.audio in wanted)
    elif any(path.suffix.lower() in _HUB_TABLE_SUFFIXES for path in files):
        tables = [path for path in files if path.suffix.lower() in _HUB_TABLE_SUFFIXES]
        yield from (each for path in tables for each in _read_file(path, source))
    elif audio:
        yield from folders.read_audio_folder(folder, audio)
    else:
        yield from (each for path in files for each in _read_file(path, source))


def _read_unindexed(folder: Path, source: DataSource, lists: list[Path]) -> Iterable[Recording]:
    """References come from .txt files, else from a list nearby, else from STM files, and last from subtitles."""
    if (folder / "wav.scp").is_file():
        return read_kaldi(folder)
    transcripts = sorted(folder.rglob("*.trans.txt"))
    if transcripts:
        return folders.read_librispeech(folder, transcripts)
    audio = audio_files(folder)
    recordings = list(folders.read_audio_folder(folder, audio, [".txt"]))
    if any(recording.reference is not None for recording in recordings):
        return folders.read_audio_folder(folder, audio)
    nested: list[Path] = []
    for index_name in (*_INDEX_FILES, _COMMON_VOICE_FILES[0]):
        nested += sorted(folder.glob(f"*/{index_name}"))
    candidates = lists or nested
    if len(candidates) > 1:
        listed = ", ".join(path.relative_to(folder).as_posix() for path in candidates)
        raise InputError(f"{folder}: it holds several lists of recordings ({listed}). Give the path of one.")
    if candidates:
        return _read_file(candidates[0], source)
    segments = files_with(folder, {".stm"})
    if segments:
        return _read_stm_files(folder, segments)
    return folders.read_audio_folder(folder, audio)


def _read_stm_files(folder: Path, files: list[Path]) -> Iterator[Recording]:
    folder = folder.parent if folder.name == "stm" else folder  # TED-LIUM keeps the audio beside that folder
    return read_stm(folder, files, audio_files(folder))


def _read_with_script(path: Path, source: DataSource, script: Path) -> Iterator[Recording]:
    for number, row in enumerate(load_attribute(script, source.function)(path), 1):
        place = f"{script}, row {number} of {source.function}()"
        if not isinstance(row, dict):
            raise InputError(f'{place}: it should be a dict with "audio" and "text".')
        folder = path if path.is_dir() else path.parent
        recording = recording_from(row, require_columns(list(row), source, place), folder, place)
        yield replace(recording, listed_in=(script, *recording.listed_in))
