"""Cuts a recording with sherpa-onnx's own speech detector, as an app does.

The examples in docs/examples/sherpa cut in just this way, so that they give the transcripts that were measured. Change
them with this file. All lengths are in samples.
"""

import itertools
import math
from pathlib import Path
from typing import Any

import numpy as np
import sherpa_onnx

from stt_workflows.plugin import RATE, Chunk, Cutter, Samples

_FRAME = 512  # the detector must be given one at a time
_PAD = RATE // 2  # kept on each side of speech, for soft sounds that the detector misses
_DETECTOR_LAG = RATE  # it reports the start of speech less than this late
_VOICE_FRAME = RATE // 50


class Detectors:
    """Loading one would add a twentieth to a short clip's time, so they are used again."""

    def __init__(self, file: Path, longest_piece: int) -> None:
        silero = sherpa_onnx.SileroVadModelConfig(
            model=str(file),
            threshold=0.3,
            min_silence_duration=0.25,
            min_speech_duration=0.1,
            max_speech_duration=0.75 * longest_piece / RATE,
        )
        self._config = sherpa_onnx.VadModelConfig(silero_vad=silero, sample_rate=RATE)
        self._idle: list[Any] = []

    def take(self) -> Any:
        try:
            return self._idle.pop()
        except IndexError:
            return sherpa_onnx.VoiceActivityDetector(self._config, buffer_size_in_seconds=120)

    def give_back(self, detector: Any) -> None:
        detector.reset()
        self._idle.append(detector)


class SherpaCutter(Cutter):
    """A short recording stays whole. In a longer one, stretches of speech are joined into pieces."""

    def __init__(self, detectors: Detectors, longest_piece: int, longest_pause: int) -> None:
        self._detectors = detectors
        self._detector = detectors.take()
        self._longest_piece = longest_piece
        self._longest_pause = longest_pause
        self._samples = np.zeros(0, np.float32)
        self._first = 0  # the position of `_samples` in the recording
        self._detected = 0  # all before it has been given to the detector
        self._piece: range | None = None  # the one that is growing, up to the end of its last speech

    def feed(self, samples: Samples) -> list[Chunk]:
        self._samples = np.concatenate([self._samples, samples])
        if not self._is_long:
            return []
        chunks = []
        while self._received - self._detected >= _FRAME:
            self._detect_frame()
            chunks += self._take_speech()
        return chunks + self._let_go_in_a_pause()

    def finish(self) -> list[Chunk]:
        if self._is_long:
            self._detector.flush()
            chunks = self._take_speech() + self._end_piece(at_the_latest=self._received)
        else:
            chunks = [self._chunk(0, self._received)] if self._has_speech() else []
        self._detectors.give_back(self._detector)
        return chunks

    @property
    def _received(self) -> int:
        return self._first + len(self._samples)

    @property
    def _is_long(self) -> bool:
        return self._received > self._longest_piece

    def _detect_frame(self) -> None:
        start = self._detected - self._first
        self._detector.accept_waveform(self._samples[start : start + _FRAME])
        self._detected += _FRAME

    def _has_speech(self) -> bool:
        """Whisper would make up words for silence."""
        while self._received - self._detected >= _FRAME:
            self._detect_frame()
            if self._detector.is_speech_detected():
                return True
        return False

    def _take_speech(self) -> list[Chunk]:
        chunks = []
        while not self._detector.empty():
            speech = self._detector.front
            chunks += self._add_speech(speech.start, speech.start + len(speech.samples))
            self._detector.pop()
        return chunks

    def _add_speech(self, start: int, end: int) -> list[Chunk]:
        piece = self._piece
        if piece is None:
            self._piece = range(max(0, start - _PAD), end)
            return []
        if start - piece.stop <= self._longest_pause and end + _PAD - piece.start <= self._longest_piece:
            self._piece = range(piece.start, end)
            return []
        middle_of_pause = (piece.stop + start) // 2
        chunks = self._end_piece(at_the_latest=middle_of_pause)
        self._piece = range(max(middle_of_pause, start - _PAD), end)
        return chunks

    def _end_piece(self, at_the_latest: int) -> list[Chunk]:
        """Speech that went on for too long without a pause is cut into equal parts."""
        if self._piece is None:
            return []
        start = self._piece.start
        length = min(self._piece.stop + _PAD, at_the_latest) - start
        self._piece = None
        parts = math.ceil(length / self._longest_piece)
        edges = [start + length * part // parts for part in range(parts + 1)]
        return [self._chunk(*span) for span in itertools.pairwise(edges)]

    def _let_go_in_a_pause(self) -> list[Chunk]:
        """This changes no cut. It only keeps the memory from growing with the recording."""
        chunks = []
        is_in_pause = not self._detector.is_speech_detected()
        no_speech_before = self._detected - _DETECTOR_LAG
        if is_in_pause and self._piece and no_speech_before - self._piece.stop > self._longest_pause:
            chunks = self._end_piece(at_the_latest=self._received)
        if self._piece:
            self._forget_before(self._piece.start)
        elif is_in_pause:
            self._forget_before(max(self._first, no_speech_before - _PAD))
        return chunks

    def _forget_before(self, position: int) -> None:
        self._samples = self._samples[position - self._first :]
        self._first = position

    def _chunk(self, start: int, end: int) -> Chunk:
        kept = range(start, end)
        all_speech = np.ones(math.ceil(len(kept) / _VOICE_FRAME), np.float32)  # so that our own detector does not run
        samples = self._samples[start - self._first : end - self._first]
        return Chunk(samples, start, kept, kept, self._is_long, all_speech)
