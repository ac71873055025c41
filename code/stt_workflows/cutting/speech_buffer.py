"""The audio that a cutter has not finished with, and how likely each frame of it is to be speech."""

import math

import numpy as np
from numpy.typing import NDArray

from stt_workflows.audio.samples import Samples
from stt_workflows.cutting.speech_detector import FRAME, SpeechDetector


class SpeechBuffer:
    """Positions count samples from the start of the recording. All but its end are multiples of a frame."""

    def __init__(self, start: int = 0) -> None:
        self.start = start
        """The position of the first sample that is still held."""
        self.received = start
        self._detector = SpeechDetector()
        self._samples = np.zeros(0, np.float32)
        self._voice = np.zeros(0, np.float32)
        self._undetected: list[Samples] = []

    def append(self, samples: Samples) -> None:
        self._undetected.append(samples)
        self.received += len(samples)

    def detect(self, is_last: bool = False) -> NDArray[np.float32]:
        """Runs the detector on what has been appended. Returns the probabilities of the frames that are new."""
        new_samples = np.concatenate([np.zeros(0, np.float32), *self._undetected])
        self._undetected = []
        new_voice = self._detector.feed(new_samples, is_last)
        self._samples = np.concatenate([self._samples, new_samples])
        self._voice = np.concatenate([self._voice, new_voice])
        return new_voice

    def samples(self, start: int, stop: int) -> Samples:
        return self._samples[start - self.start : stop - self.start]

    def voice(self, start: int, stop: int) -> NDArray[np.float32]:
        first_frame = (start - self.start) // FRAME
        stop_frame = math.ceil((stop - self.start) / FRAME)
        return self._voice[first_frame:stop_frame]

    def forget_before(self, position: int) -> None:
        count = max(0, position - self.start)
        self._samples = self._samples[count:]
        self._voice = self._voice[count // FRAME :]
        self.start += count
