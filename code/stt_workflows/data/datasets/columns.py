"""Turns a row of named values into a recording, whatever file the row came from."""

import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from stt_workflows.data.datasets.recording import Recording
from stt_workflows.data.datasets.source import DataSource
from stt_workflows.data.languages import language_code
from stt_workflows.data.media_file import opened
from stt_workflows.errors import InputError, suggest
from stt_workflows.files import read_text

_USUAL_NAMES = {
    "audio": "audio_filepath audio audio_path audio_file file_name filename wav_filename path filepath "
    "file_path file wav",
    "text": "text sentence transcript transcription reference raw_transcription normalized_text ref wrd words label",
    "text_file": "text_filepath",
    "language": "language lang locale source_lang language_code lang_id",
    "speaker": "speaker speaker_id client_id spk spk_id",
    "offset": "offset",
    "duration": "duration",
    "start": "start start_time",
    "end": "end end_time stop",
}
_LONGEST_LABEL = 80
_IN_THOUSANDS = re.compile(r"\d{1,3}([.,\s]\d{3})*")


def plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def find_columns(names: Iterable[str], source: DataSource) -> dict[str, str]:
    """The column for each role that has one, whatever its letter case or spacing."""
    present = {plain(name): name for name in names}
    found = {}
    for role, usual in _USUAL_NAMES.items():
        chosen = getattr(source, f"{role}_col", None)
        if match := next((name for name in ([plain(chosen)] if chosen else usual.split()) if name in present), None):
            found[role] = present[match]
    if "text" not in found and not source.text_col:  # as in "Transcript (EN)"
        alike = [name for key, name in present.items() if re.match(r"(transcript|text|sentence)[a-z]*_\(", key)]
        found |= {"text": alike[0]} if len(alike) == 1 else {}
    return found


def require_columns(names: list[str], source: DataSource, place: str) -> dict[str, str]:
    columns = find_columns(names, source)
    for role in ("audio", "text", "language", "speaker"):
        if (chosen := getattr(source, f"{role}_col")) and role not in columns:
            raise InputError(f'{place}: there is no column "{chosen}". {suggest(chosen, names)}')
    if "audio" not in columns:
        raise InputError(
            f'{place}: none of {", ".join(names)} names the audio. Call it "audio_filepath", or set audio_col.'
        )
    return columns


def recording_from(row: Mapping[str, Any], columns: dict[str, str], folder: Path, place: str) -> Recording:
    values = {role: row.get(name) for role, name in columns.items()}
    audio: Any = values["audio"]
    if isinstance(audio, dict) and "file" in audio:  # SpeechBrain's JSON
        values |= {"start": audio.get("start"), "end": audio.get("stop")}
        audio = audio["file"]
    if isinstance(audio, str | Path) and str(audio).strip():
        name = str(audio).strip().replace("\\", "/")
        audio = _audio_path(folder, name)
    elif isinstance(audio, bytes) or hasattr(audio, "read"):
        name = getattr(audio, "name", place)
    else:
        raise InputError(f'{place}: "{columns["audio"]}" should be the path of an audio file. Fill it in.')
    text, text_file = values.get("text"), None
    if text is None and (named := _label(values.get("text_file"))):
        text_file = _audio_path(folder, named.replace("\\", "/"))
        text = " ".join(read_text(text_file, limit_mib=16).split())
    if isinstance(text, dict | list | bool):
        raise InputError(f'{place}: "{columns["text"]}" should be text. Put it in quotation marks.')
    if isinstance(audio, Path) and plain(columns["audio"]) == "wav" and plain(columns.get("end", "stop")) == "stop":
        values |= _in_seconds(values, audio, place)
    offset_s, duration_s = _span(values, isinstance(audio, Path), place)
    language, speaker = (_label(values.get(role)) for role in ("language", "speaker"))
    return Recording(
        name=f"{name}#t={offset_s:g}" if offset_s else name,
        place=place,
        audio=audio,
        reference=None if text is None else str(text).strip(),
        language=language and language_code(language),
        speaker=speaker,
        offset_s=offset_s,
        duration_s=duration_s or None,
        columns=_other_labels(row, columns),
        listed_in=(text_file,) if text_file else (),
        is_row=True,
    )


def _other_labels(row: Mapping[str, Any], columns: dict[str, str]) -> dict[str, str]:
    others = {name: value for name, value in row.items() if name and name not in columns.values()}
    labels = {plain(name): _label(value) for name, value in others.items() if isinstance(value, str | int | float)}
    return {name: label for name, label in labels.items() if label and len(label) <= _LONGEST_LABEL}


def _in_seconds(values: Mapping[str, Any], audio: Path, place: str) -> dict[str, float | None]:
    """SpeechBrain calls the audio "wav", and counts its start and stop in samples, far more than it has seconds."""
    written = [str(values.get(role)).strip() for role in ("start", "end")]
    if all(map(_IN_THOUSANDS.fullmatch, written)) and audio.is_file():  # "8,000" may be 8 s, and the duration tells
        first, last = (int(re.sub(r"\D", "", each)) / _rate_and_duration(audio)[0] for each in written)
        if math.isclose(last - first, _seconds(values.get("duration"), "duration", place) or -1, rel_tol=0.05):
            return {"start": first, "end": last}
    start, end = (_seconds(values.get(role), role, place) for role in ("start", "end"))
    if start is None or end is None or not (start.is_integer() and end.is_integer()) or not audio.is_file():
        return {}
    if start == end:  # its way to say all of the file
        return {"start": 0, "end": None, "duration": None}
    rate, duration_s = _rate_and_duration(audio)
    return {"start": start / rate, "end": end / rate} if end > 2 * (duration_s or 0) + 1 else {}


def _rate_and_duration(audio: Path) -> tuple[int, float | None]:
    with opened(audio) as media:
        return media.stream.codec_context.sample_rate, media.duration_s


def _span(values: Mapping[str, Any], is_file: bool, place: str) -> tuple[float, float | None]:
    if "offset" in values:  # without one a duration only describes the file, and is often rounded down
        return _seconds(values["offset"], "offset", place) or 0, _seconds(values.get("duration"), "duration", place)
    if "start" not in values or not is_file:  # embedded audio is cut already, and its times tell where it was
        return 0, None
    start_s, end_s = (_seconds(values.get(role), role, place) for role in ("start", "end"))
    if end_s is not None and end_s <= (start_s or 0):
        raise InputError(f"{place}: the end is not after the start. Give both in seconds.")
    return start_s or 0, _seconds(values.get("duration"), "duration", place) if end_s is None else end_s - (
        start_s or 0
    )


def _audio_path(folder: Path, name: str) -> Path:
    name = re.sub(r"^(\$\w+|\{\w+\})/", "", name)  # SpeechBrain's stand-in for the data's folder
    path = folder / Path(name).expanduser() if name.startswith("~/") else folder / name
    in_clips = folder / "clips" / name  # Common Voice lists bare names
    return in_clips if not path.exists() and in_clips.exists() else path


def _label(value: object) -> str | None:
    return None if value is None else str(value).strip() or None


def _seconds(value: object, column: str, place: str) -> float | None:
    if _label(value) is None:
        return None
    try:
        seconds = float(str(value).replace(",", "."))
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < math.inf:
        raise InputError(f'{place}: the {column} is "{value}". Give a number of seconds, such as 12.5.')
    return seconds
