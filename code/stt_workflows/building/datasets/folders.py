"""Data sets that are a layout of files: LibriSpeech, and audio with text or subtitles beside it."""

import functools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from stt_workflows.audio.folders import audio_files
from stt_workflows.building.datasets.manifests import MAX_MANIFEST_MIB
from stt_workflows.building.datasets.recording import Recording
from stt_workflows.building.datasets.subtitles import subtitle_text
from stt_workflows.errors import InputError
from stt_workflows.files import read_text

REFERENCE_SUFFIXES = (".txt", ".srt", ".vtt")
_OUR_LABEL = re.compile(r"(?<!\S)(Speaker [A-Z]|Channel \d): ")  # a corrected transcript of ours may keep them


def read_audio_folder(
    folder: Path, files: list[Path], suffixes: Sequence[str] = REFERENCE_SUFFIXES
) -> Iterator[Recording]:
    references = functools.cache(_references_in)
    for path in files:
        name = path.relative_to(folder).as_posix()
        beside = references(path.parent)
        keys = [(stem, suffix) for suffix in suffixes for stem in (path.stem, path.name)]
        found = [beside[key] for key in keys if beside.get(key)]
        if not found:
            yield Recording(name, str(folder), path)
            continue
        if len(found[0]) > 1:
            raise InputError(
                f"{path}: {' and '.join(each.name for each in found[0])} could be its reference. Keep one."
            )
        (file,) = found[0]
        yield Recording(name, str(folder), path, text_in(file), listed_in=(file,))


def text_in(file: Path) -> str:
    """The words of a text or subtitle file, on one line."""
    text = read_text(file, limit_mib=16) if file.suffix.lower() == ".txt" else subtitle_text(file)
    return " ".join(_OUR_LABEL.sub("", text).split())


def _references_in(folder: Path) -> dict[tuple[str, str], list[Path]]:
    """By the audio's name and their own kind. Subtitles may name their language, as in talk.en.srt."""
    exact: dict[tuple[str, str], list[Path]] = {}
    tagged: dict[tuple[str, str], list[Path]] = {}
    for path in sorted(folder.iterdir()):
        suffix = path.suffix.lower()
        if suffix in REFERENCE_SUFFIXES:
            exact.setdefault((path.stem, suffix), []).append(path)
            named = re.fullmatch(r"(.+)\.[a-z]{2,3}([-_][A-Za-z]+)?", path.stem)  # as in talk.en-US.srt
            if named and suffix != ".txt":
                tagged.setdefault((named[1], suffix), []).append(path)
    return tagged | exact


def read_librispeech(folder: Path, transcripts: list[Path]) -> Iterator[Recording]:
    for transcript in transcripts:
        audio = {path.stem: path for path in audio_files(transcript.parent)}
        for key, (place, text) in keyed_lines(transcript).items():
            path = audio.get(key, transcript.parent / f"{key}.flac")
            name = path.relative_to(folder).as_posix()
            yield Recording(name, place, path, text, "en", key.partition("-")[0], listed_in=(transcript,))


def keyed_lines(path: Path) -> dict[str, tuple[str, str]]:
    """For each line's first word: the line's place, and the rest of it."""
    found: dict[str, tuple[str, str]] = {}
    for number, line in enumerate(read_text(path, MAX_MANIFEST_MIB).split("\n"), 1):
        parts = line.strip().split(maxsplit=1)
        if parts:
            if parts[0] in found:
                raise InputError(f'{path}, line {number}: "{parts[0]}" is listed twice. Keep one.')
            found[parts[0]] = (f"{path}, line {number}", "".join(parts[1:]))
    return found
