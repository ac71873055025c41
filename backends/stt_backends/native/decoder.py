"""The decoder on the kernels: one call takes new tokens through every block."""

import ctypes
import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stt_backends.native import library, structure
from stt_backends.native.library import require
from stt_backends.native.loading import layers_of, norm_of, table_of
from stt_backends.native.operations import Floats, Memory, address, spans_array
from stt_backends.native.workers import Workers, aligned_empty
from stt_workflows.plugin import Encoded, Sequences, Steps

_FIRST_SLOTS = 128  # for each sequence


class Decoder:
    def __init__(self, workers: Workers, parts: structure.Decoder, watched: Sequence[tuple[int, int]]) -> None:
        self.workers = workers
        self.width = parts.tokens.integers.shape[-1]
        heads = parts.blocks[0].own.heads
        require(all(block.own.heads == heads for block in parts.blocks), "the blocks differ in their heads")
        self.tokens = table_of(parts.tokens, self.width)
        self.positions = table_of(parts.positions, self.width, workers.library.layout.most_positions)
        self._layers = [layer for block in parts.blocks for layer in layers_of(workers, block, self.width)]
        self.widest = max(layer.outputs for layer in self._layers)
        self.layout = (len(parts.blocks), heads, self.width // heads)
        self.watched = tuple(np.array(watched, np.intp).reshape(-1, 2).T)
        self._norm = norm_of(parts.norm, self.width)
        self._blocks = (library.Layer * len(self._layers))(*(layer.structure for layer in self._layers))
        self.structure = library.Decoder(
            *(self.tokens.structure, self.positions.structure, ctypes.addressof(self._blocks), self._norm.structure),
            *(heads, self.width // heads, len(parts.blocks)),
        )


class NativeSequences(Sequences):
    can_rewind = True

    def __init__(self, decoder: Decoder, audio: Sequence[Encoded]) -> None:
        if not all(isinstance(each.caches, Memory) and each.caches.layout == decoder.layout for each in audio):
            raise ValueError("the audio was encoded for another decoder")
        self._decoder = decoder
        self._audio = [(each.caches, np.ascontiguousarray(each.key_bias, np.float32).ravel()) for each in audio]
        self._heard = list(range(len(audio)))  # by each row
        self._slots = np.zeros((len(audio), len(decoder.positions)), np.int32)
        self._length = 0
        self._used = 0
        self._cache = self._empty_cache(_FIRST_SLOTS * len(audio))
        self._call: _Call | None = None

    def advance(self, tokens: NDArray[np.int32]) -> Steps:
        decoder = self._decoder
        rows, count = tokens.shape
        listed = tokens.ravel().tolist()
        if not listed or rows != len(self._heard) or self._length + count > len(decoder.positions):
            raise ValueError(f"{len(self._heard)} sequences of {self._length} cannot take {rows} by {count} tokens")
        if not 0 <= min(listed) <= max(listed) < len(decoder.tokens):
            raise ValueError(f"the vocabulary has only {len(decoder.tokens)} tokens")
        if self._used + len(listed) > self._cache.shape[1]:
            old = self._cache
            self._cache = self._empty_cache(2 * (self._used + len(listed)))
            self._call = None
            self._cache[:, : self._used] = old[:, : self._used]
        if not self._call or self._call.count != count:
            self._call = _Call(decoder, count, self._cache, self._slots, self._spans(count))
        steps = self._call(listed, self._length, self._used)
        self._length = self._length + count
        self._used = self._used + len(listed)
        return steps

    def keep(self, rows: Sequence[int]) -> None:
        slots = self._slots[list(rows)]
        heard = [self._heard[row] for row in rows]
        if heard == self._heard:
            self._slots[:] = slots
        else:
            self._slots = slots
            self._heard = heard
            self._call = None

    def rewind(self, count: int) -> None:
        self._length = self._length - count
        self._used = self._used - count

    def _empty_cache(self, slots: int) -> NDArray[np.float32]:
        return aligned_empty((self._decoder.layout[0], slots, 3 * self._decoder.width), np.float32)

    def _spans(self, count: int) -> "ctypes.Array[library.Span]":
        """Beams hear the same audio, so its keys and values are read once for all."""
        spans = []
        first = 0
        for index, rows in itertools.groupby(self._heard):
            memory, key_bias = self._audio[index]
            tokens = count * len(list(rows))
            spans.append(memory.span(key_bias, first, tokens))
            first += tokens
        return spans_array(spans)


class _Call:
    """The arguments of a step, kept while its sizes stay. Each step empties the caches, so Python is slow between."""

    def __init__(
        self, decoder: Decoder, count: int, cache: Floats, slots: NDArray[np.int32], spans: "ctypes.Array[library.Span]"
    ) -> None:
        layers, heads, head_size = decoder.layout
        rows, longest = slots.shape
        self._decoder = decoder
        self.count = count
        self._tokens = (ctypes.c_int32 * (rows * count))()
        self._hidden, mixed = (aligned_empty((rows, count, decoder.width), np.float32) for _ in range(2))
        queries = aligned_empty((layers, rows, count, heads, head_size), np.float32)
        self._queries = queries.reshape(-1, head_size)
        watched_layers, watched_heads = decoder.watched
        places = np.arange(len(self._queries)).reshape(layers, rows, count, heads)
        self._watched = places[watched_layers, :, :, watched_heads].transpose(1, 2, 0).copy()
        arrays = (self._hidden, queries, mixed, aligned_empty((rows * count, decoder.widest), np.float32), cache)
        self._kept_alive = (arrays, slots, spans)
        self._step = library.Step(
            *(ctypes.addressof(self._tokens), *(each.ctypes.data for each in arrays)),
            *(address(slots, rows, longest, dtype=np.int32), ctypes.addressof(spans)),
            *(len(spans), rows, count, longest, cache.shape[1]),
        )

    def __call__(self, tokens: Sequence[int], length: int, first_slot: int) -> Steps:
        decoder = self._decoder
        workers = self._decoder.workers
        step = self._step
        self._tokens[:] = tokens
        step.length = length
        step.first_slot = first_slot
        workers.library.call.decode(workers.awake(), ctypes.byref(decoder.structure), ctypes.byref(step))
        return Steps(self._hidden.copy(), self._queries.take(self._watched, axis=0))
