"""Finds speech by the way it rises and falls, whatever its level.

Syllables are bumps of energy shorter than a second or so. Noise, hum and tones hold their level, and
when they start or stop that is a step, not a bump. docs/audio.md compares this with other detectors.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from stt_workflows.data.audio import Samples

FRAME = 320  # samples: 20 ms
_WINDOW = np.hanning(513)[:512].astype(np.float32)
# FFT bins of 31.25 Hz. Each band is wide enough for steady noise to stay steady in it.
_BAND_EDGES = np.array([4, 12, 20, 30, 44, 62, 86, 120])
_SMOOTHING_FRAMES = 7
_SYLLABLE_FRAMES = 65
_CLICK_FRAMES = 5
_RISE_DB = 5.0
_LEAKAGE = 1e-5  # a band this far below the whole frame holds only the others' leakage
_SILENCE = 1e-7  # the band power of about a third of one 16-bit step
_TONE_BINS, _TONE_SHARE = 10, 0.998  # two pure tones put this share of a frame's power in so few bins


@dataclass(frozen=True)
class VoiceActivity:
    """One value for each frame of 20 ms."""

    is_speech: NDArray[np.bool_]
    loudness_db: NDArray[np.float32]


def detect_speech(samples: Samples) -> VoiceActivity:
    frame_count = -(-len(samples) // FRAME)
    if frame_count < _CLICK_FRAMES:
        return VoiceActivity(np.zeros(frame_count, np.bool_), np.zeros(frame_count, np.float32))
    lead = (len(_WINDOW) - FRAME) // 2
    padded = np.pad(samples, (lead, frame_count * FRAME - len(samples) + lead), mode="reflect")
    spectrum = np.fft.rfft(sliding_window_view(padded, len(_WINDOW))[::FRAME] * _WINDOW)
    spectrum = spectrum[:, : _BAND_EDGES[-1]]
    power = spectrum.real**2 + spectrum.imag**2  # [frames, bins]
    above_hum = power[:, _BAND_EDGES[0] :]
    total = above_hum.sum(axis=1)
    bands = np.add.reduceat(power, _BAND_EDGES[:-1], axis=1).T + _LEAKAGE * total + _SILENCE

    # The median drops clicks before the mean can spread them out.
    smooth = moving(np.mean, moving(_median, bands, _CLICK_FRAMES), _SMOOTHING_FRAMES)
    level_db = 10 * np.log10(smooth)  # [bands, frames]
    rise_db = level_db - _opening(level_db, _SYLLABLE_FRAMES)
    rising = np.sort(rise_db, axis=0)[-2:].mean(axis=0) > _RISE_DB

    strongest = np.partition(above_hum, -_TONE_BINS, axis=1)[:, -_TONE_BINS:].sum(axis=1)
    is_tone_or_silence = strongest >= _TONE_SHARE * total - _SILENCE
    is_speech = _opening(rising & ~is_tone_or_silence, _CLICK_FRAMES)
    return VoiceActivity(is_speech, 10 * np.log10(total + _SILENCE))


def moving(reduce: Callable[..., Any], values: NDArray[Any], width: int) -> NDArray[Any]:
    """`reduce` over a centred window of odd `width` along the last axis."""
    margins = [(0, 0)] * (values.ndim - 1) + [(width // 2, width // 2)]
    padded = np.pad(values, margins, mode="reflect")
    # With the window as the leading axis, NumPy reduces whole rows at a time, which is far quicker.
    shifted = np.moveaxis(sliding_window_view(padded, values.shape[-1], axis=-1), -2, 0)
    return np.asarray(reduce(np.ascontiguousarray(shifted), axis=0))


def _median(values: NDArray[Any], axis: int) -> NDArray[Any]:
    return np.asarray(np.sort(values, axis=axis).take(values.shape[axis] // 2, axis=axis))


def _opening(values: NDArray[Any], width: int) -> NDArray[Any]:
    """A morphological opening: peaks narrower than `width` go, and steps stay."""
    return moving(np.max, moving(np.min, values, width), width)
