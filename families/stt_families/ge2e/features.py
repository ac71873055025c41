"""The encoder's input: a mel spectrogram of power, not of its logarithm, at a fixed loudness."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from stt_workflows.plugin import Samples, spectra

FFT_SIZE = 400
_HOP = 160
_LEVEL = 10 ** (-24 / 20)  # -24 dBFS: it was trained on speech at -30 or louder, pauses included
_LEAST_FRAMES = 100  # the LSTM needs about a second to settle
_SILENT_LEVEL = 1e-6
_WINDOW = np.hanning(FFT_SIZE + 1)[:-1].astype(np.float32)


def mel_power(clip: Samples, mel_filters: NDArray[np.float32]) -> NDArray[np.float32]:
    """[frames, mel bins], from filters of [FFT bins, mel bins]. A short clip is repeated."""
    level = max(float(np.sqrt(np.mean(np.square(clip)))), _SILENT_LEVEL)
    padded = np.pad(clip * np.float32(_LEVEL / level), FFT_SIZE // 2)
    frames = sliding_window_view(padded, FFT_SIZE)[::_HOP]
    mel = np.abs(spectra(frames, _WINDOW)) ** 2 @ mel_filters
    return np.resize(mel, (max(len(mel), _LEAST_FRAMES), mel.shape[1]))
