"""The encoder on the kernels. Its layers are large, so Python calls them one by one."""

from collections.abc import Iterator

import numpy as np

from stt_backends.native import structure
from stt_backends.native.library import Activation, require
from stt_backends.native.loading import layer_of, layers_of, table_of
from stt_backends.native.operations import Floats, Memory
from stt_backends.native.workers import Workers
from stt_workflows.plugin import Feeds


class Encoder:
    def __init__(self, workers: Workers, parts: structure.Encoder, decoder_width: int) -> None:
        self._workers = workers
        self._convolutions = []
        width = parts.convolutions[0].weights.integers.shape[1]
        for each in parts.convolutions:
            require(each.stride > 0 and 0 <= each.padding < each.weights.integers.shape[2], "a convolution is unusual")
            layer = layer_of(workers, [each], width, activation=Activation.GELU)
            self._convolutions.append((layer, each))
            width = layer.outputs
        self._positions = table_of(parts.positions, width, workers.library.layout.most_positions)
        self._blocks = [
            (block.own.heads, layers_of(workers, block, width, may_be_coarse=True)) for block in parts.blocks
        ]
        self._outputs = [layer_of(workers, pair, width, parts.norm, decoder_width) for pair in parts.keys_and_values]

    def __call__(self, feeds: Feeds) -> Iterator[Floats]:
        """[positions, keys then values] for each of the decoder's layers. Each lasts until the next."""
        buffer = self._workers.buffer
        key_bias = np.ascontiguousarray(feeds["key_bias"], np.float32).ravel()
        x = self._convolved(feeds["features"][0].T)
        x += self._positions[feeds["positions"]]
        positions, width = x.shape
        memory = None
        for heads, (project, merge, expand, contract) in self._blocks:
            if not memory or memory.layout[1] != heads:
                memory = Memory(self._workers, 1, heads, width // heads, positions)
            projected = project(x, buffer("wide", positions, project.outputs))
            memory.fill(0, projected)
            merge(memory.attend(projected, key_bias, buffer("mixed", positions, width)), x)
            expand.feed_forward(contract, x)
        for layer in self._outputs:
            yield layer(x, buffer("wide", positions, layer.outputs))

    def _convolved(self, x: Floats) -> Floats:
        for layer, each in self._convolutions:
            padded = self._workers.buffer("wide", len(x) + 2 * each.padding, x.shape[1])
            padded[: each.padding] = 0
            padded[each.padding + len(x) :] = 0
            padded[each.padding : each.padding + len(x)] = x
            rows = (len(padded) - layer.inputs // x.shape[1]) // each.stride + 1
            x = layer(padded, self._workers.buffer("audio", rows, layer.outputs), each.stride)
        return x
