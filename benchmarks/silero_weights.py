"""Writes the weights that ship with the runtime, from its makers' wheel: pip download --no-deps silero-vad==6.3"""

import sys
import zipfile

import numpy as np
from safetensors.numpy import load

from stt_workflows.cutting.silero.network import WEIGHTS_FILE

with zipfile.ZipFile(sys.argv[1]) as wheel:
    weights = load(wheel.read("silero_vad/data/silero_vad_16k.safetensors"))
del weights["stft_conv.weight"]  # a Hann window and a Fourier transform
np.savez(WEIGHTS_FILE, **{name: weights[name].astype(np.float16) for name in sorted(weights)})
