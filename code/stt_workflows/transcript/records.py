"""What users get back. Times are seconds from the start of the recording."""

from dataclasses import dataclass, field

from stt_workflows.transcript.notices import Notice


@dataclass(frozen=True)
class Word:
    start: float
    end: float
    text: str


@dataclass(frozen=True)
class ScoredToken:
    id: int
    utf8: tuple[int, ...]
    """The bytes of its text, which may be part of a character."""
    logprob: float


@dataclass(frozen=True)
class Segment:
    """In a transcript, one sentence, or the part of it between long pauses. A family may give longer ones."""

    start: float
    end: float
    text: str
    confidence: float | None = None
    """The geometric mean of its tokens' probabilities, where the model gives them."""
    words: tuple[Word, ...] = ()
    flag: str | None = None
    """Why the text is suspect even after retries, such as "loop". docs/audio.md lists the flags."""
    channel: int | None = None
    language: str | None = None
    """The one that is spoken, where it was given or detected."""
    tokens: tuple[ScoredToken, ...] = field(default=(), repr=False, compare=False)
    """Empty where a library does the search."""
    speaker: str | None = None
    """Such as "A", where speakers were asked for. A segment ends where the speaker changes."""


@dataclass(frozen=True)
class Caption:
    """The text of one live utterance. A caption that is not final is replaced by the next."""

    text: str
    start: float
    end: float
    final: bool
    language: str | None = None
    flag: str | None = None
    """As a segment's, or "dropped" for speech that was left out to keep up."""
    tokens: tuple[ScoredToken, ...] = field(default=(), repr=False, compare=False)


@dataclass(frozen=True)
class Transcript:
    text: str
    language: str | None
    """The one that is spoken longest. None when it was neither given nor detected, as for silence."""
    segments: tuple[Segment, ...]
    duration: float
    notices: tuple[Notice, ...] = ()
    """Where audio was damaged or passed over, and text dropped or doubted."""
