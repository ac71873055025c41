"""Cuts a recording into chunks that fit a model. It looks a whole chunk ahead, to find the best pause."""

import math

import numpy as np
from numpy.typing import NDArray

from stt_workflows.audio.samples import RATE, Samples
from stt_workflows.cutting.chunk import Chunk, speech_in
from stt_workflows.cutting.cutter import Cutter
from stt_workflows.cutting.levels import best_cut, frame_power, normalised_level
from stt_workflows.cutting.speech_buffer import SpeechBuffer
from stt_workflows.cutting.speech_detector import FRAME, may_be_speech
from stt_workflows.model.manifest import Segmentation
from stt_workflows.transcript.notices import Notice, Notices

# Lengths are in samples.
_PAD = RATE // 2  # kept on each side of speech, for soft consonants that the detector misses
_SHORTEST_LAST_CHUNK = 2 * RATE
_DETECTOR_LAG = 2 * FRAME
_SHORTEST_NOTICED_SOUND = RATE
_AUDIBLE_POWER = 1e-5  # -50 dB of full scale

# The search for a cut, in shares of the longest chunk.
_EARLIEST_CUT_SHARE = 0.5
_ALWAYS_SEARCHED_SHARE = 0.75  # even if the recording's last chunk may then be very short


class Segmenter(Cutter):
    """Takes samples as they arrive, and gives each chunk once it has seen far enough past it.

    A chunk has at most `window` samples, of which up to `overlap` at each end belong to a neighbour.
    """

    def __init__(self, window: int, settings: Segmentation, overlap: int = 0, notices: Notices | None = None) -> None:
        self._window = window
        self._settings = settings
        self._overlap = overlap // FRAME * FRAME
        self._max_pause = round(settings.max_pause_s * RATE)
        self._notices = notices or Notices()
        self._buffer = SpeechBuffer()
        self._position = 0  # all before it has been given as chunks, or skipped
        self._is_in_long_pause = False
        self._skipped_from = 0
        self._audible_skipped = 0

    def feed(self, samples: Samples) -> list[Chunk]:
        self._buffer.append(samples)
        needed = self._look_ahead + self._overlap + _DETECTOR_LAG
        if not self._is_long or self._uncut < needed:
            return []
        self._buffer.forget_before(self._position - self._overlap)
        self._buffer.detect()
        chunks: list[Chunk] = []
        while self._uncut >= needed:
            chunks += self._cut_or_skip()
        return chunks

    def finish(self) -> list[Chunk]:
        self._buffer.detect(is_last=True)
        chunks: list[Chunk] = []
        while self._uncut:
            chunks += self._cut_or_skip()
        self._report_skipped_sound()
        return chunks

    @property
    def _uncut(self) -> int:
        return self._buffer.received - self._position

    @property
    def _is_long(self) -> bool:
        return self._buffer.received > self._window

    @property
    def _longest_chunk(self) -> int:
        if not self._is_long:
            return self._window
        longest = self._window - 2 * self._overlap
        if self._settings.max_segment_s:
            return min(longest, round(self._settings.max_segment_s * RATE))
        return longest

    @property
    def _look_ahead(self) -> int:
        """Far enough to tell whether a pause at the end of the longest chunk is a long one."""
        length = self._longest_chunk + self._max_pause + RATE
        return math.ceil(length / FRAME) * FRAME

    @property
    def _longest_lead(self) -> int:
        """The most silence that a chunk may open with."""
        if self._is_in_long_pause:
            return _PAD + FRAME
        return max(_PAD + FRAME, min(self._max_pause, self._longest_chunk // 2))

    def _cut_or_skip(self) -> list[Chunk]:
        """Moves on by one chunk, or over silence, which gives none."""
        stop = self._position + self._look_ahead
        ahead = self._buffer.samples(self._position, stop)
        voice = self._buffer.voice(self._position, stop)
        is_speech = may_be_speech(voice) if self._settings.skip_silence else np.ones(len(voice), bool)
        speech_starts = np.flatnonzero(is_speech) * FRAME  # of each frame of speech, from the position
        if not len(speech_starts):
            has_ended = len(ahead) < self._look_ahead
            room_for_a_lead = 2 * _PAD  # speech may begin right after what has been seen
            self._skip(ahead if has_ended else ahead[:-room_for_a_lead])
            self._is_in_long_pause = True
            return []
        if speech_starts[0] > self._longest_lead:
            self._skip(ahead[: speech_starts[0] - _PAD])
            self._is_in_long_pause = False
            return []
        self._report_skipped_sound()
        length = self._length_to_long_pause(speech_starts, len(ahead))
        self._is_in_long_pause = length is not None
        return [self._take_chunk(length or self._length_to_best_cut(ahead, voice))]

    def _length_to_long_pause(self, speech_starts: NDArray[np.intp], seen: int) -> int | None:
        """None if no long pause comes in time."""
        until_next_speech = np.diff(speech_starts, append=seen)
        pause_starts = speech_starts[until_next_speech > self._max_pause] + FRAME
        if len(pause_starts) and pause_starts[0] + _PAD <= self._longest_chunk:
            return int(pause_starts[0]) + _PAD
        return None

    def _length_to_best_cut(self, ahead: Samples, voice: NDArray[np.float32]) -> int:
        longest = self._longest_chunk
        if len(ahead) <= longest:
            return len(ahead)
        earliest = int(_EARLIEST_CUT_SHARE * longest)
        latest = min(longest, len(ahead) - _SHORTEST_LAST_CHUNK)
        latest = max(latest, int(_ALWAYS_SEARCHED_SHARE * longest))
        return best_cut(ahead, voice, earliest, latest)

    def _take_chunk(self, length: int) -> Chunk:
        kept = range(self._position, self._position + length)
        self._position = kept.stop
        self._skipped_from = kept.stop
        overlap = self._overlap if self._is_long else 0
        start = max(0, kept.start - overlap)
        samples = normalised_level(self._buffer.samples(start, kept.stop + overlap))
        voice = self._buffer.voice(start, kept.stop + overlap)
        speech = kept
        if self._settings.skip_silence:
            speech = speech_in(kept, self._buffer.voice(kept.start, kept.stop))
        return Chunk(samples, start, kept, speech, self._is_long, voice)

    def _skip(self, samples: Samples) -> None:
        self._position += len(samples)
        if samples.any():
            audible_frames = np.count_nonzero(frame_power(samples) > _AUDIBLE_POWER)
            self._audible_skipped += int(audible_frames) * FRAME

    def _report_skipped_sound(self) -> None:
        if self._audible_skipped >= _SHORTEST_NOTICED_SOUND:
            self._notices.add(Notice(self._skipped_from / RATE, self._position / RATE, "not_speech"))
        self._audible_skipped = 0
