"""The encoder's input: a log-mel spectrogram, with each bin normalised over the real frames alone."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from stt_families.parakeet.settings import FeatureSettings
from stt_workflows.plugin import Samples, one_blas_thread, spectra

POWER_GUARD = 2.0**-24
SPREAD_GUARD = 1e-5
_FRAMES_AT_ONCE = 128  # so that their spectra stay in the cache


class Features:
    def __init__(self, settings: FeatureSettings, mel_filters: NDArray[np.float32]) -> None:
        """`mel_filters` is [FFT bins, mel bins]."""
        self._settings = settings
        self._mel_filters = mel_filters
        margin = settings.fft_size - settings.window_size
        self._window = np.pad(np.hanning(settings.window_size), (margin // 2, margin - margin // 2)).astype(np.float32)

    def __call__(self, samples: Samples) -> NDArray[np.float32]:
        """[frames, mel bins]."""
        size = self._settings.fft_size
        hop = self._settings.hop
        preemphasis = np.float32(self._settings.preemphasis)
        emphasised = np.concatenate([samples[:1], samples[1:] - preemphasis * samples[:-1]])
        frames = sliding_window_view(np.pad(emphasised, size // 2), size)[::hop][: len(samples) // hop]
        parts = (frames[first : first + _FRAMES_AT_ONCE] for first in range(0, len(frames), _FRAMES_AT_ONCE))
        with one_blas_thread():
            mel = np.concatenate([np.abs(spectra(part, self._window)) ** 2 @ self._mel_filters for part in parts])
        logs = np.log(mel + np.float32(POWER_GUARD))
        logs -= logs.mean(axis=0, dtype=np.float64).astype(np.float32)  # or a silent bin's rounding is blown up
        return np.asarray(logs / (logs.std(axis=0, ddof=1) + np.float32(SPREAD_GUARD)))
