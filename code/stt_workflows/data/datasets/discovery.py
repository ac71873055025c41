"""Recognises a data set's layout from its path."""

import re
from collections.abc import Iterator
from pathlib import Path

from stt_workflows.data.datasets import folders, hugging_face, manifests
from stt_workflows.data.datasets.columns import recording_from, require_columns
from stt_workflows.data.datasets.recording import Recording
from stt_workflows.data.datasets.source import HUB_PREFIX, SAMPLE, DataSource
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
    if source.user_script:
        return _read_with_script(Path(name), source, Path(source.user_script))
    if name == SAMPLE:
        split = source.split or purpose
        if split not in _SAMPLE_SPLITS:
            raise InputError(f'{SAMPLE} has no split "{split}". {suggest(split, _SAMPLE_SPLITS)}')
        return manifests.read_json_lines(resource_folder("sample") / f"{split}.jsonl", DataSource())
    if name.startswith(HUB_PREFIX):
        return hugging_face.read_hub(name.removeprefix(HUB_PREFIX), source)
    path = Path(name)
    if not path.exists():
        raise InputError(f'{path}: there is no such data set. Give a manifest, a folder, or "{SAMPLE}".')
    return _read_folder(path, source) if path.is_dir() else _read_file(path, source)


def _read_file(path: Path, source: DataSource) -> Iterator[Recording]:
    suffix = path.suffix.lower()
    if path.name == "wav.scp":
        return folders.read_kaldi(path.parent)
    if path.name.endswith(".trans.txt"):
        return folders.read_librispeech(path.parent, [path])
    if suffix in _JSON_SUFFIXES:
        return manifests.read_json_lines(path, source)
    if suffix in _TABLE_SUFFIXES:
        return manifests.read_table(path, source)
    if suffix == ".parquet":
        return hugging_face.read_parquet(path, source)
    if suffix in folders.AUDIO_SUFFIXES:
        return folders.read_audio_folder(path.parent, [path])
    raise InputError(f"{path}: not a known kind of data set. Save it as .csv, .tsv, .jsonl or .parquet.")


def _read_folder(folder: Path, source: DataSource) -> Iterator[Recording]:
    split = source.split
    if split and (folder / split).is_dir():
        folder, split = folder / split, None
    names = {path.name.lower(): path for path in folder.iterdir() if path.is_file()}
    lists = [path for name, path in names.items() if re.search(r"\.(csv|tsv|jsonl)$|manifest.*\.json$", name)]
    wanted = (
        [f"{split}{suffix}" for suffix in (".tsv", ".csv", ".jsonl")] if split else _INDEX_FILES + _COMMON_VOICE_FILES
    )
    if index := next((names[name] for name in wanted if name in names), None):
        yield from _read_file(index, source)
    elif parquet := _parquet_files(folder, split):
        for path in parquet:
            yield from hugging_face.read_parquet(path, source)
    elif split:
        parts = [path.stem for path in lists] + [path.name for path in folder.iterdir() if path.is_dir()]
        raise InputError(f'{folder}: it has no split "{split}". {suggest(split, parts)}')
    elif "wav.scp" in names:
        yield from folders.read_kaldi(folder)
    elif transcripts := sorted(folder.rglob("*.trans.txt")):
        yield from folders.read_librispeech(folder, transcripts)
    else:
        yield from _read_unindexed(folder, source, lists)


def _read_unindexed(folder: Path, source: DataSource, lists: list[Path]) -> Iterator[Recording]:
    """Audio with .txt files, unless it has none and a list nearby looks like its references."""
    recordings = list(folders.read_audio_folder(folder, folders.audio_files(folder)))
    nested = [path for name in _INDEX_FILES + _COMMON_VOICE_FILES[:1] for path in sorted(folder.glob(f"*/{name}"))]
    candidates = lists or nested
    if not candidates or any(recording.reference is not None for recording in recordings):
        return iter(recordings)
    if len(candidates) > 1:
        listed = ", ".join(path.relative_to(folder).as_posix() for path in candidates)
        raise InputError(f"{folder}: it holds several lists of recordings ({listed}). Give the path of one.")
    return _read_file(candidates[0], source)


def _parquet_files(folder: Path, split: str | None) -> list[Path]:
    """One split's files. The Hub names them like data/test-00000-of-00002.parquet or test/0000.parquet."""
    by_split: dict[str, list[Path]] = {}
    for path in sorted(folder.rglob("*.parquet")):
        named = re.search(
            r"(?:^|[/_.-])(train|validation|valid|dev|test)(?=[/_.-])", path.relative_to(folder).as_posix()
        )
        by_split.setdefault(named[1] if named else "", []).append(path)
    if split or len(by_split) > 1:
        if (split or "test") not in by_split and by_split:
            raise InputError(f"{folder}: set split to one of {', '.join(by_split)}, or give the path of one file.")
        return by_split.get(split or "test", [])
    return next(iter(by_split.values()), [])


def _read_with_script(path: Path, source: DataSource, script: Path) -> Iterator[Recording]:
    for number, row in enumerate(load_attribute(script, source.function)(path), 1):
        place = f"{script}, row {number} of {source.function}()"
        if not isinstance(row, dict):
            raise InputError(f'{place}: it should be a dict with "audio" and "text".')
        folder = path if path.is_dir() else path.parent
        yield recording_from(row, require_columns(list(row), source, place), folder, place)
