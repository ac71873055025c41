"""A piece of speech that waits to be heard, and the three things that may come of it."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import Any, TypeAlias

from stt_workflows.cutting.chunk import Chunk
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
    context: tuple[Chunk, ...] = ()
    """Earlier utterances that the model hears before this one."""
    word_before: str = ""
    word_after: str = ""
    """The words on each side of it, which its text must not repeat."""
    careful_below: float = 0.0
    """Less sure text is heard again with the model's careful search."""
    least_confidence: float = 0.0
    """Less sure text is given up."""
    language_guess: LanguageGuess | None = None
    noise_below_db: float | None = None
    """If set, it is heard over white noise that is this much weaker than its speech."""
    cuts: int = 0
    """How often this audio has been cut out of a larger piece."""
    retries: tuple[Retry, ...] = ()
    rival: Hearing | None = None
    """An earlier hearing of the same speech, which stays unless this one is better."""

    @cached_property
    def audio(self) -> Chunk:
        """All that the model hears."""
        chunk = self.chunk if self.noise_below_db is None else self.chunk.over_noise(self.noise_below_db)
        return chunk.after(self.context) if self.context else chunk

    def again(self, retry: Retry, **changes: Any) -> "Piece":
        assert retry not in self.retries  # or the same audio could be heard for ever
        return replace(self, retries=(*self.retries, retry), **changes)

    def part(self, chunk: Chunk, **changes: Any) -> "Piece":
        """A new piece for a part of this one's audio. It is heard in the usual way, with no context."""
        request = replace(self.request, effort="usual", context_tokens=(), draft_tokens=())
        smaller = Piece(chunk, request, careful_below=self.careful_below, cuts=self.cuts + 1)
        return replace(smaller, **changes)


Outcome: TypeAlias = HeardWord | Notice | Piece
"""A word that is settled, a notice in place of words, or speech to hear again."""
