"""Makes speech sound as if someone else had recorded it somewhere else.

A pruned model keeps only what its calibration needs. Varied speech keeps it fit for voices and rooms that the
recordings lack.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import signal

from stt_workflows.plugin import RATE, Samples

_SPEEDS_PERCENT = (80, 85, 90, 95, 105, 110, 115)  # they shift the pitch too
_REVERBERATION_S = (0.2, 0.7)
_SHORT_TURN_S = (2, 5)
# Levels below the speech, in dB.
_OTHER_VOICE_DB = (5, 20)
_ECHO_DB = (0, 12)
_NOISE_DB = (8, 30)
# How often each change is made.
_OTHER_VOICE_SHARE = 0.3
_ROOM_SHARE = 0.5
_NOISE_SHARE = 0.6
_TELEPHONE_SHARE = 0.25
_SHORT_TURN_SHARE = 0.4

Signal = NDArray[np.floating]


def varied(speech: Samples, other_voice: Samples, random: np.random.Generator) -> Samples:
    x: Signal = signal.resample_poly(speech, 100, int(random.choice(_SPEEDS_PERCENT)))
    if random.random() < _OTHER_VOICE_SHARE:
        x = _mixed(x, np.resize(other_voice, len(x)), random.uniform(*_OTHER_VOICE_DB))
    if random.random() < _ROOM_SHARE:
        x = _mixed(x, _echo(x, random), random.uniform(*_ECHO_DB))
    if random.random() < _NOISE_SHARE:
        dullness = random.uniform(0, 0.98)
        noise = signal.lfilter([1.0], [1.0, -dullness], random.standard_normal(len(x)))
        x = _mixed(x, noise, random.uniform(*_NOISE_DB))
    if random.random() < _TELEPHONE_SHARE:
        x = signal.resample_poly(signal.resample_poly(x, 1, 2), 2, 1)
    if random.random() < _SHORT_TURN_SHARE:
        length = min(len(x), round(RATE * random.uniform(*_SHORT_TURN_S)))
        start = random.integers(len(x) - length + 1)
        x = x[start : start + length]
    return x.astype(np.float32)


def _mixed(speech: Signal, sound: Signal, below_db: float) -> Signal:
    gain = speech.std() / (sound.std() + 1e-9) * 10 ** (-below_db / 20)
    return np.asarray(speech + gain * sound)


def _echo(speech: Signal, random: np.random.Generator) -> Signal:
    """A room's response is taken as noise that dies away by 60 dB."""
    length = round(RATE * random.uniform(*_REVERBERATION_S))
    response = random.standard_normal(length) * np.logspace(0, -3, length)
    return np.asarray(signal.fftconvolve(speech, response)[: len(speech)])
