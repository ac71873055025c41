"""From the tokens of one chunk to timed segments."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from stt_workflows.data.audio import RATE
from stt_workflows.runtime.family import Request
from stt_workflows.runtime.transcript import Segment, Word, separator
from stt_workflows.runtime.whisper.engine import Engine
from stt_workflows.runtime.whisper.retries import Piece
from stt_workflows.runtime.whisper.vocabulary import Vocabulary
from stt_workflows.runtime.whisper.word_times import token_starts, word_spans

_ONSET = RATE // 10  # a word may begin this much before the detector hears it


@dataclass(frozen=True)
class _Phrase:
    indices: list[int]
    """Of its text tokens in the hypothesis."""
    start: int
    end: int | None
    """Encoder positions. A phrase that no timestamp closes lasts as long as the speech."""


@dataclass(frozen=True)
class SegmentBuilder:
    engine: Engine
    vocabulary: Vocabulary
    request: Request

    def build(self, piece: Piece) -> Iterator[Segment]:
        tokens, logprobs = piece.hypothesis.tokens, piece.hypothesis.logprobs
        phrases = list(self._phrases(piece))
        starts = self._token_starts(piece, phrases) if self.request.word_times and phrases else []
        done = 0
        for phrase in phrases:
            said = [tokens[index] for index in phrase.indices]
            start, end = self._seconds(piece, phrase.start), self._seconds(piece, phrase.end)
            words = self._words(piece, said, starts[done : done + len(said) + 1]) if starts else ()
            if words:
                start, end = words[0].start, words[-1].end
            done += len(said)
            confidence = _geometric_mean([logprobs[index] for index in phrase.indices]) if logprobs else None
            if text := self._text(said):
                yield Segment(start, end, text, confidence, words, piece.flag)

    def _text(self, tokens: list[int]) -> str:
        """The model now and then emits bytes that make no character."""
        return self.vocabulary.text(tokens).replace("\N{REPLACEMENT CHARACTER}", "").strip()

    def _phrases(self, piece: Piece) -> Iterator[_Phrase]:
        settings = self.engine.settings
        indices: list[int] = []
        start = 0
        for index, token in enumerate(piece.hypothesis.tokens):
            if token < settings.tokens.end:
                indices.append(index)
            elif token >= settings.first_timestamp and self.request.timestamps:
                position = max(start, token - settings.first_timestamp)
                if indices:
                    yield _Phrase(indices, start, position)
                indices, start = [], position
        if indices:
            yield _Phrase(indices, start, None)

    def _seconds(self, piece: Piece, position: int | None) -> float:
        """Kept within the detected speech, since Whisper's timestamps take in the silence around it."""
        chunk = piece.chunk
        earliest = max(chunk.kept.start, chunk.speech.start - _ONSET)
        latest = min(chunk.kept.stop, chunk.speech.stop + _ONSET)
        sample = latest if position is None else chunk.start + position * self.engine.settings.samples_per_position
        return round(min(max(sample, earliest), latest) / RATE, 3)

    def _token_starts(self, piece: Piece, phrases: list[_Phrase]) -> list[int]:
        """Where each text token begins, and where the last one ends."""
        prompt = self.vocabulary.prompt(Request(language=self.request.language, task=self.request.task))
        said = [piece.hypothesis.tokens[index] for phrase in phrases for index in phrase.indices]
        scores = self.engine.attention(piece.chunk, [*prompt, *said])
        # A token is looked for while the one before it is read. The row before those takes up the silence.
        return [int(start) for start in token_starts(scores[:, len(prompt) - 2 :])[1:]]

    def _words(self, piece: Piece, tokens: list[int], starts: list[int]) -> tuple[Word, ...]:
        spaced = self.request.task == "translate" or separator(self.request.language) == " "
        return tuple(
            Word(self._seconds(piece, starts[span.start]), self._seconds(piece, starts[span.stop]), text)
            for span in word_spans(tokens, self.vocabulary.text, spaced)
            if (text := self._text(tokens[span.start : span.stop]))
        )


def _geometric_mean(logprobs: list[float]) -> float:
    return round(float(np.exp(np.mean(logprobs))), 4)
