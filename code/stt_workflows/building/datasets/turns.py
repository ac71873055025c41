"""Who spoke when, as a manifest's row or an RTTM file tells it."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from stt_workflows.building.datasets.spans import Span
from stt_workflows.errors import InputError
from stt_workflows.files import read_text

_MAX_MIB = 64
_ROUNDING_S = 0.1
_FORM = "SPEAKER FILE 1 START DURATION <NA> <NA> NAME <NA> <NA>"
# RTTM's other kinds of line.
_NO_TURNS = "SEGMENT NOSCORE NO_RT_METADATA LEXEME NON-LEX NON-SPEECH FILLER EDIT IP SU CB A/P SPKR-INFO".split()
_NAMES = {
    "start": ("start", "start_time"),
    "end": ("end", "end_time"),
    "speaker": ("speaker", "speaker_id"),
    "text": ("text", "words"),
}


@dataclass(frozen=True)
class Turn:
    start_s: float
    end_s: float
    speaker: str
    text: str | None = None


def turns_in_row(row: Mapping[str, Any], place: str) -> list[Turn]:
    """From `segments`, whose objects may hold the words too, or from `turns`, which lists [START, END, SPEAKER]."""
    for key in ("segments", "turns"):
        listed = row.get(key)
        items = [_fields(each) for each in listed] if isinstance(listed, list) else []
        if any({"start", "end", "speaker"} <= each.keys() for each in items):
            return [_turn(each, f'{place}, item {number} of "{key}"') for number, each in enumerate(items, 1)]
    return []


def read_rttm(path: Path) -> dict[str, list[Turn]]:
    """By the name of the recording, without its letter case."""
    found: dict[str, list[Turn]] = {}
    for number, line in enumerate(read_text(path, _MAX_MIB).split("\n"), 1):
        fields = line.lstrip("\ufeff").split()  # files that were joined keep their byte order marks
        if not fields or fields[0].startswith((";", "#")) or fields[0].upper() in _NO_TURNS:
            continue
        try:
            start_s, duration_s = (float(each.replace(",", ".")) for each in fields[3:5])
            is_turn = fields[0].upper() == "SPEAKER" and len(fields) >= 8
            is_turn &= 0 <= start_s < math.inf and 0 <= duration_s < math.inf
        except ValueError:
            is_turn = False
        if not is_turn:
            raise InputError(
                f"{path}, line {number}: it should read {_FORM}, in seconds, with spaces between the fields and none "
                "in FILE. Begin any other line with ;;."
            )
        name = " ".join(fields[7 : max(8, len(fields) - 2)])
        found.setdefault(fields[1].casefold(), []).append(Turn(start_s, start_s + duration_s, name))
    return found


def turns_of_file(by_recording: Mapping[str, list[Turn]], audio: Path) -> list[Turn]:
    names = ("_".join(name.casefold().split()) for name in (audio.stem, audio.name))
    return next((by_recording[name] for name in names if name in by_recording), [])


def turns_in_own_rttm(path: Path, audio: Path | None) -> list[Turn]:
    """The file is meant for this recording, so what it calls that matters only if it lists several."""
    by_recording = read_rttm(path)
    if len(by_recording) <= 1:
        return next(iter(by_recording.values()), [])
    turns = turns_of_file(by_recording, audio) if audio else []
    if not turns:
        raise InputError(
            f"{path}: it lists several recordings, and none by this one's name. Write that after SPEAKER, as the "
            "audio file is called without its suffix."
        )
    return turns


def within(turns: Iterable[Turn], span: Span) -> tuple[Turn, ...]:
    """Those in that part of the file, timed from its start. A turn that is cut loses its text, which no longer fits."""
    duration_s = span.duration_s or math.inf
    kept = []
    for turn in sorted(turns, key=lambda turn: turn.start_s):
        start_s = turn.start_s - span.offset_s
        end_s = turn.end_s - span.offset_s
        if end_s > 0 and start_s < duration_s:
            is_whole = start_s > -_ROUNDING_S and end_s < duration_s + _ROUNDING_S
            text = turn.text if is_whole else None
            kept.append(replace(turn, start_s=max(0, start_s), end_s=min(duration_s, end_s), text=text))
    return tuple(kept)


def _fields(item: object) -> dict[str, Any]:
    if isinstance(item, list) and len(item) == 3 and isinstance(item[0], int | float):
        return dict(zip(("start", "end", "speaker"), item, strict=True))
    if not isinstance(item, dict):
        return {}
    given = {str(name).lower(): value for name, value in item.items() if value is not None}
    return {field: given[name] for field, names in _NAMES.items() for name in names[::-1] if name in given}


def _turn(fields: Mapping[str, Any], place: str) -> Turn:
    try:
        text = fields.get("text")
        start_s = float(fields["start"])
        end_s = float(fields["end"])
        if 0 <= start_s <= end_s < math.inf:
            return Turn(start_s, end_s, str(fields["speaker"]).strip(), text if isinstance(text, str) else None)
    except (KeyError, TypeError, ValueError, OverflowError):
        pass
    raise InputError(f'{place}: it should read {{"start": 1.5, "end": 4, "speaker": "A"}}, in seconds, start first.')
