"""From hidden states to logits: 4-bit weights screen the vocabulary, and 8-bit ones score the likeliest."""

import ctypes
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stt_backends.native import library
from stt_backends.native.operations import Floats, Layer, address
from stt_backends.native.workers import Workers


class Projection:
    def __init__(self, workers: Workers, weights: NDArray[np.int8], scales: Floats) -> None:
        self._workers, self._kept_alive, (self._tokens, self._width) = workers, (weights, scales), weights.shape
        self._screen = Layer(workers, weights, scales, bits=4)
        self._vocabulary = library.Vocabulary(
            address(weights, *weights.shape, dtype=np.int8), address(scales, self._tokens), *weights.shape
        )

    def screen(self, hidden: Floats) -> Floats:
        return self._screen(np.ascontiguousarray(hidden), self._workers.buffer("logits", len(hidden), self._tokens))

    def rescore(self, hidden: Floats, logits: Floats, also: Sequence[int] | NDArray[np.integer]) -> None:
        tokens = np.ascontiguousarray(also, np.int32)
        if len(tokens) and not 0 <= tokens.min() <= tokens.max() < self._tokens:
            raise ValueError(f"the vocabulary has only {self._tokens} tokens")
        self._workers.library.call.rescore(
            ctypes.byref(self._vocabulary),
            *(address(hidden, self._width), address(logits, self._tokens)),
            *(address(tokens, len(tokens), dtype=np.int32), len(tokens)),
        )
