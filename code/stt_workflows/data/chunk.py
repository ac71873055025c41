"""A piece of a recording that fits a model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from stt_workflows.data.samples import RATE, Samples
from stt_workflows.data.speech_detector import FRAME, MAYBE_SPEECH, SURE_SPEECH, detect_speech

_QUIET_PEAK, _NORMAL_PEAK, _LOUD_PEAK = 0.03, 0.3, 4
_SPIKE_FRAMES = 3
_CLEAR_SPEECH = 0.8
_EVEN_DB = 15  # a crowd's level falls by 7 to 14 dB between words
_DB_FOR_CERTAIN_SPEECH = 60  # what it counts for in the choice of a cut, beside loudness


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
    detected: NDArray[np.float32] | None = field(default=None, repr=False)

    @classmethod
    def joining(cls, chunks: Sequence["Chunk"], start: int) -> "Chunk":
        """One after the other, without what lay between them, as if they began at `start`."""
        samples, voice = (np.concatenate([getattr(each, name) for each in chunks]) for name in ("samples", "voice"))
        kept = range(start, start + len(samples))
        return cls(samples, start, kept, kept, chunks[0].of_long_recording, voice)

    @property
    def duration_s(self) -> float:
        return len(self.samples) / RATE

    @cached_property
    def voice(self) -> NDArray[np.float32]:
        """For each 20 ms of `samples`, the probability of speech."""
        return detect_speech(self.samples) if self.detected is None else self.detected

    def part(self, begin: int, end: int) -> "Chunk":
        """The chunk between two indices of `samples`, at a normal level. `begin` is a multiple of 20 ms."""
        kept, voice = range(self.start + begin, self.start + end), self.voice[begin // FRAME : -(-end // FRAME)]
        samples = normalised_level(self.samples[begin:end])
        return replace(
            self, samples=samples, start=kept.start, kept=kept, speech=speech_in(kept, voice), detected=voice
        )

    def best_cut(self, earliest: int, latest: int) -> int:
        return best_cut(self.samples, self.voice, earliest, latest)

    def speech_s(self) -> float:
        return float(self.voice.sum()) * FRAME / RATE

    def clear_speech_s(self) -> float:
        """A breath or a knock has next to none."""
        return int(np.count_nonzero(self.voice > _CLEAR_SPEECH)) * FRAME / RATE

    def level_range_db(self) -> float:
        """Over the speech, in steps of 60 ms. Differences of samples leave out rumble."""
        step, frames = 3 * FRAME, np.flatnonzero(self.voice > SURE_SPEECH)
        changes = np.diff(self.samples[frames[0] * FRAME : (frames[-1] + 1) * FRAME] if len(frames) else [0])
        if len(changes) < step:
            return 0
        power = changes[: len(changes) // step * step].reshape(-1, step).var(axis=1)
        weak, strong = np.percentile(10 * np.log10(power + 1e-12), [10, 90])
        return float(strong - weak)

    def is_even(self) -> bool:
        """As a crowd is, or music, but seldom one voice."""
        return self.level_range_db() < _EVEN_DB


def tone(window: int) -> Chunk:
    """Passes for speech, and so makes a model run."""
    span = range(min(RATE, window) // FRAME * FRAME)
    samples = (np.sin(np.arange(len(span)) / 10) / 10).astype(np.float32)
    return Chunk(samples, 0, span, span, detected=np.ones(len(span) // FRAME, np.float32))


def speech_in(span: range, voice: NDArray[np.float32]) -> range:
    starts = span.start + np.flatnonzero(voice > MAYBE_SPEECH) * FRAME
    return range(int(starts[0]), min(span.stop, int(starts[-1]) + FRAME)) if len(starts) else span


def frame_power(samples: Samples) -> NDArray[np.float32]:
    return np.asarray(np.pad(samples, (0, -len(samples) % FRAME), mode="edge").reshape(-1, FRAME).var(axis=1))


def best_cut(samples: Samples, voice: NDArray[np.float32], earliest: int, latest: int) -> int:
    """The middle of the best pause or, in speech without one, the weakest moment."""
    level = 10 * np.log10(frame_power(samples)[: len(voice)] + 1e-10) + _DB_FOR_CERTAIN_SPEECH * voice
    # The long average favours the gap between sentences, the short one finds its quietest part.
    cost = _moving_mean(level, 25) + 0.5 * _moving_mean(level, 5)
    first = -(-earliest // FRAME)
    last = min(max(first, latest // FRAME), len(cost) - 1)
    candidates = cost[first : last + 1].round(2)
    return (last - int(np.argmin(candidates[::-1]))) * FRAME if len(candidates) else latest // FRAME * FRAME


def normalised_level(samples: Samples) -> Samples:
    """Very quiet or over-range audio is brought to the level that models are trained on, and spikes are clipped."""
    peaks = np.sort(np.maximum.reduceat(np.abs(samples), np.arange(0, len(samples), FRAME)))
    peak = float(peaks[max(0, len(peaks) - 1 - _SPIKE_FRAMES)])
    gain = _NORMAL_PEAK / peak if 1e-9 < peak < _QUIET_PEAK or peak > _LOUD_PEAK else 1
    limit = max(1, 2 * peak * gain)
    return samples if gain == 1 and peaks[-1] <= limit else np.clip(samples * np.float32(gain), -limit, limit)


def _moving_mean(values: NDArray[np.floating], width: int) -> NDArray[np.float64]:
    return np.convolve(np.pad(values, width // 2, mode="edge"), np.ones(width) / width, "valid")
