"""Cuts live audio into utterances. It looks no further ahead than a short pause.

Where it cuts depends on the audio alone, not on the size or the timing of its blocks.
"""

import math

import numpy as np

from stt_workflows.audio.samples import RATE, Samples
from stt_workflows.cutting.chunk import Chunk
from stt_workflows.cutting.levels import best_cut, normalised_level
from stt_workflows.cutting.speech_buffer import SpeechBuffer
from stt_workflows.cutting.speech_detector import BLIP_FRAMES, FRAME, FRAME_S, MAYBE_SPEECH, SURE_SPEECH

PAUSE_S = 0.46
"""A pause of this length ends an utterance."""

# Lengths are in samples.
_LEAD = 15 * FRAME  # kept before the speech
_TAIL = 9 * FRAME  # and after it
_BLIP = BLIP_FRAMES * FRAME
_BREATH = 10 * FRAME
_LONG_UTTERANCE = 7 * RATE  # it ends at any breath
_LONGEST_UTTERANCE = 11 * RATE  # it ends at its weakest moment, between these shares of its length
_EARLIEST_CUT_SHARE = 0.4
_LATEST_CUT_SHARE = 0.95


class Endpointer:
    def __init__(self, window: int) -> None:
        """`window` is the most samples that the model takes."""
        self._longest = min(_LONGEST_UTTERANCE, (window // FRAME - 1) * FRAME)
        self._long = min(_LONG_UTTERANCE, self._longest - 2 * _BREATH)
        self._ending_pause = round(PAUSE_S / FRAME_S) * FRAME
        self._buffer = SpeechBuffer()
        self._position = 0  # the end of the last frame that the detector has judged
        self._possible_speech = 0  # how long the frames up to there have looked like speech
        self._quiet_from = 0
        self._utterance_start = 0  # with no utterance open, the earliest that the next may start
        self.speech: range | None = None
        """The speech of the open utterance so far."""

    def shorten_pause(self, pause_s: float | None) -> None:
        """For a caller whose turns end sooner than utterances usually do."""
        frames = round(min(PAUSE_S, pause_s or PAUSE_S) / FRAME_S)
        self._ending_pause = max(_BREATH, frames * FRAME)

    @property
    def received(self) -> int:
        return self._buffer.received

    @property
    def quiet_s(self) -> float:
        return (self._position - self._quiet_from) / RATE

    @property
    def has_paused(self) -> bool:
        """Unless the speaker goes on, `open_chunk` is now what the utterance will be."""
        return self.speech is not None and self._position - self.speech.stop >= _TAIL

    @property
    def is_speaking(self) -> bool:
        return self.speech is not None and self.speech.stop == self._position

    def open_chunk(self) -> Chunk:
        """The open utterance so far."""
        assert self.speech is not None
        return self._chunk(self.speech, min(self._position, self.speech.stop + _TAIL))

    def feed(self, samples: Samples) -> list[Chunk]:
        """Returns the utterances that have ended."""
        earliest_next_start = self._position - _BLIP - _LEAD
        self._buffer.forget_before(self._utterance_start if self.speech else earliest_next_start)
        self._buffer.append(samples)
        ended = []
        for probability in self._buffer.detect().tolist():
            self._take_frame(probability)
            utterance = self._end_utterance_if_due()
            if utterance:
                ended.append(utterance)
        return ended

    def flush(self) -> list[Chunk]:
        """Ends the open utterance here. Any audio that follows is heard afresh, from the next whole frame."""
        end = math.ceil(self.received / FRAME) * FRAME
        ended = []
        if self.speech:
            ended.append(self._chunk(self.speech, min(end, self.speech.stop + _TAIL)))
        self._buffer = SpeechBuffer(end)
        self._position = end
        self._utterance_start = end
        self._possible_speech = 0
        self.speech = None
        return ended

    def _take_frame(self, probability: float) -> None:
        """Opens an utterance, or extends its speech, if the next frame is speech."""
        was_speaking = self.is_speaking
        self._position += FRAME
        if probability <= MAYBE_SPEECH:
            self._possible_speech = 0
            return
        self._possible_speech += FRAME
        is_speech = probability > SURE_SPEECH or self._possible_speech > _BLIP or was_speaking
        if not is_speech:
            return
        if self.speech:
            speech_start = self.speech.start
        else:
            onset = self._position - self._possible_speech
            self._utterance_start = max(self._utterance_start, self._buffer.start, onset - _LEAD)
            speech_start = max(self._utterance_start, onset)
        self.speech = range(speech_start, self._position)
        self._quiet_from = self._position

    def _end_utterance_if_due(self) -> Chunk | None:
        if not self.speech:
            return None
        is_long = self.speech.stop - self._utterance_start >= self._long
        ending_pause = _BREATH if is_long else self._ending_pause
        if self._position - self.speech.stop >= ending_pause:
            utterance = self.open_chunk()
            self._utterance_start = utterance.kept.stop
            self.speech = None
            return utterance
        if self._position - self._utterance_start >= self._longest:
            return self._cut_at_weakest_moment(self.speech)
        return None

    def _cut_at_weakest_moment(self, speech: range) -> Chunk:
        """What follows the cut stays open."""
        whole = self._chunk(speech, self._position)
        length = len(whole.samples)
        earliest = int(_EARLIEST_CUT_SHARE * length)
        latest = int(_LATEST_CUT_SHARE * length)
        cut = whole.start + best_cut(whole.samples, whole.voice, earliest, latest)
        utterance = self._chunk(range(speech.start, min(cut, speech.stop)), cut)
        self._utterance_start = cut
        self.speech = range(cut, speech.stop) if cut < speech.stop else None
        return utterance

    def _chunk(self, speech: range, stop: int) -> Chunk:
        kept = range(self._utterance_start, stop)
        samples = self._buffer.samples(kept.start, kept.stop)
        voice = self._buffer.voice(kept.start, kept.stop)
        # The detector judges a frame by its middle, so the last frame may lack its end, or its probability.
        samples = np.pad(samples, (0, len(kept) - len(samples)))
        voice = np.pad(voice, (0, len(kept) // FRAME - len(voice)), mode="edge")
        return Chunk(normalised_level(samples), kept.start, kept, speech, detected=voice)
