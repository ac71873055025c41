"""What a recogniser returns. Times are seconds from the start of the recording."""

from dataclasses import dataclass

UNSPACED_LANGUAGES = frozenset({"bo", "ja", "km", "lo", "my", "th", "yue", "zh"})


@dataclass(frozen=True)
class Word:
    start: float
    end: float
    text: str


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


@dataclass(frozen=True)
class Transcript:
    text: str
    language: str | None
    """None when it was neither given nor detected, as for a recording without speech."""
    segments: tuple[Segment, ...]
    duration: float


def separator(language: str | None) -> str:
    return "" if language in UNSPACED_LANGUAGES else " "
