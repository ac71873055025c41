"""Data sets that are a layout of files: LibriSpeech, Kaldi, and audio with .txt files beside it."""

import os
from collections.abc import Iterator
from pathlib import Path

from stt_workflows.data.datasets.manifests import MAX_MANIFEST_MIB
from stt_workflows.data.datasets.recording import Recording
from stt_workflows.errors import InputError
from stt_workflows.files import read_text

AUDIO_SUFFIXES = frozenset(
    ".3gp .aac .ac3 .aif .aiff .amr .ape .au .avi .caf .flac .flv .gsm .m4a .m4b .m4r .m4v .mka .mkv .mov .mp2 .mp3 "
    ".mp4 .mpeg .mpg .mts .oga .ogg .ogv .opus .sph .spx .ts .w64 .wav .webm .wma .wmv .wv".split()
)


def audio_files(folder: Path) -> list[Path]:
    """Hidden files are left out: macOS puts a "._a.wav" beside each file that it copies."""
    found, seen = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := Path(parent).resolve()) in seen:  # a link may lead back
            folders.clear()
            continue
        seen.add(real)
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(path for path in found if path.suffix.lower() in AUDIO_SUFFIXES)


def read_audio_folder(folder: Path, files: list[Path]) -> Iterator[Recording]:
    for path in files:
        beside = [path.with_suffix(".txt"), path.with_suffix(".TXT"), path.with_name(f"{path.name}.txt")]
        text_file = next((candidate for candidate in beside if candidate.is_file()), None)
        reference = " ".join(read_text(text_file, limit_mib=16).split()) if text_file else None
        yield Recording(path.relative_to(folder).as_posix(), str(folder), path, reference)


def read_librispeech(folder: Path, transcripts: list[Path]) -> Iterator[Recording]:
    for transcript in transcripts:
        audio = {path.stem: path for path in audio_files(transcript.parent)}
        for key, (place, text) in _keyed_lines(transcript).items():
            path = audio.get(key, transcript.parent / f"{key}.flac")
            yield Recording(path.relative_to(folder).as_posix(), place, path, text, "en", key.partition("-")[0])


def read_kaldi(folder: Path) -> Iterator[Recording]:
    files, texts, speakers, segments = (
        _keyed_lines(folder / name) if (folder / name).is_file() else {}
        for name in ("wav.scp", "text", "utt2spk", "segments")
    )
    utterances = segments or files
    for key, (place, _) in texts.items():
        if key not in utterances:
            raise InputError(f'{place}: "{key}" has no audio. List it in {"segments" if segments else "wav.scp"}.')
    for key, (place, rest) in utterances.items():
        file_key, start_s, duration_s = _segment(place, rest) if segments else (key, 0.0, None)
        if file_key not in files:
            raise InputError(f'{place}: "{file_key}" is not in wav.scp. Add it there.')
        reference, speaker = (table[key][1] if key in table else None for table in (texts, speakers))
        path = _kaldi_path(folder, *files[file_key])
        yield Recording(key, place, path, reference, None, speaker, start_s, duration_s)


def _segment(place: str, rest: str) -> tuple[str, float, float | None]:
    try:
        file_key, start, end = rest.split()[:3]
        start_s, end_s = float(start), float(end)
        if start_s >= 0 and (end_s > start_s or end_s == -1):
            return file_key, start_s, None if end_s == -1 else end_s - start_s
    except ValueError:
        pass
    raise InputError(f"{place}: it should read UTTERANCE RECORDING START END, in seconds and with START first.")


def _kaldi_path(folder: Path, place: str, entry: str) -> Path:
    if entry.endswith("|"):
        raise InputError(
            f"{place}: this is a command, and none is ever run. Give the audio file's path; any format works."
        )
    name = entry.replace("\\", "/")
    # Kaldi's paths are relative to the recipe, which is usually two folders up.
    candidates = [base / name for base in (folder, *folder.resolve().parents[:2], Path.cwd())]
    return next((path for path in candidates if path.is_file()), candidates[0])


def _keyed_lines(path: Path) -> dict[str, tuple[str, str]]:
    """For each line's first word: the line's place, and the rest of it."""
    found: dict[str, tuple[str, str]] = {}
    for number, line in enumerate(read_text(path, MAX_MANIFEST_MIB).split("\n"), 1):
        if parts := line.strip().split(maxsplit=1):
            if parts[0] in found:
                raise InputError(f'{path}, line {number}: "{parts[0]}" is listed twice. Keep one.')
            found[parts[0]] = (f"{path}, line {number}", "".join(parts[1:]))
    return found
