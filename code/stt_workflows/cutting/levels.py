"""How loud the audio is: to bring it to a level that models know, and to find its quietest moment."""

import math

import numpy as np
from numpy.typing import NDArray

from stt_workflows.audio.samples import Samples
from stt_workflows.cutting.speech_detector import FRAME

# Peaks, where 1 is full scale.
_SILENT_PEAK = 1e-9
_QUIET_PEAK = 0.03
_NORMAL_PEAK = 0.3
_LOUD_PEAK = 4
_SPIKE_FRAMES = 3  # so many of the loudest frames may be clicks, and do not set the level

_DB_FOR_CERTAIN_SPEECH = 60  # in the choice of a cut, certain speech counts as this much louder
_PAUSE_FRAMES = 25
_DIP_FRAMES = 5


def frame_power(samples: Samples) -> NDArray[np.float32]:
    whole_frames = np.pad(samples, (0, -len(samples) % FRAME), mode="edge")
    return np.asarray(whole_frames.reshape(-1, FRAME).var(axis=1))


def best_cut(samples: Samples, voice: NDArray[np.float32], earliest: int, latest: int) -> int:
    """The index in the middle of the best pause or, in speech without one, at the weakest moment."""
    level_db = 10 * np.log10(frame_power(samples)[: len(voice)] + 1e-10)
    level_db += _DB_FOR_CERTAIN_SPEECH * voice
    # The long average favours the pause between two sentences, and the short one finds its quietest part.
    cost = _moving_mean(level_db, _PAUSE_FRAMES) + 0.5 * _moving_mean(level_db, _DIP_FRAMES)
    first_frame = math.ceil(earliest / FRAME)
    last_frame = min(max(first_frame, latest // FRAME), len(cost) - 1)
    candidates = cost[first_frame : last_frame + 1].round(2)
    if not len(candidates):
        return latest // FRAME * FRAME
    frames_before_last = int(np.argmin(candidates[::-1]))  # of equally good cuts, this takes the latest
    return (last_frame - frames_before_last) * FRAME


def normalised_level(samples: Samples) -> Samples:
    """Brings very quiet or over-range audio to the level that models are trained on, and clips spikes."""
    frame_starts = np.arange(0, len(samples), FRAME)
    frame_peaks = np.sort(np.maximum.reduceat(np.abs(samples), frame_starts))
    peak = float(frame_peaks[max(0, len(frame_peaks) - 1 - _SPIKE_FRAMES)])
    needs_gain = _SILENT_PEAK < peak < _QUIET_PEAK or peak > _LOUD_PEAK
    gain = _NORMAL_PEAK / peak if needs_gain else 1
    limit = max(1, 2 * peak * gain)
    if not needs_gain and frame_peaks[-1] <= limit:
        return samples
    return np.asarray(np.clip(samples * np.float32(gain), -limit, limit))


def _moving_mean(values: NDArray[np.floating], width: int) -> NDArray[np.float64]:
    padded = np.pad(values, width // 2, mode="edge")
    return np.convolve(padded, np.ones(width) / width, "valid")
