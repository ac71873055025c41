"""A piece of a recording that fits a model."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from stt_workflows.audio.samples import RATE, Samples
from stt_workflows.cutting.levels import best_cut, normalised_level
from stt_workflows.cutting.span import Span
from stt_workflows.cutting.speech_detector import FRAME, FRAME_S, MAYBE_SPEECH, SURE_SPEECH, detect_speech


@dataclass(frozen=True)
class Seam:
    """The place where two chunks were joined, and a pause was left out."""

    at_s: float
    left_out_s: float


@dataclass(frozen=True)
class Chunk:
    """Audio that a model hears at once. Its fields count samples, and its methods seconds.

    Both count from the start of the recording. A chunk that is joined from several lacks the pauses between them, so
    its later times are too early, and `in_recording` corrects them.
    """

    samples: Samples
    start: int
    """The position of the first sample."""
    kept: range
    """The part whose words are wanted. Samples before or after it belong to a neighbour, and are only context."""
    speech: range
    """From the first speech that was detected in `kept` to the last."""
    of_long_recording: bool = False
    """Whether the recording is longer than the model's window."""
    detected: NDArray[np.float32] | None = field(default=None, repr=False)
    """The value of `voice`, where the detector has already run."""
    seams: tuple[Seam, ...] = ()

    @classmethod
    def joining(cls, chunks: Sequence["Chunk"]) -> "Chunk":
        """One after the other, without the pauses between them."""
        first = chunks[0]
        if len(chunks) == 1:
            return first
        seams = []
        end = first.kept.stop
        for before, after in itertools.pairwise(chunks):
            left_out = after.start - before.kept.stop
            if left_out > 0:
                seams.append(Seam(end / RATE, left_out / RATE))
            end += len(after.samples)
        samples = np.concatenate([chunk.samples for chunk in chunks])
        voice = np.concatenate([chunk.voice for chunk in chunks])
        kept = range(first.start, end)
        return cls(samples, first.start, kept, speech_in(kept, voice), first.of_long_recording, voice, tuple(seams))

    def after(self, context: Sequence["Chunk"]) -> "Chunk":
        """With earlier chunks put right before it, for the model to hear first. It keeps its own times."""
        joined = Chunk.joining([*context, self])
        context_length = len(joined.samples) - len(self.samples)
        return replace(self, samples=joined.samples, start=self.start - context_length, detected=joined.voice)

    def over_noise(self, below_speech_db: float) -> "Chunk":
        """With white noise added, the same each time."""
        speech = self.samples[self.speech.start - self.start : self.speech.stop - self.start]
        noise = np.random.default_rng(0).standard_normal(len(self.samples), np.float32)
        noise *= speech.std() * 10 ** (-below_speech_db / 20)
        return replace(self, samples=self.samples + noise, detected=self.voice)

    @cached_property
    def voice(self) -> NDArray[np.float32]:
        """For each 20 ms of `samples`, the probability of speech."""
        return detect_speech(self.samples) if self.detected is None else self.detected

    @property
    def duration_s(self) -> float:
        return len(self.samples) / RATE

    @property
    def span(self) -> Span:
        """`kept`, in seconds."""
        return Span(self.kept.start / RATE, self.kept.stop / RATE)

    def frames(self, span: Span) -> slice:
        """The indices of `voice` that the span covers."""
        first = round((span.start - self.start / RATE) / FRAME_S)
        stop = round((span.end - self.start / RATE) / FRAME_S)
        return slice(max(0, first), max(0, stop))

    def part(self, span: Span) -> "Chunk":
        """That span as a chunk of its own, at a normal level."""
        frames = self.frames(span)
        samples = normalised_level(self.samples[frames.start * FRAME : frames.stop * FRAME])
        start = self.start + frames.start * FRAME
        kept = range(start, start + len(samples))
        voice = self.voice[frames]
        return replace(self, samples=samples, start=start, kept=kept, speech=speech_in(kept, voice), detected=voice)

    def best_cut(self, earliest_s: float, latest_s: float) -> float:
        frames = self.frames(Span(earliest_s, latest_s))
        index = best_cut(self.samples, self.voice, frames.start * FRAME, frames.stop * FRAME)
        return (self.start + index) / RATE

    def speech_s(self, within: Span | None = None, above: float = SURE_SPEECH) -> float:
        """How long the probability of speech is above that value."""
        voice = self.voice[self.frames(within or self.span)]
        return int(np.count_nonzero(voice > above)) * FRAME_S

    def stretches(
        self, within: Span | None = None, above: float = SURE_SPEECH, shortest_pause_s: float = FRAME_S
    ) -> list[Span]:
        """The runs of speech. A shorter pause than that does not end one."""
        frames = self.frames(within or self.span)
        speech_frames = frames.start + np.flatnonzero(self.voice[frames] > above)
        if not len(speech_frames):
            return []
        frames_until_next = np.diff(speech_frames) - 1
        ends_a_run = frames_until_next >= round(shortest_pause_s / FRAME_S)
        runs = np.split(speech_frames, np.flatnonzero(ends_a_run) + 1)
        return [Span(self._time_of(run[0]), self._time_of(run[-1] + 1)) for run in runs]

    def unbroken_around(self, moment_s: float) -> Span:
        """The part of `span` from the seam before that moment to the seam after it."""
        earlier = [seam.at_s for seam in self.seams if seam.at_s <= moment_s]
        later = [seam.at_s for seam in self.seams if seam.at_s > moment_s]
        return Span(max([self.span.start, *earlier]), min([self.span.end, *later]))

    def in_recording(self, span: Span) -> Span:
        """The true times of a span, with the pauses put back that were left out before its start and its end."""
        before_start_s = sum(seam.left_out_s for seam in self.seams if seam.at_s <= span.start)
        inside_s = sum(seam.left_out_s for seam in self.seams if span.start < seam.at_s < span.end)
        start = span.start + before_start_s
        end = span.end + before_start_s + inside_s
        return Span(round(start, 3), round(end, 3))

    def _time_of(self, frame: int) -> float:
        return (self.start + min(int(frame) * FRAME, len(self.samples))) / RATE


def whole_chunk(samples: Samples) -> Chunk:
    """All of a short clip."""
    everything = range(len(samples))
    return Chunk(samples, 0, everything, everything)


def tone(window: int) -> Chunk:
    """A second's tone that is marked as speech. It makes a model run, so that its graphs get compiled."""
    frame_count = math.floor(min(RATE, window) / FRAME)
    samples = np.sin(np.arange(frame_count * FRAME) / 10) / 10
    return replace(whole_chunk(samples.astype(np.float32)), detected=np.ones(frame_count, np.float32))


def speech_in(kept: range, voice: NDArray[np.float32]) -> range:
    """From the first frame that may be speech to the last, or else all."""
    frame_starts = kept.start + np.flatnonzero(voice > MAYBE_SPEECH) * FRAME
    if not len(frame_starts):
        return kept
    return range(int(frame_starts[0]), min(kept.stop, int(frame_starts[-1]) + FRAME))
