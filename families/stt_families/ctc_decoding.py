"""Greedy CTC decoding: the likeliest label of each frame, with repeats and blanks taken out."""

import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from stt_families.ctc_keywords import spotter_for
from stt_families.timed_tokens import TimedToken, segment_of
from stt_workflows.plugin import Chunk, Decoder, Request, Segment

Logits = NDArray[np.float32]


class CtcDecoder(Decoder):
    def __init__(self, logits: Callable[[Chunk], Logits], labels: tuple[str, ...], stride: int, request: Request):
        """`stride` is the samples from one frame to the next."""
        self._logits = logits
        self._labels = labels
        self._stride = stride
        self._spotter = spotter_for(request.keywords, labels) if request.keywords else None

    def feed(self, chunks: Sequence[Chunk]) -> Iterator[Segment | None]:
        for chunk in chunks:
            yield segment_of(list(self._tokens(chunk, self._logits(chunk))))

    def _tokens(self, chunk: Chunk, logits: Logits) -> Iterator[TimedToken]:
        """`logits` is [frames, classes]."""
        best = self._spotter.labels(logits) if self._spotter else logits.argmax(axis=1)
        shifted = logits - logits.max(axis=1, keepdims=True)
        logprobs = shifted[np.arange(len(best)), best] - np.log(np.exp(shifted).sum(axis=1))
        frame = 0
        for label, repeats in itertools.groupby(best.tolist()):
            next_frame = frame + len(list(repeats))
            if self._labels[label]:
                start = chunk.start + frame * self._stride
                end = chunk.start + min(next_frame * self._stride, len(chunk.samples))
                yield TimedToken(self._labels[label], start, end, float(logprobs[frame]), label)
            frame = next_frame
