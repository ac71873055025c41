"""The one form of audio that every step after decoding works on."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

RATE = 16_000
Samples: TypeAlias = NDArray[np.float32]
STILL_READING: Samples = np.zeros(0, np.float32)
"""A block that stands for a long stretch of a file that gave no samples, so that its reader can take turns."""
