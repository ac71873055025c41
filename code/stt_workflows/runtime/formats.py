"""A transcript as text, JSON, SubRip or WebVTT, whole or segment by segment."""

import dataclasses
import html
import json
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator

import regex

from stt_workflows.data.notices import Notice
from stt_workflows.runtime.transcript import Segment, Transcript, Word

# Common subtitling practice: two lines of 42 columns, on screen for at most 7 s.
_LINE_COLUMNS = 42
_CUE_COLUMNS = 76  # less than two full lines, since they break between words
_CUE_S = 7.0
_SHORTEST_CUE_S = 0.01
# What no line may break: a word or, in a script without spaces, a cluster. Thai and Lao write some vowels before
# their consonant, and some after it as letters of their own; Khmer and Burmese stack consonants with a sign.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
_CLUSTER = (
    r"[\u0e40-\u0e44\u0ec0-\u0ec4]?\X"
    r"(?:[\u0e2f\u0e30\u0e32\u0e45\u0e46\u0eb0\u0eb2\u30fc\p{M}]|(?<=[\u0e31\u1039\u17d2]\p{M}?)\p{L}|\p{L}\p{M}?[\u0e4c\u103a])*"
)
_PIECE = regex.compile(rf" ?(?:(?={_UNSPACED}){_CLUSTER}\p{{P}}*|(?:(?! |{_UNSPACED})\X){{1,{_LINE_COLUMNS}}}|\X)")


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
            fields = dataclasses.asdict(transcript, dict_factory=lambda own: {k: v for k, v in own if k != "tokens"})
            return json.dumps({"audio": self._name, **fields}, ensure_ascii=False) + "\n"
        if self._form == "vtt":
            return self._opening + "".join(
                f"NOTE {self._escape(str(notice))}\n\n" for notice in transcript.notices if notice.is_warning
            )
        return f"{self._label}\n" if self._form == "txt" and not self._count else ""

    def left_out(self, transcript: Transcript) -> list[Notice]:
        """Plain text and SubRip have no comments to hold the warnings."""
        return [notice for notice in transcript.notices if notice.is_warning and self._form in ("txt", "srt")]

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
        return _whole_pieces(text, _spaced_as_in(text, segment.words))
    words, done = [], 0
    per_character_s = (segment.end - segment.start) / max(len(text), 1)
    for piece in _PIECE.findall(text):
        start = segment.start + done * per_character_s
        done += len(piece)
        words.append(Word(start, segment.start + done * per_character_s, piece))
    return words


def _spaced_as_in(text: str, words: Iterable[Word]) -> Iterator[Word]:
    for word in words:
        plain = " ".join(word.text.split())
        yield Word(word.start, word.end, " " * text.startswith(" ") + plain)
        text = text.lstrip()[len(plain) :]


def _whole_pieces(text: str, words: Iterable[Word]) -> list[Word]:
    """A model's word may be a lone vowel sign, which must stay with its consonant."""
    breaks, done = {piece.start() for piece in _PIECE.finditer(text)}, 0
    whole: list[Word] = []
    for word in words:
        if whole and done not in breaks:
            whole[-1] = Word(whole[-1].start, word.end, whole[-1].text + word.text)
        else:
            whole.append(word)
        done += len(word.text)
    return whole


def _lines(text: str) -> list[str]:
    """Two lines of about equal width, broken at a space where that leaves both short enough."""
    if display_width(text) <= _LINE_COLUMNS:
        return [text]

    def cost(at: int) -> tuple[bool, bool, int]:
        widest = max(display_width(text[:at]), display_width(text[at:].lstrip()))
        return widest > _LINE_COLUMNS, widest <= _LINE_COLUMNS and text[at] != " ", widest

    at = min((piece.start() for piece in _PIECE.finditer(text) if piece.start()), key=cost, default=0)
    return [*_lines(text[:at]), *_lines(text[at:].lstrip())] if at else [text]


def display_width(text: str) -> int:
    """Combining marks take no column, and Chinese characters two."""
    visible = (each for each in text if unicodedata.category(each) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in visible)
