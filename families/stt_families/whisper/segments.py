"""From the tokens of one chunk to timed segments."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from stt_families.whisper.hypothesis import Hypothesis
from stt_families.whisper.word_times import token_starts, word_spans
from stt_workflows.plugin import RATE, Chunk, Request, Segment, Word

if TYPE_CHECKING:
    from stt_families.whisper.recogniser import WhisperRecogniser

_ONSET = RATE // 10  # a word may begin this much before the detector finds it


@dataclass(frozen=True)
class _Phrase:
    indices: list[int]
    """Of its text tokens in the hypothesis."""
    start: int
    end: int | None
    """Encoder positions. A phrase that no timestamp closes lasts as long as the speech."""


@dataclass(frozen=True)
class SegmentBuilder:
    whisper: "WhisperRecogniser"
    request: Request

    def build(self, chunk: Chunk, hypothesis: Hypothesis, flag: str | None = None) -> Iterator[Segment]:
        tokens, logprobs = hypothesis.tokens, hypothesis.logprobs
        phrases = list(self._phrases(tokens))
        starts = self._token_starts(chunk, tokens, phrases) if self.request.word_times and phrases else []
        done = 0
        for phrase in phrases:
            spoken = [tokens[index] for index in phrase.indices]
            start, end = self._seconds(chunk, phrase.start), self._seconds(chunk, phrase.end)
            words = self._words(chunk, spoken, starts[done : done + len(spoken) + 1]) if starts else ()
            if words:
                start, end = words[0].start, words[-1].end
            done += len(spoken)
            confidence = _geometric_mean([logprobs[index] for index in phrase.indices]) if logprobs else None
            if text := self._text(spoken):
                yield Segment(start, end, text, confidence, words, flag)

    def _text(self, tokens: list[int]) -> str:
        """The model now and then emits bytes that make no character."""
        return self.whisper.vocabulary.text(tokens).replace("\N{REPLACEMENT CHARACTER}", "").strip()

    def _phrases(self, tokens: tuple[int, ...]) -> Iterator[_Phrase]:
        settings = self.whisper.settings
        indices: list[int] = []
        start = 0
        for index, token in enumerate(tokens):
            if token < settings.tokens.end:
                indices.append(index)
            elif token >= settings.first_timestamp and self.request.timestamps:
                position = max(start, token - settings.first_timestamp)
                if indices:
                    yield _Phrase(indices, start, position)
                indices, start = [], position
        if indices:
            yield _Phrase(indices, start, None)

    def _seconds(self, chunk: Chunk, position: int | None) -> float:
        """Kept within the detected speech, since Whisper's timestamps take in the silence around it."""
        earliest = max(chunk.kept.start, chunk.speech.start - _ONSET)
        latest = min(chunk.kept.stop, chunk.speech.stop + _ONSET)
        sample = latest if position is None else chunk.start + position * self.whisper.settings.samples_per_position
        return round(min(max(sample, earliest), latest) / RATE, 3)

    def _token_starts(self, chunk: Chunk, tokens: tuple[int, ...], phrases: list[_Phrase]) -> list[int]:
        """Where each text token begins, and where the last one ends."""
        prompt = self.whisper.vocabulary.prompt(Request(language=self.request.language, task=self.request.task))
        spoken = [tokens[index] for phrase in phrases for index in phrase.indices]
        scores = self.whisper.attention(chunk, [*prompt, *spoken])
        # A token is looked for while the one before it is read. The row before those takes up the silence.
        return [int(start) for start in token_starts(scores[:, len(prompt) - 2 :])[1:]]

    def _words(self, chunk: Chunk, tokens: list[int], starts: list[int]) -> tuple[Word, ...]:
        spaced = bool(self.request.separator)
        return tuple(
            Word(self._seconds(chunk, starts[span.start]), self._seconds(chunk, starts[span.stop]), text)
            for span in word_spans(tokens, self.whisper.vocabulary.text, spaced)
            if (text := self._text(tokens[span.start : span.stop]))
        )


def _geometric_mean(logprobs: list[float]) -> float:
    return round(float(np.exp(np.mean(logprobs))), 4)
