"""The encoder's inputs: the log-mel spectrogram, and the positions and key bias of folded padding."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from stt_families.whisper.settings import FRAMES_PER_POSITION, WhisperSettings
from stt_workflows.plugin import Feeds, Samples, one_blas_thread, spectra

POWER_FLOOR = 1e-10
DYNAMIC_RANGE = 8.0  # in powers of ten


class Features:
    def __init__(self, settings: WhisperSettings, mel_filters: NDArray[np.float32]) -> None:
        """`mel_filters` is [mel bins, FFT bins]."""
        if mel_filters.shape != (settings.mel_bins, settings.fft_size // 2 + 1):
            raise ValueError("the mel filters do not fit mel_bins and fft_size")
        self._settings = settings
        self._window = np.hanning(settings.fft_size + 1)[:-1].astype(np.float32)
        self._mel_filters = mel_filters.astype(np.float32)

    def encoder_feeds(self, samples: Samples, positions: int) -> Feeds:
        indices, key_bias = folded_positions(self._settings, positions)
        features = self.log_mel(samples, positions * FRAMES_PER_POSITION)
        return {"features": features[None], "positions": indices, "key_bias": key_bias[None, None, None]}

    def log_mel(self, samples: Samples, frames: int) -> NDArray[np.float32]:
        """[mel bins, frames], as if the samples were padded with zeros. The padding costs no FFT."""
        size = self._settings.fft_size
        hop = self._settings.hop
        padded_length = min(frames * hop, len(samples) + 2 * size)
        padded = np.pad(np.pad(samples, (0, padded_length - len(samples))), size // 2, mode="reflect")
        power = np.abs(spectra(sliding_window_view(padded, size)[::hop][:frames], self._window)) ** 2
        with one_blas_thread():
            mel = self._mel_filters @ power.T  # [mel bins, frames with audio]
        logs = np.full((self._settings.mel_bins, frames), np.log10(POWER_FLOOR), np.float32)
        logs[:, : len(power)] = np.log10(np.maximum(mel, POWER_FLOOR))
        np.maximum(logs, logs.max() - DYNAMIC_RANGE, out=logs)
        return (logs + np.float32(4)) / np.float32(4)


def folded_positions(settings: WhisperSettings, length: int) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """Which of the encoder's positions a run of `length` stands for, and each one's attention bias.

    Positions over padding differ only in their embedding, so a few evenly spaced ones stand in for all,
    each weighted by how many it replaces. The very last one feels the convolution's edge, and so stands
    only for itself. At the full length this is the plain model.
    """
    indices = np.arange(length, dtype=np.int32)
    key_bias = np.zeros(length, np.float32)
    if settings.folding is not None and length < settings.encoder_positions:
        spread = settings.folding.stand_ins - 1
        kept = length - settings.folding.stand_ins
        each = (settings.encoder_positions - 1 - kept) / spread
        indices[kept:-1] = kept + ((np.arange(spread) + 0.5) * each).astype(np.int32)
        indices[-1] = settings.encoder_positions - 1
        key_bias[kept:-1] = np.log(each)
    return indices, key_bias
