"""References that come with times: the words of an .srt or .vtt file, and the segments of NIST's .stm."""

import html
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from stt_workflows.audio.reading import channel_count
from stt_workflows.building.datasets.recording import Recording
from stt_workflows.errors import InputError
from stt_workflows.files import read_text

_MAX_MIB = 64
_TIMES = re.compile(r"\s*[\d:.,]+\s*-->")
_MARKUP = re.compile(r"<rt>.*?</rt>|</?[A-Za-z\d][^<>]*>|\{\\[^{}]*\}")
_WORD_TIME = re.compile(r"<\d+:[\d:.]+>")
_ALTERNATIVES = re.compile(r"\{\s*@?([^{}/]*)/[^{}]*\}")
_UNSCORED = "ignore_time_segment_in_scoring"
_CHANNELS = {"a": 0, "b": 1}


def subtitle_text(path: Path) -> str:
    """A cue runs from its times to an empty line, or to the next cue where that line is missing."""
    lines = read_text(path, _MAX_MIB).split("\n")
    said = []
    is_in_cue = False
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if _TIMES.match(line) or not line.strip():
            is_in_cue = bool(line.strip()) or (is_in_cue and bool(line))  # WebVTT allows a line of only spaces
        elif is_in_cue and not (line.strip().isdecimal() and _TIMES.match(following)):
            said.append(html.unescape(_MARKUP.sub("", line)).strip())
    if any(_WORD_TIME.search(line) for line in lines):  # rolling captions show each line again in the next cues
        said = [line for line, _ in groupby(said)]
    has_times = any(_TIMES.match(line) for line in lines)
    has_text = any(line.strip() and not line.startswith("WEBVTT") for line in lines)
    if has_text and not has_times:
        raise InputError(f"{path}: it has no line of times, such as 00:00:01,000 --> 00:00:02,500. Name it .txt.")
    return " ".join(" ".join(said).split())


def read_stm(folder: Path, lists: Sequence[Path], audio: Sequence[Path]) -> Iterator[Recording]:
    """Each line is FILE CHANNEL SPEAKER START END, perhaps <labels>, and the words."""
    by_name: dict[str, list[Path]] = {}
    for path in audio:
        for name in (path.stem, path.name):
            by_name.setdefault(name, []).append(path)
    channels: dict[Path, int] = {}
    for stm in lists:
        for number, line in enumerate(read_text(stm, _MAX_MIB).split("\n"), 1):
            if not line.strip() or line.lstrip().startswith(";;"):
                continue
            place = f"{stm}, line {number}"
            name, side, speaker, start_s, end_s, text = _fields(place, line)
            if text.lower() == _UNSCORED:
                continue
            found = by_name.get(name, [])
            found = [path for path in found if path.parent == stm.parent] or found
            if len(found) != 1:
                what = "several audio files are" if found else "no audio file is"
                raise InputError(f'{place}: {what} called "{name}". Put just one in {folder}.')
            path = found[0]
            if path not in channels:
                channels[path] = channel_count(path)
            yield Recording(
                f"{path.relative_to(folder).as_posix()}#t={start_s:g}",
                place,
                path,
                text,
                speaker=speaker,
                offset_s=start_s,
                duration_s=end_s - start_s,
                channel=_channel(place, side) if channels[path] > 1 else None,
                listed_in=(stm,),
            )


def _fields(place: str, line: str) -> tuple[str, str, str, float, float, str]:
    try:
        name, side, speaker, start, end, *rest = line.split(maxsplit=5)
        if 0 <= float(start) < float(end):
            text = re.sub(r"^<[^<>]*,[^<>]*>|^<[A-Za-z]>|^<NA>", "", "".join(rest))  # not a first word such as <unk>
            return name, side, speaker, float(start), float(end), " ".join(_ALTERNATIVES.sub(r"\1", text).split())
    except ValueError:
        pass
    raise InputError(f"{place}: it should read FILE CHANNEL SPEAKER START END WORDS, in seconds and with START first.")


def _channel(place: str, side: str) -> int:
    if side.isdecimal() and int(side) >= 1:
        return int(side) - 1
    if side.lower() not in _CHANNELS:
        raise InputError(f'{place}: the audio has several channels, and "{side}" names none. Write A, B, 1 or 2.')
    return _CHANNELS[side.lower()]
