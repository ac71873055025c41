"""A FastConformer encoder on the kernels. It passes over the padding, and so serves every bucket."""

import functools
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from stt_backends.native import conformer_structure as parts
from stt_backends.native.depthwise import Depthwise
from stt_backends.native.library import Activation, Merge, require
from stt_backends.native.loading import floats_of, layer_of, norm_of, require_heads, table_of
from stt_backends.native.operations import Distances, Floats, Layer, Memory
from stt_backends.native.patterns import Linear
from stt_backends.native.workers import Workers
from stt_workflows.plugin import Feeds, Session, Tensor

_ROWS_AT_ONCE = 16  # of the second convolution's output: the first one's is large, and so stays in the cache


class ConformerSession(Session):
    output_names = ("encoded",)

    def __init__(self, workers: Workers, found: parts.Conformer) -> None:
        self._workers = workers
        self._subsampling = _Subsampling(workers, found.subsampling)
        self._blocks = [_Block(workers, block, self._subsampling.width) for block in found.blocks]
        require(len({block.heads for block in self._blocks}) == 1, "the blocks have different heads")
        self._head = layer_of(workers, [found.head], self._subsampling.width)

    def run(self, feeds: Mapping[str, Tensor], outputs: Sequence[str]) -> Sequence[Tensor]:
        mask = np.asarray(feeds["frame_mask"])[0]
        distances = np.asarray(feeds["distances"])
        frames = np.count_nonzero(mask)
        if not mask[:frames].all() or (np.diff(distances) != 1).any():
            raise ValueError("the kernels need the padding at the end, and the distances in order")
        x = self._subsampling(np.ascontiguousarray(np.asarray(feeds["features"])[0, :frames, :, None]))
        memory = Memory(self._workers, 1, *self._blocks[0].heads, len(x))
        no_bias = np.zeros(len(x), np.float32)
        for block in self._blocks:
            block(x, memory, no_bias, int(distances[len(distances) // 2]))
        encoded = np.zeros((1, len(distances) // 2, self._head.outputs), np.float32)
        self._head(x, encoded[0, : len(x)])
        return [encoded]

    def run_ahead(self, feeds: Callable[[], Feeds], outputs: Sequence[str]) -> Callable[[], Sequence[Tensor]]:
        return self._workers.in_background(lambda: self.run(feeds(), outputs))


class _Subsampling:
    def __init__(self, workers: Workers, found: parts.Subsampling) -> None:
        require(found.separable, "the subsampling has only one convolution")
        self._workers = workers
        self._first = _depthwise(workers, found.first, 2, Activation.RELU)
        channels = self._first.channels
        self._separable = [
            (
                _depthwise(workers, depthwise, 2, Activation.LINEAR, channels),
                layer_of(workers, [pointwise], channels, outputs=channels, activation=Activation.RELU),
            )
            for depthwise, pointwise in found.separable
        ]
        require(all(layer.inputs == channels for _, layer in self._separable), "a convolution is not pointwise")
        self._output = layer_of(workers, [found.output], found.output.weights.integers.shape[1])
        self.width = self._output.outputs

    def __call__(self, features: Floats) -> Floats:
        """[frames, mel bins, 1] to [positions, width]."""
        x = self._halved_twice(features)
        buffer = self._workers.buffer
        for depthwise, pointwise in self._separable[1:]:
            shape = (*map(depthwise.reduced, x.shape[:2]), depthwise.channels)
            x = _pointwise(pointwise, depthwise(x, buffer("mixed", *shape)), buffer("wide", *shape))
        return self._output(x.reshape(len(x), -1), buffer("audio", len(x), self.width))

    def _halved_twice(self, features: Floats) -> Floats:
        buffer = self._workers.buffer
        first = self._first
        second, pointwise = self._separable[0]
        rows, columns = map(first.reduced, features.shape[:2])
        reach = second.height // 2
        y = buffer("wide", second.reduced(rows), second.reduced(columns), second.channels)
        for top in range(0, len(y), _ROWS_AT_ONCE):
            part = y[top : top + _ROWS_AT_ONCE]
            start = max(0, 2 * top - reach)
            stop = min(rows, 2 * (top + len(part)) - 1 + reach)
            halved = first(features, buffer("audio", stop - start, columns, first.channels), 2 * start)
            _pointwise(pointwise, second(halved, buffer("mixed", *part.shape), 2 * top - start), part)
        return y


class _Block:
    def __init__(self, workers: Workers, found: parts.Block, width: int) -> None:
        attention = found.attention
        module = found.convolution
        heads = found.attention.heads
        require_heads(workers, heads, width)
        self._workers = workers
        self._norm = norm_of(found.norm, width)
        self.heads = (heads, width // heads)
        layer = functools.partial(layer_of, workers, may_take_7_bits=True)

        def added(linear: Linear, inputs: int = width) -> Layer:
            return layer([linear], inputs, outputs=width, merge=Merge.ADD)

        def feed_forward(own: parts.FeedForward) -> Callable[[Floats], None]:
            expand = layer([own.expand], width, own.norm, activation=Activation.SILU)
            return functools.partial(expand.feed_forward, added(own.contract, expand.outputs))

        self._before = feed_forward(found.before)
        self._after = feed_forward(found.after)
        self._project = layer(attention.projections, width, attention.norm, width)
        shifts = floats_of(attention.query_shift, width).reshape(heads, -1)
        self._distances = Distances(workers, table_of(attention.distances, width), shifts)
        self._value = layer([module.value], width, module.norm, width)
        self._gate = layer(
            [module.gate], width, module.norm, width, activation=Activation.SIGMOID, merge=Merge.MULTIPLY
        )
        self._depthwise = _depthwise(workers, module.depthwise, 1, Activation.SILU, width)
        self._attended = added(attention.output)
        self._convolved = added(module.output)

    def __call__(self, x: Floats, memory: Memory, key_bias: Floats, same_position: int) -> None:
        """In place."""
        buffer = self._workers.buffer
        rows, width = x.shape
        mixed = buffer("mixed", rows, width)
        self._before(x)
        projected = self._project(x, buffer("wide", rows, 3 * width))
        memory.fill(0, projected)
        self._attended(memory.attend(projected, key_bias, mixed, self._distances, same_position), x)
        gated = self._gate(x, self._value(x, buffer("wide", rows, width)))
        self._depthwise(gated[:, None], mixed[:, None])
        self._convolved(mixed, x)
        self._after(x)
        self._norm.apply(self._workers, x)


def _pointwise(layer: Layer, x: Floats, y: Floats) -> Floats:
    layer(x.reshape(-1, layer.inputs), y.reshape(-1, layer.outputs))
    return y


def _depthwise(
    workers: Workers, found: Linear, stride: int, activation: Activation, channels: int | None = None
) -> Depthwise:
    """With no `channels`, it is a plain convolution of one input channel."""
    integers = found.weights.integers.read()
    count = len(integers)
    # The weights are [outputs, inputs, *kernel], and with channels [groups, outputs, inputs, *kernel].
    kernel = integers.shape[2:] if channels is None else integers.shape[3:]
    sizes = (*kernel, 1)[:2]  # a kernel of one dimension gets a second
    has_a_filter_for_each = channels is None or count == channels
    fits = has_a_filter_for_each and integers.size == count * sizes[0] * sizes[1]
    require(fits, f'"{found.weights.integers.name}" is not depthwise')
    taps = integers.reshape(count, *sizes).transpose(1, 2, 0) * floats_of(found.weights.scales, count)
    return Depthwise(workers, np.ascontiguousarray(taps), floats_of(found.bias, count), stride, activation)
