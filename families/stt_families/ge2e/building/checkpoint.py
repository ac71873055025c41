"""A GE2E checkpoint's weights, named as PyTorch names those of an LSTM and a linear layer."""

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file
from transformers.audio_utils import mel_filter_bank

from stt_families.ge2e.features import FFT_SIZE
from stt_workflows.plugin import RATE, Model

WEIGHTS_FILE = "model.safetensors"


def weights_of(model: Model) -> dict[str, NDArray[np.float32]]:
    return load_file(model.path(WEIGHTS_FILE))


def mel_filters(bins: int) -> NDArray[np.float32]:
    """[FFT bins, mel bins]. They are librosa's, which it was trained with."""
    filters = mel_filter_bank(FFT_SIZE // 2 + 1, bins, 0, RATE / 2, RATE, norm="slaney", mel_scale="slaney")
    return np.asarray(filters, np.float32)
