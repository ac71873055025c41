"""What Whisper hears at once: a chunk, several without the pauses between them, or a part of either."""

import bisect
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stt_workflows.plugin import RATE, Chunk

POSITION = RATE // 50  # samples: the step of the encoder's positions, and of a chunk's `voice`
SPEECH = 0.5  # of `voice`


@dataclass(frozen=True)
class Passage:
    """Its own times are positions in `audio`."""

    audio: Chunk
    runs: tuple[tuple[int, int], ...]
    """For each stretch of unbroken audio: its first position, and its first sample in the recording."""

    @classmethod
    def of(cls, chunks: Sequence[Chunk]) -> "Passage":
        first, runs, length = chunks[0], [], 0
        for index, chunk in enumerate(chunks):
            if not index or chunks[index - 1].kept.stop != chunk.start:
                runs.append((length // POSITION, chunk.start))
            length += len(chunk.samples)
        return cls(first if len(chunks) == 1 else Chunk.joining(chunks, first.start), tuple(runs))

    def __len__(self) -> int:
        return len(self.audio.voice)

    def part(self, span: range) -> "Passage":
        later = [(position - span.start, sample) for position, sample in self.runs if span.start < position < span.stop]
        audio = self.audio.part(span.start * POSITION, min(span.stop * POSITION, len(self.audio.samples)))
        return Passage(audio, ((0, self._sample(span.start, self.run_of(span.start))), *later))

    def halves(self) -> tuple["Passage", "Passage"]:
        cut = self.best_cut(range(len(self) * 3 // 10, len(self) * 7 // 10))
        return self.part(range(cut)), self.part(range(cut, len(self)))

    def best_cut(self, within: range) -> int:
        return self.audio.best_cut(within.start * POSITION, within.stop * POSITION) // POSITION

    def run_of(self, position: int) -> range:
        """The stretch of unbroken audio that holds it."""
        edges = [*(start for start, _ in self.runs), len(self)]
        index = min(bisect.bisect_right(edges, position), len(self.runs))
        return range(edges[index - 1], edges[index])

    def seconds(self, span: range) -> tuple[float, float]:
        """Its start and end in the recording."""
        start = self._sample(span.start, self.run_of(span.start))
        end = self._sample(span.stop, self.run_of(max(span.start, span.stop - 1)))
        return round(start / RATE, 3), round(end / RATE, 3)

    def speech_runs(self, span: range, threshold: float = SPEECH, shortest_pause: int = 1) -> list[range]:
        found = span.start + np.flatnonzero(self.audio.voice[span.start : span.stop] > threshold)
        groups = np.split(found, np.flatnonzero(np.diff(found) > shortest_pause) + 1)
        return [range(int(each[0]), int(each[-1]) + 1) for each in groups if len(each)]

    def _sample(self, position: int, run: range) -> int:
        return dict(self.runs)[run.start] + min(position * POSITION, len(self.audio.samples)) - run.start * POSITION
