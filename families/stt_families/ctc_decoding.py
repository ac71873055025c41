"""Greedy CTC decoding of one recording. Chunks are joined frame by frame, so a word may span a cut."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from stt_families.ctc_keywords import KeywordSpotter
from stt_families.phrases import Token, segments_of, words_of
from stt_workflows.plugin import Chunk, Decoder, Request, Segment


class GreedyDecoder(Decoder):
    def __init__(
        self, logits: Callable[[Chunk], NDArray[np.float32]], labels: Sequence[str], stride: int, request: Request
    ) -> None:
        """`stride` is the samples from one frame to the next."""
        self._logits, self._labels, self._stride, self._word_times = logits, labels, stride, request.word_times
        self._spotter = KeywordSpotter(request.keywords, labels) if request.keywords else None
        self._tokens: list[Token] = []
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
        stride, best = self._stride, self._spotter.labels(logits) if self._spotter else logits.argmax(axis=1)
        shifted = logits - logits.max(axis=1, keepdims=True)
        logprobs = shifted[np.arange(len(best)), best] - np.log(np.exp(shifted).sum(axis=1))
        for frame, label in enumerate(best.tolist()):
            start = chunk.start + frame * stride
            if start not in chunk.kept:
                continue
            text, end = self._labels[label], min(start + stride, chunk.start + len(chunk.samples))
            if text and label == self._last_class and self._tokens:
                self._tokens[-1] = replace(self._tokens[-1], end=end)
            elif text:
                self._tokens.append(Token(text, start, end, float(logprobs[frame]), label))
            self._last_class = label
        is_last = not chunk.of_long_recording
        spaces = [index for index, token in enumerate(self._tokens) if token.text.startswith(" ")]
        return segments + self._take(len(self._tokens) if is_last or not spaces else spaces[-1])

    def finish(self) -> list[Segment]:
        self._last_class = None
        return self._take(len(self._tokens))

    def _take(self, count: int) -> list[Segment]:
        taken, self._tokens = self._tokens[:count], self._tokens[count:]
        return segments_of(words_of(taken), self._word_times)
