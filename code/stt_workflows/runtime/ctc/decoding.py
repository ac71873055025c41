"""Greedy CTC decoding of one recording. Chunks are joined frame by frame, so a word may span a cut."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from stt_workflows.data.audio import RATE
from stt_workflows.data.segmentation import Chunk
from stt_workflows.runtime.ctc.settings import CtcSettings
from stt_workflows.runtime.transcript import Segment, Word

_PAUSE = RATE * 6 // 10  # between two words, this ends a segment


@dataclass(frozen=True)
class _Letter:
    text: str
    start: int
    end: int
    logprob: float


class CtcDecoder:
    def __init__(self, settings: CtcSettings, word_times: bool) -> None:
        self._settings, self._word_times = settings, word_times
        self._letters: list[_Letter] = []
        self._last_class: int | None = None
        self._heard_until = 0

    def add(self, chunk: Chunk, logits: NDArray[np.float32]) -> list[Segment]:
        """The segments that are complete. The last word waits, since the next chunk may go on with it."""
        segments = self.finish() if chunk.kept.start != self._heard_until else []
        self._heard_until = chunk.kept.stop
        stride, best = self._settings.stride, logits.argmax(axis=1)
        logprobs = -np.log(np.exp(logits - logits.max(axis=1, keepdims=True)).sum(axis=1))
        for frame, label in enumerate(best.tolist()):
            start = chunk.start + frame * stride
            if start not in chunk.kept:
                continue
            text = self._settings.labels[label]
            if text and label == self._last_class and self._letters:
                self._letters[-1] = replace(self._letters[-1], end=start + stride)
            elif text:
                self._letters.append(_Letter(text, start, start + stride, float(logprobs[frame])))
            self._last_class = label
        is_last = not chunk.of_long_recording
        spaces = [index for index, letter in enumerate(self._letters) if letter.text.startswith(" ")]
        return segments + self._take(len(self._letters) if is_last or not spaces else spaces[-1])

    def finish(self) -> list[Segment]:
        self._last_class = None
        return self._take(len(self._letters))

    def _take(self, count: int) -> list[Segment]:
        taken, self._letters = self._letters[:count], self._letters[count:]
        phrases: list[list[list[_Letter]]] = []
        for word in _words(taken):
            if not phrases or word[0].start - phrases[-1][-1][-1].end > _PAUSE:
                phrases.append([])
            phrases[-1].append(word)
        return [self._segment(phrase) for phrase in phrases]

    def _segment(self, phrase: list[list[_Letter]]) -> Segment:
        words = tuple(
            Word(word[0].start / RATE, word[-1].end / RATE, "".join(letter.text for letter in word).strip())
            for word in phrase
        )
        confidence = round(float(np.exp(np.mean([letter.logprob for word in phrase for letter in word]))), 4)
        text = " ".join(word.text for word in words)
        return Segment(words[0].start, words[-1].end, text, confidence, words if self._word_times else ())


def _words(letters: list[_Letter]) -> Iterator[list[_Letter]]:
    numbers = np.cumsum([letter.text.startswith(" ") for letter in letters])
    for _, group in groupby(zip(numbers, letters, strict=True), key=lambda pair: pair[0]):
        if word := [letter for _, letter in group if letter.text.strip()]:
            yield word
