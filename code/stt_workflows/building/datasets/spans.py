"""The columns that say which part of a file a row is, under the many names and units that they go by."""

import functools
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stt_workflows.audio.media_file import opened
from stt_workflows.errors import InputError

# Of two columns for one role, the earlier name wins.
_NAMES = {"start": ("offset", "start", "begin", "onset"), "end": ("end", "stop"), "duration": ("duration", "dur")}
_SECONDS_IN = {
    **dict.fromkeys(("", "s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 0.001),
}
_HEADING = re.compile(
    r"(?:segment|seg|utterance|utt|clip|audio|time|t)?"
    rf"(?P<name>{'|'.join(name for names in _NAMES.values() for name in names)})"
    r"(?:timestamp|time)?(?:in)?"
    rf"(?P<unit>{'|'.join(_SECONDS_IN)})"
)
_LOOKS_LIKE_A_TIME = re.compile(r"(?<![a-z])(start|begin|onset|offset|end|stop)(?![a-z])")
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]\d(?:\.\d+)?)")
_IN_THOUSANDS = re.compile(r"\d{1,3}([.,\s]\d{3})*")
_EARLIEST_DATE = 10**9  # in seconds from 1970. So large a number is no place in a recording.
_SAME_LENGTH_S = 0.1


@dataclass(frozen=True)
class Span:
    offset_s: float = 0
    duration_s: float | None = None
    """None reaches to the file's end."""


def time_columns(names: Iterable[str]) -> dict[str, str]:
    """The column for each of start, end and duration that has one, such as "begin_time" or "Start (ms)"."""
    matches = {name: _heading(name) for name in names}
    headings = {name: heading["name"] for name, heading in matches.items() if heading}
    found = {}
    for role, usual in _NAMES.items():
        fitting = [name for wanted in usual for name, word in headings.items() if word == wanted]
        if fitting:
            found[role] = fitting[0]
    return found


def span_of(row: Mapping[str, Any], columns: Mapping[str, str], file: Path | None, place: str) -> Span:
    """`file` is None for audio that is embedded in the row."""
    is_offset = "start" in columns and "offset" in columns["start"].lower()
    if file is None and not is_offset:  # it is cut already, and its times tell where it was
        return Span()
    if "start" not in columns or not {"end", "duration"} & columns.keys():
        _check_for_other_times(row, columns, place)
    if "start" not in columns:  # without one a duration only describes the file, and is often rounded down
        return Span()
    start_s, end_s, duration_s = (_seconds(row, columns.get(role), place) for role in _NAMES)
    start_s = start_s or 0
    if end_s is not None:
        if end_s <= start_s:
            raise InputError(f'{place}: "{columns["end"]}" is not after "{columns["start"]}". Correct the times.')
        duration_s = end_s - start_s
    if file and start_s and duration_s and not is_offset and _is_cut_already(file, start_s, duration_s):
        return Span()
    return Span(start_s, duration_s or None)


def speechbrain_span(row: Mapping[str, Any], columns: Mapping[str, str], file: Path, place: str) -> Span | None:
    """SpeechBrain counts its start and stop in samples, far more than the file has seconds. None if these are not."""
    if not {"start", "end"} <= columns.keys() or not file.is_file():
        return None
    rate, file_s = _rate_and_duration(file, file.stat().st_mtime_ns)
    written = [str(row.get(columns[role])).strip() for role in ("start", "end")]
    if all(map(_IN_THOUSANDS.fullmatch, written)):  # "8,000" may be 8 s, and the duration tells
        first_s, last_s = (int(re.sub(r"\D", "", each)) / rate for each in written)
        if math.isclose(last_s - first_s, _seconds(row, columns.get("duration"), place) or -1, rel_tol=0.05):
            return Span(first_s, last_s - first_s)
    start, end = (_seconds(row, columns[role], place) for role in ("start", "end"))
    if start is None or end is None or not (start.is_integer() and end.is_integer()):
        return None
    if start == end:  # its way to say all of the file
        return Span()
    is_too_late_for_seconds = end > max(start, 2 * (file_s or 0) + 1)
    return Span(start / rate, (end - start) / rate) if is_too_late_for_seconds else None


def _heading(name: str) -> re.Match[str] | None:
    return _HEADING.fullmatch(re.sub(r"[\W_]+", "", name.lower()))


def _check_for_other_times(row: Mapping[str, Any], columns: Mapping[str, str], place: str) -> None:
    """Scoring a whole file against the words of one part would give a wrong error rate."""
    used = {columns.get("start"), columns.get("duration")}
    others = [name for name, value in row.items() if name not in used and _may_be_a_time(name, value)]
    if others:
        raise InputError(
            f"{place}: {' and '.join(map(repr, others))} may say where in the file this row lies, but it is not clear "
            'how. Call the columns "start" and "end", in seconds. If they mean something else, remove them.'
        )


def _may_be_a_time(name: str, value: object) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name)).lower()
    is_named_so = bool(_LOOKS_LIKE_A_TIME.search(words)) and not re.search(r"date|year|day|hour|word|char", words)
    return is_named_so and not isinstance(value, bool) and 0 <= _number(str(value)) < _EARLIEST_DATE


def _is_cut_already(file: Path, start_s: float, duration_s: float) -> bool:
    """Corpora such as AMI ship clips, with the times at which they stood in a longer recording."""
    if not file.is_file():
        return False
    file_s = _rate_and_duration(file, file.stat().st_mtime_ns)[1]
    return file_s is not None and start_s > _SAME_LENGTH_S and abs(file_s - duration_s) <= _SAME_LENGTH_S


@functools.lru_cache(maxsize=16)
def _rate_and_duration(file: Path, _modified_ns: int) -> tuple[int, float | None]:
    with opened(file) as media:
        return media.stream.codec_context.sample_rate, media.duration_s


def _seconds(row: Mapping[str, Any], column: str | None, place: str) -> float | None:
    value = row.get(column) if column else None
    if column is None or value is None or not str(value).strip():
        return None
    heading = _heading(column)
    unit_s = _SECONDS_IN[heading["unit"]] if heading and ":" not in str(value) else 1
    written = str(value).strip()
    if unit_s < 1 and re.fullmatch(r"\d{1,3}([,\s]\d{3})+", written):  # a spreadsheet's "12,500" milliseconds
        written = re.sub(r"\D", "", written)
    seconds = unit_s * _number(written)
    if not 0 <= seconds < math.inf:
        raise InputError(f'{place}: the {column} is "{value}". Give a number of seconds, such as 12.5, or 1:02.5.')
    return seconds


def _number(text: str) -> float:
    """A clock's time counts as its seconds. NaN for anything else."""
    text = text.strip().replace(",", ".")
    clock = _CLOCK.fullmatch(text)
    if clock:
        hours, minutes, seconds = (float(part or 0) for part in clock.groups())
        return 3600 * hours + 60 * minutes + seconds
    try:
        return float(text)
    except ValueError:
        return math.nan
