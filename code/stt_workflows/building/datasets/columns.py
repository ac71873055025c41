"""Turns a row of named values into a recording, whatever file the row came from."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from stt_workflows.building.datasets.recording import Recording
from stt_workflows.building.datasets.source import DataSource
from stt_workflows.building.datasets.spans import Span, span_of, speechbrain_span, time_columns
from stt_workflows.building.datasets.turns import turns_in_own_rttm, turns_in_row, within
from stt_workflows.errors import InputError, suggest
from stt_workflows.files import read_text
from stt_workflows.transcript.languages import language_code

_USUAL_NAMES = {
    "audio": "audio_filepath audio audio_path audio_file file_name filename wav_filename path filepath "
    "file_path file wav",
    "text": "text sentence transcript transcription reference raw_transcription normalized_text ref wrd words label",
    "text_file": "text_filepath",
    "rttm": "rttm_filepath",
    "language": "language lang locale source_lang language_code lang_id",
    "speaker": "speaker speaker_id client_id spk spk_id",
}
_LONGEST_LABEL = 80


def plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def find_columns(names: Iterable[str], source: DataSource) -> dict[str, str]:
    """The column for each role that has one, whatever its letter case or spacing."""
    present = {plain(name): name for name in names}
    found = time_columns(present.values())
    for role, usual in _USUAL_NAMES.items():
        chosen = getattr(source, f"{role}_col", None)
        candidates = [plain(chosen)] if chosen else usual.split()
        match = next((name for name in candidates if name in present), None)
        if match:
            found[role] = present[match]
    if "text" not in found and not source.text_col:  # as in "Transcript (EN)"
        alike = [name for key, name in present.items() if re.match(r"(transcript|text|sentence)[a-z]*_\(", key)]
        found |= {"text": alike[0]} if len(alike) == 1 else {}
    return found


def require_columns(names: list[str], source: DataSource, place: str) -> dict[str, str]:
    columns = find_columns(names, source)
    for role in ("audio", "text", "language", "speaker"):
        chosen = getattr(source, f"{role}_col")
        if chosen and role not in columns:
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
        row = {**row, "start": audio.get("start"), "stop": audio.get("stop")}
        columns = columns | {"start": "start", "end": "stop"}
        audio = audio["file"]
    if isinstance(audio, str | Path) and str(audio).strip():
        name = str(audio).strip().replace("\\", "/")
        audio = _audio_path(folder, name)
    elif isinstance(audio, bytes) or hasattr(audio, "read"):
        name = getattr(audio, "name", place)
    else:
        raise InputError(f'{place}: "{columns["audio"]}" should be the path of an audio file. Fill it in.')
    text = values.get("text")
    text_file = None
    named = _label(values.get("text_file"))
    if text is None and named:
        text_file = _audio_path(folder, named.replace("\\", "/"))
        text = " ".join(read_text(text_file, limit_mib=16).split())
    if isinstance(text, dict | list | bool):
        raise InputError(f'{place}: "{columns["text"]}" should be text. Put it in quotation marks.')
    span = _span(row, columns, audio if isinstance(audio, Path) else None, place)
    language, speaker = (_label(values.get(role)) for role in ("language", "speaker"))
    rttm = _label(values.get("rttm"))
    if rttm:
        rttm_file = _audio_path(folder, rttm.replace("\\", "/"))
        turns = turns_in_own_rttm(rttm_file, audio if isinstance(audio, Path) else None)
    else:
        turns = turns_in_row(row, place)
    return Recording(
        name=f"{name}#t={span.offset_s:g}" if span.offset_s else name,
        place=place,
        audio=audio,
        reference=None if text is None else str(text).strip(),
        language=language and language_code(language),
        speaker=speaker,
        offset_s=span.offset_s,
        duration_s=span.duration_s,
        columns=_other_labels(row, columns),
        listed_in=(text_file,) if text_file else (),
        is_row=True,
        turns=within(turns, span),
    )


def _other_labels(row: Mapping[str, Any], columns: dict[str, str]) -> dict[str, str]:
    others = {name: value for name, value in row.items() if name and name not in columns.values()}
    labels = {plain(name): _label(value) for name, value in others.items() if isinstance(value, str | int | float)}
    return {name: label for name, label in labels.items() if label and len(label) <= _LONGEST_LABEL}


def _span(row: Mapping[str, Any], columns: dict[str, str], file: Path | None, place: str) -> Span:
    is_speechbrains = plain(columns["audio"]) == "wav" and plain(columns.get("end", "")) == "stop"
    in_samples = speechbrain_span(row, columns, file, place) if file and is_speechbrains else None
    return in_samples or span_of(row, columns, file, place)


def _audio_path(folder: Path, name: str) -> Path:
    name = re.sub(r"^(\$\w+|\{\w+\})/", "", name)  # SpeechBrain's stand-in for the data's folder
    path = folder / Path(name).expanduser() if name.startswith("~/") else folder / name
    in_clips = folder / "clips" / name  # Common Voice lists bare names
    return in_clips if not path.exists() and in_clips.exists() else path


def _label(value: object) -> str | None:
    return None if value is None else str(value).strip() or None
