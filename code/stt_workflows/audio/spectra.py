"""Short-time spectra, for the speech detector and for models' features."""

import numpy as np
from numpy.typing import NDArray


def spectra(frames: NDArray[np.float32], window: NDArray[np.float32]) -> NDArray[np.complex64]:
    """The real FFT of each windowed frame."""
    # Without a normalisation, NumPy takes its 64-bit loop, which is slower.
    return np.fft.rfft(frames * (window * np.float32(len(window))), norm="forward").astype(np.complex64, copy=False)
