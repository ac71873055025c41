"""From hidden states to logits: 2-bit weights screen the vocabulary, and 8-bit ones score what is likely."""

import ctypes
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stt_backends.native import library
from stt_backends.native.operations import Floats, Layer, Table, address
from stt_backends.native.workers import Workers

_SAMPLED_TOKENS = 2048  # for each channel's mean and spread
_TOKENS_AT_ONCE = 128  # so that the copies stay in the cache
_TINY = np.float32(1e-12)


class Projection:
    def __init__(self, workers: Workers, table: Table) -> None:
        """Two bits suffice only for what tells tokens apart, so what all have in common is taken out first."""
        self._workers = workers
        self._tokens, self._width = table.integers.shape
        sample = table[:: 1 + self._tokens // _SAMPLED_TOKENS]
        means = sample.mean(axis=0)
        spreads = sample.std(axis=0) + _TINY
        levels = np.empty(table.integers.shape, np.int8)
        scales, errors = np.empty((2, self._tokens), np.float32)
        for first in range(0, self._tokens, _TOKENS_AT_ONCE):
            part = slice(first, first + _TOKENS_AT_ONCE)
            levels[part], scales[part], errors[part] = _in_two_bits((table[part] - means) / spreads)
        screen = Layer(workers, levels, scales, bits=2)
        self._kept_alive = (table, screen, means, spreads, errors)
        self._vocabulary = ctypes.pointer(
            library.Vocabulary(
                *(table.structure, screen.structure.matrix),
                *(address(means, self._width), address(spreads, self._width), address(errors, self._tokens)),
            )
        )

    def screen(self, hidden: Floats) -> Floats:
        workers = self._workers
        rows = len(hidden)
        hidden = np.ascontiguousarray(hidden)
        source = address(hidden, rows, self._width)
        logits = workers.buffer("logits", rows, self._tokens)
        workers.library.call.screen(workers.awake(), self._vocabulary, source, rows, logits.ctypes.data)
        return logits

    def rescore(self, hidden: Floats, logits: Floats, also: Sequence[int] | NDArray[np.integer]) -> None:
        listed = None
        count = len(also)
        if count:
            tokens = np.ascontiguousarray(also, np.int32)
            listed = address(tokens, count, dtype=np.int32)
            if not 0 <= tokens.min() <= tokens.max() < self._tokens:
                raise ValueError(f"the vocabulary has only {self._tokens} tokens")
        arrays = (address(hidden, self._width), address(logits, self._tokens))
        self._workers.library.call.rescore(self._workers.awake(), self._vocabulary, *arrays, listed, count)

    def likeliest(self, logits: Floats) -> tuple[int, float]:
        call = self._workers.library.call
        probability = ctypes.c_float()
        token = call.choose_token(address(logits, self._tokens), self._tokens, ctypes.byref(probability))
        return token, math.log(probability.value)


def _in_two_bits(rows: Floats) -> tuple[NDArray[np.int8], Floats, Floats]:
    """Levels from 0 to 3 that stand for -1.5 to 1.5, and each row's scale and error (RMS)."""
    power = np.einsum("tc,tc->t", rows, rows) + _TINY
    step = np.sqrt(power / rows.shape[1])[:, None]  # the best for a normal distribution
    levels = (rows > -step).view(np.int8) + (rows > 0).view(np.int8) + (rows > step).view(np.int8)
    values = levels - np.float32(1.5)
    # Least squares would shrink every row, and so make the best token's logit too low.
    scales = power / (np.einsum("tc,tc->t", rows, values) + _TINY)
    squared_errors = scales**2 * np.einsum("tc,tc->t", values, values) - power
    return levels, scales, np.sqrt(np.maximum(squared_errors, 0) / rows.shape[1])
