"""The decoder on the kernels: one call takes new tokens through every block."""

import ctypes
import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stt_backends.native import library, structure
from stt_backends.native.library import require
from stt_backends.native.loading import Table, layers_of, norm_of
from stt_backends.native.operations import Memory, address, spans_array
from stt_backends.native.workers import Workers, aligned_empty
from stt_workflows.plugin import Encoded, Sequences, Steps

_FIRST_SLOTS = 64  # for each sequence


class Decoder:
    def __init__(self, workers: Workers, parts: structure.Decoder, watched: Sequence[tuple[int, int]]) -> None:
        self.workers, self.width, heads = workers, parts.tokens.integers.shape[-1], parts.blocks[0].own.heads
        require(all(block.own.heads == heads for block in parts.blocks), "the blocks differ in their heads")
        self.tokens, self.positions = Table(parts.tokens, self.width), Table(parts.positions, self.width)
        require(len(self.positions.scales) <= workers.library.layout.most_positions, "there are too many positions")
        self._layers = [layer for block in parts.blocks for layer in layers_of(workers, block, self.width)]
        self.widest = max(layer.outputs for layer in self._layers)
        self.layout = (len(parts.blocks), heads, self.width // heads)
        self.watched = tuple(np.array(watched, np.intp).reshape(-1, 2).T)
        self._norm = norm_of(parts.norm, self.width)
        self._blocks = (library.Layer * len(self._layers))(*(layer.structure for layer in self._layers))
        self.structure = library.Decoder(
            ctypes.addressof(self._blocks), self._norm.structure, heads, self.width // heads, len(parts.blocks)
        )


class NativeSequences(Sequences):
    def __init__(self, decoder: Decoder, audio: Sequence[Encoded]) -> None:
        if not all(isinstance(each.caches, Memory) and each.caches.layout == decoder.layout for each in audio):
            raise ValueError("the audio was encoded for another decoder")
        self._decoder = decoder
        self._audio = [(each.caches, np.ascontiguousarray(each.key_bias, np.float32).ravel()) for each in audio]
        self._heard = list(range(len(audio)))  # by each row
        self._slots, self._used = np.zeros((len(audio), 0), np.int32), 0
        self._cache = self._empty_cache(_FIRST_SLOTS * len(audio))

    def advance(self, tokens: NDArray[np.int32]) -> Steps:
        decoder, workers, (rows, count) = self._decoder, self._decoder.workers, tokens.shape
        new, (layers, heads, head_size) = rows * count, decoder.layout
        if not new or rows != len(self._heard):
            raise ValueError(f"{len(self._heard)} sequences cannot take tokens of shape {tokens.shape}")
        length = self._slots.shape[1] + count
        x = decoder.tokens[tokens] + decoder.positions[np.arange(length - count, length)]
        self._take_slots(rows, count)
        queries, spans = np.empty((layers, rows, count, heads, head_size), np.float32), self._spans(count)
        step = library.Step(
            address(x, rows, count, decoder.width),
            queries.ctypes.data,
            workers.buffer("mixed", new, decoder.width).ctypes.data,
            workers.buffer("wide", new, decoder.widest).ctypes.data,
            self._cache.ctypes.data,
            address(self._slots, rows, length, dtype=np.int32),
            *(ctypes.addressof(spans), len(spans), rows, count, length, self._cache.shape[1]),
        )
        workers.library.call.decode(workers.awake(), ctypes.byref(decoder.structure), ctypes.byref(step))
        return Steps(x, queries[decoder.watched[0], :, :, decoder.watched[1]].transpose(1, 2, 0, 3))

    def keep(self, rows: Sequence[int]) -> None:
        self._slots, self._heard = self._slots[list(rows)], [self._heard[row] for row in rows]

    def _take_slots(self, rows: int, count: int) -> None:
        first, self._used = self._used, self._used + rows * count
        if self._used > self._cache.shape[1]:
            old, self._cache = self._cache, self._empty_cache(2 * self._used)
            self._cache[:, :first] = old[:, :first]
        self._slots = np.concatenate([self._slots, np.arange(first, self._used, dtype=np.int32).reshape(rows, -1)], 1)

    def _empty_cache(self, slots: int) -> NDArray[np.float32]:
        return aligned_empty((self._decoder.layout[0], slots, 3 * self._decoder.width), np.float32)

    def _spans(self, count: int) -> "ctypes.Array[library.Span]":
        """Beams hear the same audio, so its keys and values are read once for all."""
        spans, first = [], 0
        for index, rows in itertools.groupby(self._heard):
            (memory, key_bias), tokens = self._audio[index], count * len(list(rows))
            spans.append(memory.span(key_bias, first, tokens))
            first += tokens
        return spans_array(spans)
