"""Cuts a recording of any length into chunks that fit a model, holding only about one at a time."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from stt_workflows.data.chunk import Chunk, best_cut, frame_power, normalised_level, speech_in
from stt_workflows.data.notices import Notice, Notices
from stt_workflows.data.samples import RATE, Samples
from stt_workflows.data.speech_detector import FRAME, SpeechDetector, may_be_speech
from stt_workflows.model.manifest import Segmentation

_PAD = RATE // 2  # kept on each side of speech, for soft consonants that the detector misses
_SHORTEST_TAIL = 2 * RATE
_DETECTOR_LAG = 2 * FRAME
_AUDIBLE_POWER = 1e-5  # -50 dB of full scale
_SHORTEST_SOUND = RATE


class Segmenter:
    """Takes samples as they arrive, and gives each chunk once it has seen far enough past it.

    A chunk has at most `window` samples, of which up to `overlap` at each end belong to a neighbour.
    """

    def __init__(self, window: int, settings: Segmentation, overlap: int = 0, notices: Notices | None = None) -> None:
        self._window, self._settings, self._overlap = window, settings, overlap // FRAME * FRAME
        self._max_pause = round(settings.max_pause_s * RATE)
        self._detector, self._notices = SpeechDetector(), notices or Notices()
        self._held, self._voice = np.zeros((2, 0), np.float32)  # both from `_held_from`
        self._new: list[Samples] = []
        self._held_from = self._position = self._received = self._skipped_from = self._skipped_sound = 0
        self._in_pause = False

    def feed(self, samples: Samples) -> list[Chunk]:
        self._new.append(samples)
        self._received += len(samples)
        needed = self._look_ahead + self._overlap + _DETECTOR_LAG
        if not self._is_long or self._received - self._position < needed:
            return []
        self._take_in(is_last=False)
        return list(self._cut_while(needed))

    def chunks(self, blocks: Iterable[Samples]) -> Iterator[Chunk]:
        """Of a whole recording."""
        for block in blocks:
            yield from self.feed(block)
        yield from self.finish()

    def finish(self) -> list[Chunk]:
        self._take_in(is_last=True)
        chunks = list(self._cut_while(1))
        self._note_skipped()
        return chunks

    @property
    def _is_long(self) -> bool:
        return self._received > self._window

    @property
    def _longest(self) -> int:
        wanted = round((self._settings.max_segment_s or self._window / RATE) * RATE)
        return min(self._window - 2 * self._overlap, wanted) if self._is_long else self._window

    @property
    def _look_ahead(self) -> int:
        return -(-(self._longest + self._max_pause + RATE) // FRAME) * FRAME

    def _take_in(self, is_last: bool) -> None:
        """What lies more than the overlap before the position is not needed again, and is dropped."""
        new, self._new = np.concatenate([self._held[:0], *self._new]), []
        dropped = max(0, self._position - self._overlap - self._held_from)
        self._held = np.concatenate([self._held[dropped:], new])
        self._voice = np.concatenate([self._voice[dropped // FRAME :], self._detector.feed(new, is_last)])
        self._held_from += dropped

    def _cut_while(self, samples_ahead: int) -> Iterator[Chunk]:
        while self._received - self._position >= samples_ahead:
            view, voice = self._between(self._position, self._position + self._look_ahead)
            is_kept = may_be_speech(voice) | (not self._settings.skip_silence)
            speech = np.flatnonzero(is_kept) * FRAME  # where each frame of speech starts
            longest_lead = max(_PAD + FRAME, 0 if self._in_pause else min(self._max_pause, self._longest // 2))
            if not len(speech):
                self._skip(view if len(view) < self._look_ahead else view[: -2 * _PAD])
                self._in_pause = True
            elif speech[0] > longest_lead:
                self._skip(view[: speech[0] - _PAD])
                self._in_pause = False
            else:
                self._note_skipped()
                yield self._chunk(self._length(view, voice, speech))

    def _length(self, view: Samples, voice: NDArray[np.float32], speech: NDArray[np.intp]) -> int:
        """To the first long pause, else to the end of the recording, else to the best place in the speech."""
        longest, seen = self._longest, len(view)
        pauses = speech[np.diff(speech, append=seen) > self._max_pause] + FRAME
        self._in_pause = bool(len(pauses)) and pauses[0] + _PAD <= longest
        if self._in_pause:
            return int(pauses[0]) + _PAD
        if seen <= longest:
            return seen
        return best_cut(view, voice, longest // 2, max(min(longest, seen - _SHORTEST_TAIL), longest * 3 // 4))

    def _chunk(self, length: int) -> Chunk:
        kept, overlap = range(self._position, self._position + length), self._overlap * self._is_long
        start, self._position, self._skipped_from = max(0, kept.start - overlap), kept.stop, kept.stop
        samples, voice = self._between(start, kept.stop + overlap)
        speech = speech_in(kept, self._between(kept.start, kept.stop)[1]) if self._settings.skip_silence else kept
        return Chunk(normalised_level(samples), start, kept, speech, self._is_long, voice)

    def _between(self, start: int, stop: int) -> tuple[Samples, NDArray[np.float32]]:
        begin, end = start - self._held_from, stop - self._held_from
        return self._held[begin:end], self._voice[begin // FRAME : -(-end // FRAME)]

    def _skip(self, samples: Samples) -> None:
        self._position += len(samples)
        if samples.any():
            self._skipped_sound += int((frame_power(samples) > _AUDIBLE_POWER).sum()) * FRAME

    def _note_skipped(self) -> None:
        if self._skipped_sound >= _SHORTEST_SOUND:
            self._notices.add(Notice(self._skipped_from / RATE, self._position / RATE, "not_speech"))
        self._skipped_sound = 0
