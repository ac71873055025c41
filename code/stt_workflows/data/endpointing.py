"""Cuts live audio into utterances, looking no further ahead than a short pause.

Where it cuts depends on the audio alone, not on the size or the timing of its blocks.
"""

import numpy as np

from stt_workflows.data.chunk import Chunk, best_cut, normalised_level
from stt_workflows.data.samples import RATE, Samples
from stt_workflows.data.speech_detector import BLIP_FRAMES, FRAME, MAYBE_SPEECH, SURE_SPEECH, SpeechDetector

PAUSE_S = 0.46
_PER_S = RATE // FRAME
# In frames of 20 ms.
_LEAD, _TAIL = 15, 9  # kept before and after the speech
_BREATH = 10
_LONG, _LONGEST = 7 * _PER_S, 11 * _PER_S  # a long utterance ends at any breath, and the longest at its weakest moment


class Endpointer:
    def __init__(self, window: int) -> None:
        """`window` is the most samples that the model takes."""
        self._pause, self._longest = round(PAUSE_S * _PER_S), min(_LONGEST, window // FRAME - 1)
        self._detector = SpeechDetector()
        self._held, self._voice = np.zeros((2, 0), np.float32)  # both from the frame `_held_from`
        self._held_from = self._judged = self._run = self._quiet_from = 0
        self._start = 0  # no utterance reaches back before this
        self._speech: range | None = None  # of the open one

    def shorten_pause(self, pause_s: float | None) -> None:
        """For a caller whose turns end sooner than utterances usually do."""
        self._pause = max(_BREATH, round(min(PAUSE_S, pause_s or PAUSE_S) * _PER_S))

    @property
    def received(self) -> int:
        return self._held_from * FRAME + len(self._held)

    @property
    def speech(self) -> range | None:
        """Of the open utterance so far, in samples."""
        return self._speech and range(self._speech.start * FRAME, self._speech.stop * FRAME)

    @property
    def quiet_s(self) -> float:
        return (self._judged - self._quiet_from) / _PER_S

    @property
    def has_paused(self) -> bool:
        """Unless the speaker goes on, `open_chunk` is now what the utterance will be."""
        return self._speech is not None and self._judged - self._speech.stop >= _TAIL

    @property
    def is_speaking(self) -> bool:
        return self._speech is not None and self._speech.stop == self._judged

    def open_chunk(self) -> Chunk:
        assert self._speech is not None
        return self._chunk(self._speech, min(self._judged, self._speech.stop + _TAIL))

    def feed(self, samples: Samples) -> list[Chunk]:
        """Those that have ended."""
        unneeded = max(0, (self._start if self._speech else self._judged - _LEAD - BLIP_FRAMES) - self._held_from)
        voice = self._detector.feed(samples)
        self._held = np.concatenate([self._held[unneeded * FRAME :], samples])
        self._voice = np.concatenate([self._voice[unneeded:], voice])
        self._held_from += unneeded
        return [ended for probability in voice.tolist() if (ended := self._judge(probability))]

    def flush(self) -> list[Chunk]:
        """Ends the open utterance here. Any audio that follows is heard afresh, from the next whole frame."""
        end = -(-self.received // FRAME)
        ended = [self._chunk(self._speech, min(end, self._speech.stop + _TAIL))] if self._speech else []
        self._detector, self._speech, self._run = SpeechDetector(), None, 0
        self._held, self._voice = self._held[:0], self._voice[:0]
        self._held_from = self._judged = self._start = end
        return ended

    def _judge(self, probability: float) -> Chunk | None:
        self._judged += 1
        self._run = (self._run + 1) * (probability > MAYBE_SPEECH)
        if probability > SURE_SPEECH or self._run > BLIP_FRAMES or (self._run and self._follows_speech()):
            if not self._speech:
                self._start = max(self._start, self._held_from, self._judged - self._run - _LEAD)
            first = self._speech.start if self._speech else max(self._start, self._judged - self._run)
            self._speech, self._quiet_from = range(first, self._judged), self._judged
        if not self._speech:
            return None
        length, pause = self._judged - self._start, self._judged - self._speech.stop
        is_over = pause >= self._pause
        if is_over or (pause >= _BREATH and self._speech.stop - self._start >= min(_LONG, self._longest - 2 * _BREATH)):
            return self._end(self.open_chunk())
        return self._cut() if length >= self._longest else None

    def _follows_speech(self) -> bool:
        return self._speech is not None and self._speech.stop == self._judged - 1

    def _cut(self) -> Chunk:
        assert self._speech is not None
        speech, whole = self._speech, self._chunk(self._speech, self._judged)
        length = len(whole.samples)
        cut = self._start + best_cut(whole.samples, whole.voice, length * 2 // 5, length * 19 // 20) // FRAME
        ended = self._end(self._chunk(range(speech.start, min(cut, speech.stop)), cut))
        self._speech = range(cut, speech.stop) or None
        return ended

    def _end(self, chunk: Chunk) -> Chunk:
        self._start, self._speech = chunk.kept.stop // FRAME, None
        return chunk

    def _chunk(self, speech: range, stop: int) -> Chunk:
        begin, end = self._start - self._held_from, stop - self._held_from
        samples = self._held[begin * FRAME : end * FRAME]  # the detector judges a frame by its middle
        samples = normalised_level(np.pad(samples, (0, (end - begin) * FRAME - len(samples))))
        kept, spoken = (range(each.start * FRAME, each.stop * FRAME) for each in (range(self._start, stop), speech))
        voice = np.pad(voice := self._voice[begin:end], (0, end - begin - len(voice)), mode="edge")
        return Chunk(samples, kept.start, kept, spoken, detected=voice)
