"""What a recogniser returns. Times are seconds from the start of the recording."""

from dataclasses import dataclass, field

from stt_workflows.data.notices import Notice

UNSPACED_LANGUAGES = frozenset({"bo", "ja", "km", "lo", "my", "th", "yue", "zh"})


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
    start: float
    end: float
    text: str
    confidence: float | None = None
    """The geometric mean of its tokens' probabilities, where the model gives them."""
    words: tuple[Word, ...] = ()
    flag: str | None = None
    """Why the text is suspect even after retries: "loop", "token_limit" or "low_confidence"."""
    channel: int | None = None
    language: str | None = None
    """The one that is spoken, where it was given or detected."""
    tokens: tuple[ScoredToken, ...] = field(default=(), repr=False, compare=False)
    """Empty where a library does the search."""


@dataclass(frozen=True)
class Transcript:
    text: str
    language: str | None
    """The one that is spoken longest. None when it was neither given nor detected, as for silence."""
    segments: tuple[Segment, ...]
    duration: float
    notices: tuple[Notice, ...] = ()
    """Where audio was damaged or passed over, and text dropped or doubted."""


def separator(language: str | None) -> str:
    return "" if language in UNSPACED_LANGUAGES else " "
