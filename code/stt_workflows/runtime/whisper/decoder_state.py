"""A batch of sequences part-way through the decoder, with their caches.

The caches are NumPy arrays that the graph reads in place. The graph returns only the new tokens' keys and
values, which are written into them here.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stt_workflows.model.manifest import Graph
from stt_workflows.runtime.backends import Backend
from stt_workflows.runtime.family import Feeds
from stt_workflows.runtime.whisper.buckets import Bucket
from stt_workflows.runtime.whisper.settings import WhisperSettings

MASKED = -1e4  # nothing after softmax, and inside the range of an NPU's fp16
_SLOT_STEP = 16  # a dynamic cache grows by this much, so that most steps repeat the last one's shapes


def cache_names(prefix: str, layers: int) -> list[str]:
    return [f"{prefix}_{kind}_{layer}" for layer in range(layers) for kind in ("key", "value")]


class DecoderState:
    def __init__(self, backend: Backend, settings: WhisperSettings, bucket: Bucket, encoded: Feeds) -> None:
        """`encoded` holds the key bias and the cross-attention keys and values, one row for each sequence."""
        self._backend, self._bucket = backend, bucket
        self._past_names = cache_names("past", settings.decoder_layers)
        self._new_names = cache_names("new", settings.decoder_layers)
        self._feeds = dict(encoded)
        self._encoded_names = list(encoded)
        self.length = 0
        rows = len(encoded["key_bias"])
        slots = bucket.decoders[0].sizes.get("slots", _SLOT_STEP)
        shape = (len(self._past_names), rows, settings.heads, slots, settings.head_size)
        self._bind_cache(np.zeros(shape, np.float32))

    def advance(self, tokens: NDArray[np.int32], outputs: Sequence[str] = ("hidden",)) -> list[NDArray[np.float32]]:
        """Take [rows, count] more tokens. Each output is [rows, count, width]."""
        pieces, done = [], 0
        while left := tokens.shape[1] - done:
            graph = next(graph for graph in self._bucket.decoders if graph.sizes.get("tokens", 1) <= left)
            count = graph.sizes.get("tokens", left)
            pieces.append([array.copy() for array in self._step(graph, tokens[:, done : done + count], outputs)])
            done += count
        return pieces[0] if len(pieces) == 1 else [np.concatenate(parts, axis=1) for parts in zip(*pieces, strict=True)]

    def drop(self, row: int) -> None:
        """Take a finished sequence out of the batch. The last row moves into its place."""
        for name in self._encoded_names:
            self._feeds[name][row] = self._feeds[name][-1]
            self._feeds[name] = self._feeds[name][:-1]
        self._cache[:, row] = self._cache[:, -1]
        self._bind_cache(self._cache[:, :-1])

    def save(self) -> NDArray[np.float32]:
        return self._cache[:, :, :, : self.length].copy()

    def restore(self, saved: NDArray[np.float32]) -> None:
        self.length = saved.shape[3]
        self._cache[:, :, :, : self.length] = saved

    def _step(self, graph: Graph, tokens: NDArray[np.int32], outputs: Sequence[str]) -> list[NDArray[np.float32]]:
        count = tokens.shape[1]
        end = self.length + count
        slots = self._cache.shape[3]
        mask = np.full((1, 1, count, slots + count), MASKED, np.float32)
        mask[..., : self.length] = 0
        mask[..., slots:] = np.triu(mask[0, 0, :, slots:], 1) if count > 1 else 0
        self._feeds["tokens"] = np.ascontiguousarray(tokens)
        self._feeds["token_positions"] = np.arange(self.length, end, dtype=np.int32)
        self._feeds["mask"] = mask
        results = self._backend.session(graph).run(self._feeds, [*outputs, *self._new_names])
        if end > slots:
            room = -(-end // _SLOT_STEP) * _SLOT_STEP - slots
            self._bind_cache(np.pad(self._cache, [(0, 0), (0, 0), (0, 0), (0, room), (0, 0)]))
        for cache, new in zip(self._cache[:, :, :, self.length : end], results[len(outputs) :], strict=True):
            cache[...] = new
        self.length = end
        return results[: len(outputs)]

    def _bind_cache(self, cache: NDArray[np.float32]) -> None:
        self._cache = cache  # [2 * layers, rows, heads, slots, head size]
        self._feeds.update(zip(self._past_names, cache, strict=True))
