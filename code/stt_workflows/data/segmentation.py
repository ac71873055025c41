"""Cuts a recording of any length into chunks that fit a model, holding only about one at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from stt_workflows.data.audio import RATE, Samples
from stt_workflows.data.speech_detector import FRAME, Activity, detect_speech, moving
from stt_workflows.model.manifest import Segmentation

_PAD = RATE // 2  # kept on each side of speech, for soft consonants that the detector misses
_SHORTEST_TAIL = 2 * RATE
_QUIET_PEAK, _NORMAL_PEAK = 0.03, 0.3


@dataclass(frozen=True)
class Chunk:
    """A piece of a recording. Positions count samples from the recording's start."""

    samples: Samples
    start: int
    kept: range
    """What this chunk answers for. Any samples around it are context, and belong to a neighbour."""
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
        cut = _quietest(detect_speech(self.samples), length * 3 // 10, length * 7 // 10)
        return self.part(0, cut), self.part(cut, length)

    def speech_s(self) -> float:
        return int(detect_speech(self.samples).is_speech.sum()) * FRAME / RATE


def split_recording(
    blocks: Iterable[Samples], window: int, settings: Segmentation, context: int = 0
) -> Iterator[Chunk]:
    """Chunks of at most `window` samples, of which up to `context` at each end overlap a neighbour."""
    tape = _Tape(blocks, history=context)
    is_long = len(tape.ahead(window + 1)) > window
    longest = window
    if is_long:
        longest = min(window - 2 * context, round((settings.max_segment_s or window / RATE) * RATE))
    max_pause = round(settings.max_pause_s * RATE)
    in_pause = False
    while len(view := tape.ahead(longest + max_pause + RATE)):
        at_end = len(view) < longest + max_pause + RATE
        activity = detect_speech(view)
        speech = np.flatnonzero(activity.is_speech) * FRAME  # where each frame of speech starts
        if not settings.skip_silence:
            speech = np.arange(0, len(view), FRAME)
        if not len(speech):
            tape.advance(len(view) if at_end else len(view) - 2 * _PAD)
            in_pause = True
        elif speech[0] > (_PAD + FRAME if in_pause else max(_PAD + FRAME, min(max_pause, longest // 2))):
            tape.advance(int(speech[0]) - _PAD)
            in_pause = False
        else:
            pauses = speech[np.diff(speech, append=len(view)) > max_pause] + FRAME
            in_pause = bool(len(pauses)) and pauses[0] + _PAD <= longest
            if in_pause:
                end = int(pauses[0]) + _PAD
            elif len(view) <= longest:
                end = len(view)
            else:
                latest = max(min(longest, len(view) - _SHORTEST_TAIL), longest * 3 // 4)
                end = _quietest(activity, longest // 2, latest)
            heard = speech[speech < end]
            span = range(int(heard[0]), min(end, int(heard[-1]) + FRAME)) if len(heard) else range(end)
            yield tape.cut(end, span, context if is_long else 0, is_long)


def _quietest(activity: Activity, earliest: int, latest: int) -> int:
    """The middle of the best pause or, in speech without one, the weakest moment."""
    # The long average favours the gap between sentences, the short one finds its quietest part.
    cost = moving(np.mean, activity.loudness_db, 25) + 0.5 * moving(np.mean, activity.loudness_db, 5)
    first = -(-earliest // FRAME)
    last = max(first, latest // FRAME)
    candidates = cost[first : last + 1]
    return (last - int(np.argmin(candidates[::-1]))) * FRAME if len(candidates) else latest


class _Tape:
    """A position in a stream of samples, with a view ahead and a little history behind."""

    def __init__(self, blocks: Iterable[Samples], history: int) -> None:
        self._blocks = iter(blocks)
        self._history = history
        self._held = np.zeros(0, np.float32)
        self._behind = 0  # how many of the held samples lie before the position
        self._position = 0

    def ahead(self, length: int) -> Samples:
        parts, held = [self._held], len(self._held)
        while held < self._behind + length and (block := next(self._blocks, None)) is not None:
            parts.append(block)
            held += len(block)
        if len(parts) > 1:
            self._held = np.concatenate(parts)
        return self._held[self._behind : self._behind + length]

    def advance(self, length: int) -> None:
        self._position += length
        dropped = max(0, self._behind + length - self._history)
        self._held = self._held[dropped:]
        self._behind += length - dropped

    def cut(self, length: int, speech: range, context: int, is_long: bool) -> Chunk:
        self.ahead(length + context)
        before, here = min(context, self._behind), self._position
        chunk = Chunk(
            samples=_audible(self._held[self._behind - before : self._behind + length + context]),
            start=here - before,
            kept=range(here, here + length),
            speech=range(here + speech.start, here + speech.stop),
            of_long_recording=is_long,
        )
        self.advance(length)
        return chunk


def _audible(samples: Samples) -> Samples:
    """Very quiet or over-range audio is brought to the level that models are trained and calibrated on."""
    peak = float(np.abs(samples).max())
    if 0 < peak < _QUIET_PEAK or peak > 4:
        return samples * np.float32(_NORMAL_PEAK / peak)
    return samples
