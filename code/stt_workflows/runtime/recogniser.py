"""Audio in, text out: the one path that evaluation, `transcribe` and `serve` all take."""

import heapq
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import TypedDict, Unpack

from stt_workflows.data.audio import RATE, Audio, Samples, channel_count, stream_audio
from stt_workflows.data.segmentation import Chunk, split_recording
from stt_workflows.runtime.family import Family, Request
from stt_workflows.runtime.transcript import Segment, Transcript, join_text

_CHUNKS_FOR_LANGUAGE = 3


class Options(TypedDict, total=False):
    """The keyword arguments of `transcribe` and `stream`; docs/python.md describes them."""

    language: str | None
    task: str | None
    prompt: str | None
    beams: int | None
    timestamps: bool
    word_times: bool
    max_new_tokens: int | None


class Transcription:
    """One recording in work. Iterating yields its segments as they are recognised."""

    def __init__(self, family: Family, turn: threading.Lock, blocks: Iterable[Samples], request: Request):
        self._family, self._turn = family, turn
        self._request = family.accept(request)
        self._samples_read = 0
        self.has_read_all = False
        self._segments: list[Segment] = []
        self.steps: Iterator[list[Segment]] = self._steps(blocks)
        """The same work one batch at a time, for callers that take turns. A step may give no segment."""

    def __iter__(self) -> Iterator[Segment]:
        return chain.from_iterable(self.steps)

    @property
    def language(self) -> str | None:
        return self._request.language

    @property
    def seconds_read(self) -> float:
        return self._samples_read / RATE

    def finish(self) -> Transcript:
        """Do what is left, and return the whole."""
        for _ in self.steps:
            pass
        spoken = "en" if self._request.task == "translate" else self.language
        text = join_text(self._segments, spoken)
        return Transcript(text, self.language, tuple(self._segments), self.seconds_read)

    def _steps(self, blocks: Iterable[Samples]) -> Iterator[list[Segment]]:
        family, manifest = self._family, self._family.model.manifest
        chunks = split_recording(self._counted(blocks), family.window, manifest.segmentation, family.context)
        if self._request.language is None and (first := list(islice(chunks, _CHUNKS_FOR_LANGUAGE))):
            with self._turn:
                self._request = replace(self._request, language=family.detect_language(first))
            chunks = chain(first, chunks)
        steps = family.transcribe(_batched(chunks, manifest.batch_size), self._request)
        while True:
            with self._turn:
                segments = next(steps, None)
            if segments is None:
                return
            self._segments += segments
            yield segments

    def _counted(self, blocks: Iterable[Samples]) -> Iterator[Samples]:
        for block in blocks:
            self._samples_read += len(block)
            yield block
        self.has_read_all = True


class Recogniser:
    """A loaded model. Threads may share one: they take turns."""

    def __init__(self, family: Family) -> None:
        self.family = family
        self._turn = threading.Lock()

    @property
    def device(self) -> str:
        """The device that really runs the model."""
        return self.family.backend.device

    @property
    def fallback_reason(self) -> str | None:
        """Why that is not the device that was asked for."""
        return self.family.backend.fallback_reason

    def transcribe(self, audio: Audio, *, split_channels: bool = False, **options: Unpack[Options]) -> Transcript:
        """`audio` is a path, a file's bytes, an open binary file, or 16 kHz float samples."""
        if not split_channels:
            return self.stream(audio, **options).finish()
        channels = [
            self.stream_samples(stream_audio(audio, channel=index), **options).finish()
            for index in range(channel_count(audio))
        ]
        labelled = [
            [replace(segment, channel=index) for segment in channel.segments] for index, channel in enumerate(channels)
        ]
        segments = tuple(heapq.merge(*labelled, key=lambda segment: segment.start))
        language = next((channel.language for channel in channels if channel.language), None)
        return Transcript(join_text(segments, language), language, segments, channels[0].duration)

    def stream(self, audio: Audio, **options: Unpack[Options]) -> Transcription:
        return self.stream_samples(stream_audio(audio), **options)

    def stream_samples(self, blocks: Iterable[Samples], **options: Unpack[Options]) -> Transcription:
        return Transcription(self.family, self._turn, blocks, Request(**options))


def _batched(chunks: Iterator[Chunk], size: int) -> Iterator[Sequence[Chunk]]:
    while batch := list(islice(chunks, size)):
        yield batch
