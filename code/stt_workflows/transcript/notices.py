"""What a transcript's reader should know beside its text: where audio was lost, and text dropped or doubted."""

import logging
from dataclasses import dataclass, field, replace

_MEANINGS = {
    "damaged": "the audio is damaged or missing, and words may be lost",
    "cut_short": "the file ends before its stated length, and may be cut short",
    "beyond_header": "the header states too short a length; the audio after it was read all the same",
    "other_tracks": "the file has other audio tracks",
    "not_speech": "sound without speech was passed over",
    "brief_sound": "a moment of what may be speech, such as a cough or a hum, gave no text",
    "untranscribed": "speech was detected, but the model gave no text for it that could be trusted",
    "invented": "text was dropped, since the sound there does not seem to be speech",
    "prompt_leak": "the model repeated the prompt, so this was decoded without it",
    "dropped": "this speech was left out, since the device cannot keep up",
    "prompt_unused": "this model takes no prompt; give names and terms as keywords",
    "other_language": "the text is not in the language that was asked for",
    "unknown_language": "the speech may be in a language that the model does not know, so the text may be nonsense",
    "unsure_language": "the language was a guess, so the text may be in the wrong one; give the language to be sure",
}
_ORDINARY_KINDS = ("not_speech", "brief_sound")
_MOST_WARNINGS = 20  # for one recording; the transcript lists them all

log = logging.getLogger("stt_workflows.runtime")


@dataclass(frozen=True)
class Notice:
    """Times are seconds from the start of the recording."""

    start: float
    end: float
    kind: str
    """One of those in docs/audio.md, or a segment's flag."""
    detail: str = ""
    """The text that was dropped, or the tracks to choose from."""

    @property
    def is_warning(self) -> bool:
        """Music between speech is ordinary, and so is a cough."""
        return self.kind not in _ORDINARY_KINDS

    def __str__(self) -> str:
        meaning = _MEANINGS.get(self.kind, f"the text is suspect ({self.kind})")
        if self.kind == "cut_short" and self.start == self.end:
            meaning = "the file ends in the middle of a frame, and may be cut short"
        detail = f" ({' '.join(self.detail.split())})" if self.detail else ""
        return f"{self.start:.1f} to {self.end:.1f} s: {meaning}{detail}."


@dataclass
class Notices:
    """Gathers those of one recording from each step, and warns of them as they come."""

    name: str = "the audio"
    is_quiet: bool = False
    _all: dict[Notice, None] = field(default_factory=dict)
    _warnings: int = 0

    def add(self, notice: Notice) -> None:
        notice = replace(notice, start=round(notice.start, 3), end=round(notice.end, 3))
        if notice in self._all:  # a file's damage comes again with each channel
            return
        self._all[notice] = None
        if not notice.is_warning or self.is_quiet:
            return
        self._warnings += 1
        if self._warnings < _MOST_WARNINGS:
            log.warning("%s, %s", self.name, notice)
        elif self._warnings == _MOST_WARNINGS:
            log.warning("%s, %s Further ones are only listed in the transcript's notices.", self.name, notice)

    def in_order(self) -> tuple[Notice, ...]:
        return tuple(sorted(self._all, key=lambda notice: notice.start))
