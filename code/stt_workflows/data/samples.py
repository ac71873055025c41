"""The one form of audio that every step after decoding works on."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

RATE = 16_000
Samples: TypeAlias = NDArray[np.float32]
