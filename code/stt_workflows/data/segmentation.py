"""Cuts a recording of any length into chunks that fit a model, holding only about one at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from stt_workflows.data.audio import RATE, Samples
from stt_workflows.data.speech_detector import FRAME, VoiceActivity, detect_speech, moving
from stt_workflows.model.manifest import Segmentation

_PAD = RATE // 2  # kept on each side of speech, for soft consonants that the detector misses
_SHORTEST_TAIL = 2 * RATE
_QUIET_PEAK, _NORMAL_PEAK = 0.03, 0.3


@dataclass(frozen=True)
class Chunk:
    """The audio of one segment. Positions count samples from the recording's start."""

    samples: Samples
    start: int
    kept: range
    """What this chunk answers for. Any samples around it overlap a neighbour."""
    speech: range
    """From the first speech that was detected in it to the last."""
    of_long_recording: bool = False

    @property
    def duration_s(self) -> float:
        return len(self.samples) / RATE

    def part(self, begin: int, end: int) -> "Chunk":
        """The chunk between two indices of `samples`."""
        kept = range(self.start + begin, self.start + end)
        speech = range(max(kept.start, self.speech.start), min(kept.stop, self.speech.stop)) or kept
        return replace(self, samples=self.samples[begin:end], start=kept.start, kept=kept, speech=speech)

    def halves(self) -> tuple["Chunk", "Chunk"]:
        length = len(self.samples)
        cut = _best_cut(detect_speech(self.samples), length * 3 // 10, length * 7 // 10)
        return self.part(0, cut), self.part(cut, length)

    def speech_s(self) -> float:
        return int(detect_speech(self.samples).is_speech.sum()) * FRAME / RATE


class Segmenter:
    """Takes samples as they arrive, and gives each chunk once it has seen far enough past it.

    A chunk has at most `window` samples, of which up to `overlap` at each end belong to a neighbour.
    """

    def __init__(self, window: int, settings: Segmentation, overlap: int = 0) -> None:
        self._window, self._settings, self._overlap = window, settings, overlap // FRAME * FRAME
        self._max_pause = round(settings.max_pause_s * RATE)
        self._blocks: list[Samples] = []  # from `_buffer_start` up to `_received`
        self._buffer_start = self._position = self._received = 0
        self._in_pause = False

    def feed(self, samples: Samples) -> list[Chunk]:
        self._blocks.append(samples)
        self._received += len(samples)
        return list(self._cut_while(self._look_ahead + self._overlap)) if self._is_long else []

    def finish(self) -> list[Chunk]:
        return list(self._cut_while(1))

    @property
    def _is_long(self) -> bool:
        return self._received > self._window

    @property
    def _longest(self) -> int:
        wanted = round((self._settings.max_segment_s or self._window / RATE) * RATE)
        return min(self._window - 2 * self._overlap, wanted) if self._is_long else self._window

    @property
    def _look_ahead(self) -> int:
        return self._longest + self._max_pause + RATE

    def _cut_while(self, samples_ahead: int) -> Iterator[Chunk]:
        while self._received - self._position >= samples_ahead:
            view = self._samples(self._position, self._position + self._look_ahead)
            activity = detect_speech(view)
            speech = np.flatnonzero(activity.is_speech) * FRAME  # where each frame of speech starts
            if not self._settings.skip_silence:
                speech = np.arange(0, len(view), FRAME)
            longest_lead = max(_PAD + FRAME, 0 if self._in_pause else min(self._max_pause, self._longest // 2))
            if not len(speech):
                self._position += len(view) if len(view) < self._look_ahead else len(view) - 2 * _PAD
                self._in_pause = True
            elif speech[0] > longest_lead:
                self._position += int(speech[0]) - _PAD
                self._in_pause = False
            else:
                yield self._cut(len(view), activity, speech)

    def _cut(self, seen: int, activity: VoiceActivity, speech: NDArray[np.intp]) -> Chunk:
        """At the first long pause, else at the end of the recording, else at the best place in the speech."""
        longest = self._longest
        pauses = speech[np.diff(speech, append=seen) > self._max_pause] + FRAME
        self._in_pause = bool(len(pauses)) and pauses[0] + _PAD <= longest
        if self._in_pause:
            length = int(pauses[0]) + _PAD
        elif seen <= longest:
            length = seen
        else:
            length = _best_cut(activity, longest // 2, max(min(longest, seen - _SHORTEST_TAIL), longest * 3 // 4))
        inside = speech[speech < length]
        first, last = (int(inside[0]), min(length, int(inside[-1]) + FRAME)) if len(inside) else (0, length)
        here, overlap = self._position, self._overlap * self._is_long
        start, self._position = max(0, here - overlap), here + length
        samples = _normalised_level(self._samples(start, here + length + overlap))
        return Chunk(samples, start, range(here, here + length), range(here + first, here + last), self._is_long)

    def _samples(self, start: int, stop: int) -> Samples:
        """What lies more than the overlap before `start` is not needed again, and is dropped."""
        held = self._blocks[0] if len(self._blocks) == 1 else np.concatenate(self._blocks)
        dropped = max(0, start - self._overlap - self._buffer_start)
        self._blocks, self._buffer_start = [held[dropped:]], self._buffer_start + dropped
        return self._blocks[0][start - self._buffer_start : stop - self._buffer_start]


def _best_cut(activity: VoiceActivity, earliest: int, latest: int) -> int:
    """The middle of the best pause or, in speech without one, the weakest moment."""
    # The long average favours the gap between sentences, the short one finds its quietest part.
    cost = moving(np.mean, activity.loudness_db, 25) + 0.5 * moving(np.mean, activity.loudness_db, 5)
    first = -(-earliest // FRAME)
    last = max(first, latest // FRAME)
    candidates = cost[first : last + 1]
    return (last - int(np.argmin(candidates[::-1]))) * FRAME if len(candidates) else latest


def _normalised_level(samples: Samples) -> Samples:
    """Very quiet or over-range audio is brought to the level that models are trained and calibrated on."""
    peak = float(np.abs(samples).max())
    if 0 < peak < _QUIET_PEAK or peak > 4:
        return samples * np.float32(_NORMAL_PEAK / peak)
    return samples
