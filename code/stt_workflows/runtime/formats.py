"""A transcript as text, JSON, SubRip or WebVTT, whole or segment by segment."""

import dataclasses
import html
import json
import math
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator

from stt_workflows.runtime.transcript import Segment, Transcript, Word

# Common subtitling practice: two lines of 42 columns, on screen for at most 7 s.
_LINE_COLUMNS = 42
_CUE_COLUMNS = 76  # less than two full lines, since they break between words
_CUE_S = 7.0
_SHORTEST_CUE_S = 0.01
_WIDE_OR_WORD = re.compile(r" ?(?:[\u2e80-\u9fff\uf900-\ufaff][^\w\s]*|[^\s\u2e80-\u9fff\uf900-\ufaff]{1,42})")


class Renderer:
    def __init__(self, form: str, name: str = "", labelled: bool = False) -> None:
        """With `labelled`, each line of plain text begins with `name`."""
        self._form, self._name = form, name
        self._label = f"{name}: " if labelled else ""
        self._count = 0
        self._opening = "WEBVTT\n\n" if form == "vtt" else ""

    def whole(self, transcript: Transcript) -> str:
        return "".join(map(self.segment, transcript.segments)) + self.ending(transcript)

    def segment(self, segment: Segment) -> str:
        speaker = "" if segment.channel is None else f"Channel {segment.channel + 1}: "
        if self._form == "json":
            return ""
        if self._form == "txt":
            self._count += 1
            return f"{self._label}{speaker}{' '.join(segment.text.split())}\n"
        text, self._opening = self._opening, ""
        for cue in cues(segment):
            self._count += 1
            end = max(cue.end, cue.start + _SHORTEST_CUE_S)
            lines = self._escape("\n".join(_lines(speaker + cue.text)))
            text += f"{self._count}\n{self._clock(cue.start)} --> {self._clock(end)}\n{lines}\n\n"
        return text

    def ending(self, transcript: Transcript) -> str:
        if self._form == "json":  # one line, so that several files make JSON Lines
            return json.dumps({"audio": self._name, **dataclasses.asdict(transcript)}, ensure_ascii=False) + "\n"
        return f"{self._label}\n" if self._form == "txt" and not self._count else self._opening

    def _clock(self, seconds: float) -> str:
        whole, milliseconds = divmod(round(seconds * 1000), 1000)
        mark = "," if self._form == "srt" else "."
        return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{mark}{milliseconds:03}"

    def _escape(self, text: str) -> str:
        if self._form == "vtt":
            return html.escape(text, quote=False)
        # SubRip has no escapes. An invisible word joiner keeps players from reading tags or a timing line.
        return re.sub(r"<(?=[/\w])|\{(?=\\)|--(?=>)", "\\g<0>\u2060", text)


def cues(segment: Segment) -> Iterator[Word]:
    """A segment in readable pieces of about equal length, cut after punctuation where there is some."""
    words = _timed_words(segment)
    while words:
        columns = sum(display_width(word.text) for word in words)
        pieces = max(math.ceil(columns / _CUE_COLUMNS), math.ceil((words[-1].end - words[0].start) / _CUE_S), 1)
        best, best_cost, used = 1, math.inf, 0
        for count, word in enumerate(words, 1):
            used += display_width(word.text)
            if used > _CUE_COLUMNS or word.end - words[0].start > _CUE_S:
                break
            ends_clause = unicodedata.category(word.text[-1]).startswith("P")
            cost = abs(used - columns / pieces) - (_LINE_COLUMNS / 3 if ends_clause and pieces > 1 else 0)
            if cost < best_cost:
                best, best_cost = count, cost
        taken, words = words[:best], words[best:]
        yield Word(
            taken[0].start, min(taken[-1].end, taken[0].start + _CUE_S), "".join(word.text for word in taken).strip()
        )


def _timed_words(segment: Segment) -> list[Word]:
    """Each with the space before it. Without word times, the segment's time is shared out by length."""
    text = " ".join(re.sub(r"[\x00-\x1f]", " ", segment.text).split())
    if segment.words:
        return list(_spaced_as_in(text, segment.words))
    words, done = [], 0
    per_character_s = (segment.end - segment.start) / max(len(text), 1)
    for piece in _WIDE_OR_WORD.findall(text):
        start = segment.start + done * per_character_s
        done += len(piece)
        words.append(Word(start, segment.start + done * per_character_s, piece))
    return words


def _spaced_as_in(text: str, words: Iterable[Word]) -> Iterator[Word]:
    for word in words:
        plain = " ".join(word.text.split())
        yield Word(word.start, word.end, " " * text.startswith(" ") + plain)
        text = text.lstrip()[len(plain) :]


def _lines(text: str) -> list[str]:
    """Lines of about equal width."""
    columns = display_width(text)
    if columns <= _LINE_COLUMNS:
        return [text]
    widths = range(math.ceil(len(text) / 2), max(_LINE_COLUMNS * len(text) // columns, math.ceil(len(text) / 2)) + 1)
    wrapped = [textwrap.wrap(text, width, break_on_hyphens=False) for width in widths]
    return min(wrapped, key=len)


def display_width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)
