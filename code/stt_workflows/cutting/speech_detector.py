"""Says how likely each 20 ms is to hold speech, from that audio and what came before it.

Silero's network decides. It is given audio without mains hum and at a level that it knows, since it misses speech
otherwise. docs/performance.md has the measurements.
"""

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
_KNOWN_LEVELS = (0.02, 0.5)  # RMS of the loudest recent frames
_MOST_GAIN = 300
_RELEASE = 0.96  # for each frame: 11 dB a second
_CLICK_FRAMES = 5
_TO_COME_TO_REST = 10 * RATE
_MOST_AT_ONCE = 512 * network.FRAME


class SpeechDetector:
    """Follows one recording."""

    def __init__(self) -> None:
        self._network = network.Silero()
        self._held = np.zeros(_HUM_PERIOD + network.CONTEXT, np.float32)  # so much of the past, then what is new
        self._levels, self._envelope = np.zeros(_CLICK_FRAMES - 1, np.float32), 0.0
        self._judged = self._silent_for = 0

    def feed(self, samples: Samples, is_last: bool = False) -> NDArray[np.float32]:
        """The probabilities of the frames that are now complete, which is all of them at the last."""
        past, first = _HUM_PERIOD + network.CONTEXT, self._judged
        held = np.concatenate([self._held, samples])
        received = first + len(held) - past
        if is_last:
            held = np.pad(held, (0, FRAME + -(received + FRAME) % network.FRAME))
        length = (len(held) - past) // network.FRAME * network.FRAME
        pieces = [
            self._probabilities(held[start : past + min(length, start + _MOST_AT_ONCE)])
            for start in range(0, length, _MOST_AT_ONCE)
        ]
        self._held, self._judged = held[length:], first + length
        middles = np.arange(first + (FRAME // 2 - first) % FRAME, self._judged, FRAME)
        middles = middles[middles - FRAME // 2 < received]
        return np.concatenate([np.zeros(0, np.float32), *pieces])[(middles - first) // network.FRAME]

    def _probabilities(self, held: Samples) -> NDArray[np.float32]:
        """In digital silence the network comes to rest, and is then not run. Hours of it fit in a tiny file."""
        length, is_silent = len(held) - _HUM_PERIOD - network.CONTEXT, not held.any()
        is_at_rest = is_silent and self._silent_for >= _TO_COME_TO_REST
        self._silent_for = (self._silent_for + length) * is_silent
        if is_at_rest:
            return np.zeros(length // network.FRAME, np.float32)
        return self._network.probabilities(self._prepared(held))

    def _prepared(self, held: Samples) -> Samples:
        """[frames, samples], as the network takes them."""
        plain, without_hum = (
            sliding_window_view(each, network.CONTEXT + network.FRAME)[:: network.FRAME]
            for each in (held[_HUM_PERIOD:], held[_HUM_PERIOD:] - held[:-_HUM_PERIOD])
        )
        has_hum = _rms(without_hum) < _HUM_REMAINDER * _rms(plain)
        frames = np.where(has_hum[:, None], without_hum, plain)
        frames *= self._gains(_rms(frames))[:, None]
        return np.asarray(np.clip(frames, -1, 1, out=frames))

    def _gains(self, levels: NDArray[np.float32]) -> NDArray[np.float32]:
        recent = np.concatenate([self._levels, levels])
        self._levels = recent[len(levels) :]
        without_clicks = np.sort(sliding_window_view(recent, _CLICK_FRAMES))[:, _CLICK_FRAMES // 2]
        decay = _RELEASE ** np.arange(1, len(levels) + 1)
        envelope = np.maximum.accumulate(np.maximum(without_clicks / decay, self._envelope)) * decay
        self._envelope = float(envelope[-1])
        gains = np.clip(envelope, *_KNOWN_LEVELS) / (envelope + 1e-12)
        # The envelope lags behind an onset, which must not be raised until it clips.
        return np.asarray(np.minimum(gains, np.clip(_KNOWN_LEVELS[0] / (levels + 1e-12), 1, _MOST_GAIN)), np.float32)


def detect_speech(samples: Samples) -> NDArray[np.float32]:
    return SpeechDetector().feed(samples, is_last=True)


def may_be_speech(voice: NDArray[np.float32]) -> NDArray[np.bool_]:
    """The frames to keep. The onset of any sound gives a blip of some probability, which does not count."""
    lasting = sliding_window_view(np.pad(voice > MAYBE_SPEECH, BLIP_FRAMES), BLIP_FRAMES + 1).all(axis=1)
    return np.asarray(sliding_window_view(lasting, BLIP_FRAMES + 1).any(axis=1) | (voice > SURE_SPEECH))


def _rms(frames: Samples) -> NDArray[np.float32]:
    return np.asarray(np.sqrt(np.einsum("fs,fs->f", frames, frames) / frames.shape[1]))
