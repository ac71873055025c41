"""A Kaldi data folder. A command in wav.scp is never run: from one that only converts a file, the path is read."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from stt_workflows.building.datasets.folders import keyed_lines
from stt_workflows.building.datasets.recording import Recording
from stt_workflows.errors import InputError

# For each program, the options that change nothing which our own decoding would keep, with how many values each takes.
_HARMLESS = {
    "cat": {},
    "flac": dict.fromkeys(("-c", "-d", "-s", "-cd", "-dc", "-cds", "-dcs", "--decode", "--stdout", "--silent"), 0),
    "sph2pipe": {"-f": 1, "-p": 0},
    "sox": dict.fromkeys(("-t", "-r", "-b", "-e", "rate"), 1) | dict.fromkeys(("-", "-R", "-G", "-D", "-q"), 0),
    "ffmpeg": dict.fromkeys(("-f", "-ar", "-ab", "-acodec", "-c:a", "-loglevel", "-v"), 1)
    | dict.fromkeys(("-", "-i", "-y", "-vn", "-nostdin", "-hide_banner", "pipe:1"), 0),
}
_TO_MONO = {"sox": "-c", "ffmpeg": "-ac"}
_CHANNEL_FROM_1 = {"sph2pipe": "-c", "sox": "remix"}


def read_kaldi(folder: Path) -> Iterator[Recording]:
    present = [folder / name for name in ("wav.scp", "text", "utt2spk", "segments") if (folder / name).is_file()]
    tables = {path.name: keyed_lines(path) for path in present}
    files, texts, speakers, segments = (tables.get(name, {}) for name in ("wav.scp", "text", "utt2spk", "segments"))
    utterances = segments or files
    for key, (place, _) in texts.items():
        if key not in utterances:
            raise InputError(f'{place}: "{key}" has no audio. List it in {"segments" if segments else "wav.scp"}.')
    for key, (place, rest) in utterances.items():
        file_key, start_s, duration_s, channel = _segment(place, rest) if segments else (key, 0.0, None, None)
        if file_key not in files:
            raise InputError(f'{place}: "{file_key}" is not in wav.scp. Add it there.')
        reference = texts[key][1] if key in texts else None
        speaker = speakers[key][1] if key in speakers else None
        name, piped = _file_and_channel(*files[file_key])
        yield Recording(
            key,
            place,
            _path(folder, name),
            reference,
            speaker=speaker,
            offset_s=start_s,
            duration_s=duration_s,
            channel=channel if piped is None else piped,
            listed_in=tuple(present),
        )


def _segment(place: str, rest: str) -> tuple[str, float, float | None, int | None]:
    try:
        file_key, start, end, *more = rest.split()
        start_s = float(start)
        end_s = float(end)
        channel = int(more[0]) if more else None
        runs_to_the_end = end_s == -1
        has_valid_times = start_s >= 0 and (end_s > start_s or runs_to_the_end)
        if has_valid_times and len(more) < 2 and (channel or 0) >= 0:
            return file_key, start_s, None if runs_to_the_end else end_s - start_s, channel
    except ValueError:
        pass
    raise InputError(
        f"{place}: it should read UTTERANCE RECORDING START END, in seconds and with START first, and perhaps a "
        "channel from 0."
    )


def _file_and_channel(place: str, entry: str) -> tuple[str, int | None]:
    if not entry.endswith("|"):
        return entry.replace("\\", "/"), None
    refusal = InputError(
        f"{place}: this is a command that does more than convert one file, and none is ever run. "
        "Give the audio file's path; any format works."
    )
    try:
        program, *words = shlex.split(entry[:-1].replace("\\", "/"))
    except ValueError:
        raise refusal from None
    program = Path(program).stem
    names = []
    channel = None
    if program not in _HARMLESS:
        raise refusal
    while words:
        word = words.pop(0)
        value = words[0] if words else ""
        if word == _CHANNEL_FROM_1.get(program) and re.fullmatch(r"[1-9]\d?", value):
            channel = int(words.pop(0)) - 1
        elif word == _TO_MONO.get(program) and value == "1":
            words.pop(0)
        elif word in _HARMLESS[program] and value != "raw":
            del words[: _HARMLESS[program][word]]
        else:
            names.append(word)
    if len(names) != 1:
        raise refusal
    return names[0], channel


def _path(folder: Path, name: str) -> Path:
    """Kaldi's paths are relative to the recipe, which is usually two folders up."""
    candidates = [base / name for base in (folder, *folder.resolve().parents[:2], Path.cwd())]
    return next((path for path in candidates if path.is_file()), candidates[0])
