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

# The convolutions' outputs are large, so they are made in strips, which stay in the cache.
_ROWS_AT_ONCE = 16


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
        last = len(self._separable)
        x = self._strip(features, last, 0, self._shape_after(features, last)[0])
        return self._output(x.reshape(len(x), -1), self._workers.buffer("audio", len(x), self.width))

    def _shape_after(self, features: Floats, level: int) -> tuple[int, int]:
        """Rows and columns. The first convolution is level 0, and each halves both."""
        rows, columns = features.shape[:2]
        for _ in range(level + 1):
            rows = self._first.reduced(rows)
            columns = self._first.reduced(columns)
        return rows, columns

    def _strip(self, features: Floats, level: int, start: int, stop: int) -> Floats:
        """Those rows of one level's output."""
        buffer = self._workers.buffer
        columns = self._shape_after(features, level)[1]
        is_last = level == len(self._separable)
        y = buffer("wide" if is_last else f"level {level}", stop - start, columns, self._first.channels)
        if level == 0:
            return self._first(features, y, 2 * start)
        depthwise, pointwise = self._separable[level - 1]
        reach = depthwise.height // 2
        rows_below = self._shape_after(features, level - 1)[0]
        count = _ROWS_AT_ONCE if is_last else _ROWS_AT_ONCE + 1  # 16 rows need 33 of the level below
        for top in range(start, stop, count):
            part = y[top - start : top - start + count]
            first_below = max(0, 2 * top - reach)
            stop_below = min(rows_below, 2 * (top + len(part)) - 1 + reach)
            below = self._strip(features, level - 1, first_below, stop_below)
            _pointwise(pointwise, depthwise(below, buffer("mixed", *part.shape), 2 * top - first_below), part)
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
        layer = functools.partial(layer_of, workers, may_be_coarse=True)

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
