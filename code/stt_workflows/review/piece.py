"""A piece of speech that waits to be heard, and the three things that may come of it."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, TypeAlias

from stt_workflows.cutting.chunk import Chunk
from stt_workflows.cutting.span import Span
from stt_workflows.hearing.hearing import Hearing
from stt_workflows.hearing.request import Request
from stt_workflows.hearing.words import HeardWord
from stt_workflows.transcript.notices import Notice


class Retry(Enum):
    """The ways to hear the same audio again. Each is tried at most once."""

    WITHOUT_CONTEXT = auto()
    OVER_NOISE = auto()
    IN_ANOTHER_LANGUAGE = auto()
    CAREFULLY = auto()
    WITHOUT_PROMPT = auto()
    SENTENCE_ALONE = auto()


@dataclass(frozen=True)
class LanguageGuess:
    """How sure the model was of a language that it detected, and its second choice."""

    probability: float
    runner_up: str
    runner_up_probability: float


@dataclass(frozen=True)
class Piece:
    chunk: Chunk
    request: Request
    altered_audio: Chunk | None = None
    """What the model hears in place of the chunk: the chunk after earlier utterances, or over noise."""
    word_before: str = ""
    word_after: str = ""
    """The words on each side of it, which its text must not repeat."""
    careful_below: float = 0.0
    """Less sure text is heard again with the model's careful search."""
    is_short_gap: bool = False
    """A short gap between words may be a cough or a laugh, so unsure text is given up."""
    language_guess: LanguageGuess | None = None
    cuts: int = 0
    """How often this audio has been cut out of a larger piece."""
    retries: tuple[Retry, ...] = ()
    earlier_hearing: Hearing | None = None
    """Of the same speech, before the last retry. It stays unless the new hearing is better."""

    @property
    def audio(self) -> Chunk:
        """All that the model hears."""
        return self.altered_audio or self.chunk

    @property
    def has_context(self) -> bool:
        """Whether the model hears earlier utterances before the chunk."""
        return self.audio.start < self.chunk.start

    def again(self, retry: Retry, **changes: Any) -> "Piece":
        assert retry not in self.retries  # or the same audio could be heard for ever
        return replace(self, retries=(*self.retries, retry), **changes)

    def part(self, span: Span, **changes: Any) -> "Piece":
        """A new piece for that span of this one's audio. It is heard in the usual way, with no context."""
        request = replace(self.request, effort="usual", context_tokens=(), draft_tokens=())
        smaller = Piece(self.chunk.part(span), request, careful_below=self.careful_below, cuts=self.cuts + 1)
        return replace(smaller, **changes)


Outcome: TypeAlias = HeardWord | Notice | Piece
"""A word that is settled, a notice in place of words, or speech to hear again."""
