"""Says how likely each 20 ms is to hold speech, from that audio and what came before it.

Silero's network decides. It is given audio without mains hum and at a level that it knows, since it misses speech
otherwise. docs/performance.md has the measurements.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from stt_workflows.audio.samples import RATE, Samples
from stt_workflows.cutting.silero import network

FRAME = 320  # samples: 20 ms, which is also the models' stride
FRAME_S = FRAME / RATE
MAYBE_SPEECH = 0.1  # far below Silero's own 0.5: skipping speech is worse than passing noise
SURE_SPEECH = 0.5
BLIP_FRAMES = 4  # the onset of any sound may look like speech for so long

_HUM_PERIOD = RATE // 10  # a whole number of cycles of 50 Hz, 60 Hz, their harmonics, and a 1 kHz test tone
_HUM_REMAINDER = 0.3  # where taking it away leaves less than this share of the level, it was hum
_LOWEST_KNOWN_LEVEL = 0.02  # RMS of the loudest recent frames
_HIGHEST_KNOWN_LEVEL = 0.5
_MOST_GAIN = 300
_RELEASE = 0.96  # for each frame: 11 dB a second
_CLICK_FRAMES = 5
_TO_COME_TO_REST = 10 * RATE  # samples of digital silence, after which the network's state no longer changes
_MOST_AT_ONCE = 512 * network.FRAME  # samples, which bounds the memory for a long block
_HISTORY = _HUM_PERIOD + network.CONTEXT  # samples before a frame that are needed to judge it


class SpeechDetector:
    """Follows one recording. The network's frames last 32 ms, and ours 20 ms."""

    def __init__(self) -> None:
        self._network = network.Silero()
        self._held = np.zeros(_HISTORY, np.float32)  # the history, and then the samples that are not judged yet
        self._samples_judged = 0
        self._levels = np.zeros(_CLICK_FRAMES - 1, np.float32)
        self._envelope = 0.0
        self._silent_for = 0

    def feed(self, samples: Samples, is_last: bool = False) -> NDArray[np.float32]:
        """Returns the probabilities of the frames that can now be judged. With `is_last`, that is all that are left."""
        held = np.concatenate([self._held, samples])
        start = self._samples_judged
        received = start + len(held) - _HISTORY
        if is_last:
            padded_end = math.ceil((received + FRAME) / network.FRAME) * network.FRAME
            held = np.pad(held, (0, padded_end - received))
        length = (len(held) - _HISTORY) // network.FRAME * network.FRAME

        batches = [np.zeros(0, np.float32)]
        for offset in range(0, length, _MOST_AT_ONCE):
            stop = min(length, offset + _MOST_AT_ONCE)
            batches.append(self._probabilities(held[offset : _HISTORY + stop]))
        self._held = held[length:]
        self._samples_judged = start + length

        # Each of our frames takes the probability of the network's frame in which its middle lies.
        first_frame = math.ceil((start - FRAME // 2) / FRAME)
        frame_starts = np.arange(first_frame * FRAME, received, FRAME)
        middles = frame_starts + FRAME // 2
        middles = middles[middles < self._samples_judged]
        return np.concatenate(batches)[(middles - start) // network.FRAME]

    def _probabilities(self, held: Samples) -> NDArray[np.float32]:
        """In digital silence the network comes to rest, and is then not run. Hours of it fit in a tiny file."""
        length = len(held) - _HISTORY
        is_silent = not held.any()
        is_at_rest = is_silent and self._silent_for >= _TO_COME_TO_REST
        self._silent_for = self._silent_for + length if is_silent else 0
        if is_at_rest:
            return np.zeros(length // network.FRAME, np.float32)
        return self._network.probabilities(self._prepared(held))

    def _prepared(self, held: Samples) -> Samples:
        """[frames, samples], as the network takes them."""
        plain = _network_frames(held[_HUM_PERIOD:])
        without_hum = _network_frames(held[_HUM_PERIOD:] - held[:-_HUM_PERIOD])  # what repeats exactly cancels out
        has_hum = _rms(without_hum) < _HUM_REMAINDER * _rms(plain)
        frames = np.where(has_hum[:, None], without_hum, plain)
        frames *= self._gains(_rms(frames))[:, None]
        return np.asarray(np.clip(frames, -1, 1, out=frames))

    def _gains(self, levels: NDArray[np.float32]) -> NDArray[np.float32]:
        """For each frame, the gain that brings the envelope of the recent levels to a level that the network knows."""
        recent = np.concatenate([self._levels, levels])
        self._levels = recent[len(levels) :]
        without_clicks = np.sort(sliding_window_view(recent, _CLICK_FRAMES))[:, _CLICK_FRAMES // 2]  # the median
        # For all frames at once: envelope = max(level, the last frame's envelope * _RELEASE).
        decay = _RELEASE ** np.arange(1, len(levels) + 1)
        envelope = np.maximum.accumulate(np.maximum(without_clicks / decay, self._envelope)) * decay
        self._envelope = float(envelope[-1])
        gains = np.clip(envelope, _LOWEST_KNOWN_LEVEL, _HIGHEST_KNOWN_LEVEL) / (envelope + 1e-12)
        # The envelope lags behind an onset, which must not be raised until it clips.
        most_gains = np.clip(_LOWEST_KNOWN_LEVEL / (levels + 1e-12), 1, _MOST_GAIN)
        return np.asarray(np.minimum(gains, most_gains), np.float32)


def detect_speech(samples: Samples) -> NDArray[np.float32]:
    return SpeechDetector().feed(samples, is_last=True)


def may_be_speech(voice: NDArray[np.float32]) -> NDArray[np.bool_]:
    """The frames to keep. The onset of any sound gives a blip of some probability, which does not count."""
    run_length = BLIP_FRAMES + 1
    is_possible = np.pad(voice > MAYBE_SPEECH, BLIP_FRAMES)
    opens_a_run = sliding_window_view(is_possible, run_length).all(axis=1)
    is_in_a_run = sliding_window_view(opens_a_run, run_length).any(axis=1)
    return np.asarray(is_in_a_run | (voice > SURE_SPEECH))


def _network_frames(samples: Samples) -> Samples:
    return sliding_window_view(samples, network.CONTEXT + network.FRAME)[:: network.FRAME]


def _rms(frames: Samples) -> NDArray[np.float32]:
    return np.asarray(np.sqrt(np.einsum("fs,fs->f", frames, frames) / frames.shape[1]))
