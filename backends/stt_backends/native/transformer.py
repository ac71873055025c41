"""An encoder, a decoder and a head on the kernels."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from stt_backends.native import patterns, structure
from stt_backends.native.decoder import Decoder, NativeSequences
from stt_backends.native.encoder import Encoder
from stt_backends.native.loading import table_of
from stt_backends.native.operations import Floats, Memory, Table
from stt_backends.native.projection import Projection
from stt_backends.native.workers import Workers
from stt_workflows.plugin import Encoded, EncoderDecoder, Feeds, Sequences

Encode = Callable[[Feeds], Iterable[Floats]]
"""Gives [positions, keys then values] for each of the decoder's layers."""


class NativeTransformer(EncoderDecoder):
    keeps_rows_apart = True

    def __init__(self, workers: Workers, encode: Encode, decoder: Decoder, head: Table) -> None:
        self._workers = workers
        self._encode = encode
        self._decoder = decoder
        self._projection = Projection(workers, head)

    def encode(self, feeds: Feeds) -> Encoded:
        _, heads, head_size = self._decoder.layout
        watched_layers, watched_heads = self._decoder.watched
        positions = len(feeds["positions"])
        memory = Memory(self._workers, *self._decoder.layout, positions)
        keys = np.empty((len(watched_heads), positions, head_size), np.float32)
        for layer, projected in zip(range(self._decoder.layout[0]), self._encode(feeds), strict=True):
            memory.fill(layer, projected)
            for index in np.flatnonzero(watched_layers == layer):
                keys[index] = projected.reshape(positions, 2, heads, head_size)[:, 0, watched_heads[index]]
        return Encoded(feeds["key_bias"], keys, memory)

    def encode_ahead(self, feeds: Callable[[], Feeds]) -> Callable[[], Encoded] | None:
        if not isinstance(self._encode, Encoder):  # OpenVINO has threads of its own
            return None
        return self._workers.in_background(lambda: self.encode(feeds()))

    def start(self, audio: Sequence[Encoded]) -> Sequences:
        return NativeSequences(self._decoder, audio)

    def project(self, hidden: Floats) -> Floats:
        return self._projection.screen(hidden)

    def rescore(self, hidden: Floats, logits: Floats, also: Sequence[int] | NDArray[np.integer]) -> None:
        self._projection.rescore(hidden, logits, also)

    def likeliest(self, logits: Floats) -> tuple[int, float]:
        return self._projection.likeliest(logits)


def head_table(head: patterns.Weights, parts: structure.Decoder, decoder: Decoder) -> Table:
    """Tied weights lie at one place in the file, and are kept once."""

    def place(weights: patterns.Weights) -> list[object]:
        return [(node.weights_file, node.attributes) for node in (weights.integers, weights.scales)]

    return decoder.tokens if place(head) == place(parts.tokens) else table_of(head, decoder.width)
