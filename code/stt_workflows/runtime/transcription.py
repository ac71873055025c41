"""Samples to chunks to text: the one path that evaluation, `transcribe` and `serve` all take."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING

from stt_workflows.data.audio import RATE, Samples
from stt_workflows.data.segmentation import Chunk
from stt_workflows.runtime.request import Request
from stt_workflows.runtime.transcript import Segment, Transcript, separator

if TYPE_CHECKING:
    from stt_workflows.runtime.recogniser import Decoder, Recogniser

_CHUNKS_FOR_LANGUAGE = 3
_MOST_READ_IN_A_STEP = 60 * RATE  # silence gives no chunk, and a step through it must end all the same


class Transcription:
    """One recording in work. Iterating yields its segments as they are recognised."""

    def __init__(self, recogniser: "Recogniser", blocks: Iterable[Samples], request: Request) -> None:
        self._recogniser, self.request = recogniser, recogniser.accept(request)
        self._decoder: Decoder | None = None
        self._waiting: list[Chunk] = []
        self._segments: list[Segment] = []
        self._samples_read = 0
        self._work = self._run(blocks)
        self.is_finished = False

    def __iter__(self) -> Iterator[Segment]:
        return filter(None, self._work)

    @property
    def seconds_read(self) -> float:
        return self._samples_read / RATE

    def step(self) -> list[Segment]:
        """A short piece of the work, for callers that take turns. It may give no segment."""
        return list(iter(self._work.__next__, None))

    def finish(self) -> Transcript:
        """Do what is left, and return the whole."""
        for _ in self._work:
            pass
        text = self.request.separator.join(segment.text for segment in self._segments)
        return Transcript(text, self.request.language, tuple(self._segments), self.seconds_read)

    def _run(self, blocks: Iterable[Samples]) -> Iterator[Segment | None]:
        """None ends a step. The model's lock is never held here, so a slow source of audio stalls nobody else."""
        segmenter, batch_size = self._recogniser.segmenter(), self._recogniser.model.manifest.batch_size
        step_start = 0
        for block in blocks:
            self._samples_read += len(block)
            self._waiting += segmenter.feed(block)
            while len(self._waiting) >= max(batch_size, _CHUNKS_FOR_LANGUAGE * self._needs_language):
                yield from chain(self._decode(batch_size), [None])
                step_start = self._samples_read
            if self._samples_read - step_start > _MOST_READ_IN_A_STEP:
                yield None
                step_start = self._samples_read
        self._waiting += segmenter.finish()
        while self._waiting:
            yield from self._decode(batch_size)
            if self._waiting:
                yield None
        if self._decoder:
            yield from self._locked(iter(self._decoder.finish()))
        self.is_finished = True

    @property
    def _needs_language(self) -> bool:
        return self._decoder is None and self.request.language is None

    def _decode(self, batch_size: int) -> Iterator[Segment | None]:
        if self._needs_language:
            with self._recogniser.lock:
                language = self._recogniser.detect_language(self._waiting[:_CHUNKS_FOR_LANGUAGE])
            self.request = replace(self.request, language=language)
        self._decoder = self._decoder or self._recogniser.decoder(self.request)
        batch, self._waiting = self._waiting[:batch_size], self._waiting[batch_size:]
        return self._locked(self._decoder.feed(batch))

    def _locked(self, work: Iterator[Segment | None]) -> Iterator[Segment | None]:
        """Holds the model while `work` computes, and lets go of it at each yield."""
        while True:
            with self._recogniser.lock:
                try:
                    segment = next(work)
                except StopIteration:
                    return
            self._segments += filter(None, [segment])
            yield segment


def merged_channels(channels: Sequence[Transcript]) -> Transcript:
    """Channels that were transcribed apart, as one transcript in the order of time."""
    labelled = [[replace(each, channel=index) for each in channel.segments] for index, channel in enumerate(channels)]
    segments = tuple(heapq.merge(*labelled, key=lambda segment: segment.start))
    language = next((channel.language for channel in channels if channel.language), None)
    text = separator(language).join(segment.text for segment in segments)
    return Transcript(text, language, segments, channels[0].duration)
