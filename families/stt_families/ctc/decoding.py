"""Greedy CTC decoding of one recording. Chunks are joined frame by frame, so a word may span a cut."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from stt_families.ctc.keywords import KeywordSpotter
from stt_families.ctc.settings import CtcSettings
from stt_workflows.plugin import RATE, Chunk, Decoder, Request, Segment, Word

_PAUSE = RATE * 6 // 10  # between two words, this ends a segment


@dataclass(frozen=True)
class _Token:
    text: str
    start: int
    end: int
    logprob: float


class GreedyDecoder(Decoder):
    def __init__(self, logits: Callable[[Chunk], NDArray[np.float32]], settings: CtcSettings, request: Request) -> None:
        self._logits, self._settings, self._word_times = logits, settings, request.word_times
        self._spotter = KeywordSpotter(request.keywords, settings.labels) if request.keywords else None
        self._tokens: list[_Token] = []
        self._last_class: int | None = None
        self._decoded_until = 0

    def feed(self, chunks: Sequence[Chunk]) -> Iterator[Segment | None]:
        for index, chunk in enumerate(chunks):
            if index:
                yield None
            yield from self._add(chunk, self._logits(chunk))

    def _add(self, chunk: Chunk, logits: NDArray[np.float32]) -> list[Segment]:
        """The segments that are complete. The last word waits, since the next chunk may go on with it."""
        segments = self.finish() if chunk.kept.start != self._decoded_until else []
        self._decoded_until = chunk.kept.stop
        stride, best = self._settings.stride, self._spotter.labels(logits) if self._spotter else logits.argmax(axis=1)
        shifted = logits - logits.max(axis=1, keepdims=True)
        logprobs = shifted[np.arange(len(best)), best] - np.log(np.exp(shifted).sum(axis=1))
        for frame, label in enumerate(best.tolist()):
            start = chunk.start + frame * stride
            if start not in chunk.kept:
                continue
            text = self._settings.labels[label]
            if text and label == self._last_class and self._tokens:
                self._tokens[-1] = replace(self._tokens[-1], end=start + stride)
            elif text:
                self._tokens.append(_Token(text, start, start + stride, float(logprobs[frame])))
            self._last_class = label
        is_last = not chunk.of_long_recording
        spaces = [index for index, token in enumerate(self._tokens) if token.text.startswith(" ")]
        return segments + self._take(len(self._tokens) if is_last or not spaces else spaces[-1])

    def finish(self) -> list[Segment]:
        self._last_class = None
        return self._take(len(self._tokens))

    def _take(self, count: int) -> list[Segment]:
        taken, self._tokens = self._tokens[:count], self._tokens[count:]
        phrases: list[list[list[_Token]]] = []
        for word in _words(taken):
            if not phrases or word[0].start - phrases[-1][-1][-1].end > _PAUSE:
                phrases.append([])
            phrases[-1].append(word)
        return [self._segment(phrase) for phrase in phrases]

    def _segment(self, phrase: list[list[_Token]]) -> Segment:
        words = tuple(
            Word(word[0].start / RATE, word[-1].end / RATE, "".join(token.text for token in word).strip())
            for word in phrase
        )
        confidence = round(float(np.exp(np.mean([token.logprob for word in phrase for token in word]))), 4)
        text = " ".join(word.text for word in words)
        return Segment(words[0].start, words[-1].end, text, confidence, words if self._word_times else ())


def _words(tokens: list[_Token]) -> Iterator[list[_Token]]:
    numbers = np.cumsum([token.text.startswith(" ") for token in tokens])
    for _, group in groupby(zip(numbers, tokens, strict=True), key=lambda pair: pair[0]):
        if word := [token for _, token in group if token.text.strip()]:
            yield word
