"""Samples to chunks to text: the one path that evaluation, `transcribe` and `serve` all take."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Protocol

from stt_workflows.data.chunk import Chunk
from stt_workflows.data.notices import Notice, Notices
from stt_workflows.data.samples import RATE, STILL_READING, Samples
from stt_workflows.errors import InputError, WorkError, one_line
from stt_workflows.runtime.request import Request
from stt_workflows.runtime.transcript import Segment, Transcript

if TYPE_CHECKING:
    from stt_workflows.runtime.recogniser import Decoded, Recogniser

_MOST_READ_IN_A_STEP = 60 * RATE  # silence gives no chunk, and a step through it must end all the same


class Transcription:
    """One recording in work. Iterating yields its segments as they are recognised."""

    def __init__(self, recogniser: "Recogniser", blocks: Iterable[Samples], request: Request, notices: Notices) -> None:
        self.request, self._notices = recogniser.checked(request), notices
        self._progress = _Progress(recogniser, self.request, notices)
        self._work = self._progress.run(blocks)

    def __iter__(self) -> Iterator[Segment]:
        return filter(None, self._work)

    @property
    def seconds_read(self) -> float:
        return self._progress.samples_read / RATE

    @property
    def is_finished(self) -> bool:
        return self._progress.is_finished

    def step(self) -> list[Segment]:
        """A short piece of the work, for callers that take turns. It may give no segment."""
        return list(iter(self._work.__next__, None))

    def finish(self) -> Transcript:
        """Do what is left, and return the whole."""
        for _ in self._work:
            pass
        return _transcript(self._progress.segments, self.request, self.seconds_read, self._notices.in_order())


class _Progress:
    """Kept apart from the generator that advances it: without a cycle, work that is abandoned is freed at once."""

    def __init__(self, recogniser: "Recogniser", request: Request, notices: Notices) -> None:
        self._recogniser, self._request, self._notices = recogniser, request, notices
        self._decoder = recogniser.decoder(request)
        self._waiting: list[Chunk] = []
        self.segments: list[Segment] = []
        self.samples_read, self.is_finished = 0, False

    def run(self, blocks: Iterable[Samples]) -> Iterator[Segment | None]:
        """None ends a step. The model's lock is never held here, so a slow source of audio stalls nobody else."""
        segmenter, step_start = self._recogniser.segmenter(self._notices), 0
        for block in blocks:
            self.samples_read += len(block)
            self._waiting += segmenter.feed(block)
            while len(self._waiting) >= self._recogniser.batch_size:
                yield from chain(self._decode(), [None])
                step_start = self.samples_read
            if self.samples_read - step_start > _MOST_READ_IN_A_STEP or block is STILL_READING:
                yield None
                step_start = self.samples_read
        self._waiting += segmenter.finish()
        while self._waiting:
            yield from self._decode()
            if self._waiting:
                yield None
        yield from self._locked(iter(self._decoder.finish()))
        self.is_finished = True

    def _decode(self) -> Iterator[Segment | None]:
        count = self._recogniser.batch_size
        batch, self._waiting = self._waiting[:count], self._waiting[count:]
        return self._locked(self._decoder.feed(batch))

    def _locked(self, work: Iterator["Decoded"]) -> Iterator[Segment | None]:
        """Holds the model while `work` computes, and lets go of it at each yield."""
        while True:
            with self._recogniser.lock, model_failures():
                try:
                    found = next(work)
                except StopIteration:
                    return
            if isinstance(found, Notice):
                self._notices.add(found)
                continue
            if found:
                found = replace(found, language=found.language or self._request.language)
                self.segments.append(found)
                if found.flag:
                    self._notices.add(Notice(found.start, found.end, found.flag))
            yield found


@contextmanager
def model_failures() -> Iterator[None]:
    try:
        yield
    except (InputError, WorkError):
        raise
    except Exception as error:  # the libraries have no common base for their exceptions
        raise WorkError(f"The model failed: {one_line(error)}. `verify` tells if its package is damaged.") from error


class Spoken(Protocol):
    """A segment or a caption."""

    @property
    def text(self) -> str: ...
    @property
    def language(self) -> str | None: ...


def joined_text(segments: Sequence[Spoken], request: Request) -> str:
    pairs = zip([None, *segments], segments, strict=False)
    return "".join(space_between(before, segment, request) + segment.text for before, segment in pairs)


def space_between(before: Spoken | None, after: Spoken, request: Request) -> str:
    return "" if before is None else request.separator(before.language) or request.separator(after.language)


def merged_channels(channels: Sequence[Transcription]) -> Transcript:
    """Channels that are transcribed apart, as one transcript in the order of time. They share their notices."""
    transcripts = [each.finish() for each in channels]
    labelled = [[replace(each, channel=index) for each in one.segments] for index, one in enumerate(transcripts)]
    segments = list(heapq.merge(*labelled, key=lambda segment: segment.start))
    return _transcript(segments, channels[0].request, transcripts[0].duration, transcripts[-1].notices)


def _transcript(
    segments: Sequence[Segment], request: Request, duration_s: float, notices: tuple[Notice, ...]
) -> Transcript:
    spoken_s: dict[str | None, float] = defaultdict(float)
    for segment in segments:
        spoken_s[segment.language] += segment.end - segment.start
    language = max(spoken_s, key=spoken_s.__getitem__, default=request.language)
    return Transcript(joined_text(segments, request), language, tuple(segments), duration_s, notices)
