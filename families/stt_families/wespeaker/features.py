"""The encoder's input: Kaldi's filter banks as WeSpeaker sets them, less each bin's mean."""

import functools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from stt_workflows.plugin import RATE, Samples

MEL_BINS = 80
_FRAME = 400
_HOP = 160
_FFT_SIZE = 512
_FULL_SCALE = 32768
_PREEMPHASIS = 0.97
_LOWEST_HZ = 20


def filter_banks(clip: Samples) -> NDArray[np.float32]:
    """[frames, mel bins]."""
    frames = sliding_window_view(clip * np.float32(_FULL_SCALE), _FRAME)[::_HOP]
    frames = frames - frames.mean(axis=1, keepdims=True)
    emphasised = frames - _PREEMPHASIS * np.hstack([frames[:, :1], frames[:, :-1]])
    power = np.abs(np.fft.rfft(emphasised * np.hamming(_FRAME), _FFT_SIZE)) ** 2
    logs = np.log(np.maximum(power @ _mel_filters(), np.finfo(np.float32).eps))
    return np.asarray(logs - logs.mean(axis=0), np.float32)


@functools.cache
def _mel_filters() -> NDArray[np.float64]:
    """[FFT bins, mel bins]. Kaldi's triangles are straight on the mel scale."""
    bin_mels = _mel(np.fft.rfftfreq(_FFT_SIZE, 1 / RATE))
    lowest, highest = _mel(np.array([_LOWEST_HZ, RATE / 2]))
    edges, spacing = np.linspace(lowest, highest, MEL_BINS + 2, retstep=True)
    return np.asarray(np.maximum(0, 1 - np.abs(bin_mels[:, None] - edges[1:-1]) / spacing))


def _mel(hz: NDArray[np.floating]) -> NDArray[np.floating]:
    return 1127 * np.log1p(hz / 700)
