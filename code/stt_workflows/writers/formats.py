"""A transcript as plain text, JSON, SubRip or WebVTT, which all hold the same words, or its turns as RTTM."""

import dataclasses
import html
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import PurePath

from stt_workflows.transcript.notices import Notice
from stt_workflows.transcript.records import Segment, Transcript
from stt_workflows.writers.cues import Cue, CueWriter
from stt_workflows.writers.line_breaks import lines_of
from stt_workflows.writers.paragraphs import ParagraphWriter
from stt_workflows.writers.turns import turns_of


class Renderer(ABC):
    """Takes a transcript's segments one by one, and gives as much of the file as is ready."""

    holds_notices = False

    @abstractmethod
    def segment(self, segment: Segment) -> str: ...

    @abstractmethod
    def ending(self, transcript: Transcript) -> str: ...

    def whole(self, transcript: Transcript) -> str:
        return "".join(self.segment(segment) for segment in transcript.segments) + self.ending(transcript)


def renderer_for(form: str, name: str = "", is_labelled: bool = False, with_words: bool = False) -> Renderer:
    """`name` is the recording's. Plain text that `is_labelled` has it before each line."""
    if form == "txt":
        return PlainText(f"{name}: " if is_labelled else "")
    if form == "json":
        return Json(name, with_words)
    if form == "rttm":
        return Rttm(name)
    return SubRip() if form == "srt" else WebVtt()


def rttm_name(name: str) -> str:
    return "stdin" if name == "-" else "_".join(PurePath(name).stem.split()) or "audio"


def warnings_in(transcript: Transcript) -> list[Notice]:
    return [notice for notice in transcript.notices if notice.is_warning]


class PlainText(Renderer):
    """One paragraph a line."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._paragraphs = ParagraphWriter()

    def segment(self, segment: Segment) -> str:
        return self._lines(self._paragraphs.feed(segment))

    def ending(self, transcript: Transcript) -> str:
        return self._lines(self._paragraphs.finish() or [""])  # a recording without speech still gets its line

    def _lines(self, paragraphs: Iterable[str]) -> str:
        return "".join(f"{self._label}{paragraph}\n" for paragraph in paragraphs)


class Json(Renderer):
    """One line, so that several recordings make JSON Lines."""

    holds_notices = True

    def __init__(self, name: str, with_words: bool) -> None:
        self._name = name
        self._with_words = with_words

    def segment(self, segment: Segment) -> str:
        return ""

    def ending(self, transcript: Transcript) -> str:
        fields = dataclasses.asdict(transcript)
        for segment in fields["segments"]:
            del segment["tokens"]
            if not self._with_words:
                segment["words"] = []
        return json.dumps({"audio": self._name, **fields}, ensure_ascii=False) + "\n"


class Rttm(Renderer):
    """NIST's format for who spoke when: one turn a line, in fields that hold no space."""

    def __init__(self, name: str) -> None:
        self._file_id = rttm_name(name)

    def segment(self, segment: Segment) -> str:
        return ""

    def ending(self, transcript: Transcript) -> str:
        return "".join(
            f"SPEAKER {self._file_id} 1 {turn.start:.3f} {turn.end - turn.start:.3f} "
            f"<NA> <NA> {turn.speaker} <NA> <NA>\n"
            for turn in turns_of(transcript.segments)
        )


class Subtitles(Renderer):
    decimal_mark: str

    def __init__(self, header: str = "") -> None:
        self._unwritten_header = header
        self._cues = CueWriter()
        self._cue_count = 0

    def segment(self, segment: Segment) -> str:
        return self._blocks(self._cues.feed(segment))

    def ending(self, transcript: Transcript) -> str:
        return self._blocks(self._cues.finish(transcript.duration))

    @abstractmethod
    def _escaped(self, text: str) -> str: ...

    def _blocks(self, cues: Iterable[Cue]) -> str:
        text = self._unwritten_header
        self._unwritten_header = ""
        for cue in cues:
            self._cue_count += 1
            times = f"{self._clock(cue.start)} --> {self._clock(cue.end)}"
            text += f"{self._cue_count}\n{times}\n{self._lines(cue)}\n\n"
        return text

    def _lines(self, cue: Cue) -> str:
        return self._escaped("\n".join(lines_of(cue.label + cue.text)))

    def _clock(self, time_s: float) -> str:
        seconds, milliseconds = divmod(round(time_s * 1000), 1000)
        minutes, seconds = divmod(seconds, 60)
        hours, minutes = divmod(minutes, 60)
        return f"{hours:02}:{minutes:02}:{seconds:02}{self.decimal_mark}{milliseconds:03}"


class SubRip(Subtitles):
    decimal_mark = ","

    def _escaped(self, text: str) -> str:
        """SubRip has no escapes. An invisible word joiner keeps players from reading tags or a timing line."""
        return re.sub(r"<(?=[/\w])|\{(?=\\)|--(?=>)", "\\g<0>\u2060", text)


class WebVtt(Subtitles):
    decimal_mark = "."
    holds_notices = True

    def __init__(self) -> None:
        super().__init__(header="WEBVTT\n\n")

    def ending(self, transcript: Transcript) -> str:
        notes = [f"NOTE {self._escaped(str(notice))}\n\n" for notice in warnings_in(transcript)]
        return super().ending(transcript) + "".join(notes)

    def _lines(self, cue: Cue) -> str:
        if cue.speaker is None:
            return super()._lines(cue)
        return f"<v {cue.speaker}>" + super()._lines(dataclasses.replace(cue, label=""))

    def _escaped(self, text: str) -> str:
        return html.escape(text, quote=False)
