"""The kernels' matrix product and attention, on NumPy arrays. Every size is checked here."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stt_backends.native import library
from stt_backends.native.library import Activation, Merge, require
from stt_backends.native.workers import Workers, aligned_empty

Floats = NDArray[np.float32]

_TILES_AT_ONCE = 4  # in packing, so that its copies stay small
_QUERIES_IN_A_TASK = 96
_MOST_GROUPS_PER_SCALE = 4


def address(array: NDArray[Any], *shape: int, dtype: type = np.float32) -> int:
    if array.shape != shape or array.dtype != dtype or not array.flags.c_contiguous:
        raise ValueError(f"the kernels need a contiguous {dtype.__name__}{shape}, not {array.dtype}{array.shape}")
    return int(array.ctypes.data)


class Norm:
    def __init__(self, gain: Floats, shift: Floats, epsilon: float) -> None:
        self.width = len(gain)
        self._arrays = (gain, shift)
        self.structure = library.Norm(address(gain, self.width), address(shift, self.width), epsilon)

    def apply(self, workers: Workers, x: Floats) -> None:
        arguments = (ctypes.byref(self.structure), address(x, len(x), self.width), *x.shape)
        workers.library.call.normalise_in_place(workers.awake(), *arguments)


class Table:
    """An embedding, which stays in INT8."""

    def __init__(self, integers: NDArray[np.int8], scales: Floats) -> None:
        self.integers = integers
        self.scales = scales
        entries, width = integers.shape
        self.structure = library.Table(address(integers, entries, width, dtype=np.int8), address(scales, entries))

    def __len__(self) -> int:
        return len(self.scales)

    def __getitem__(self, indices: Any) -> Floats:
        return np.asarray(self.integers[indices] * self.scales[indices, None])


class Layer:
    """A linear layer with its weights in the order that the kernels read them."""

    def __init__(
        self,
        workers: Workers,
        weights: NDArray[np.int8],
        scales: Floats,
        bias: Floats | None = None,
        *,
        norm: Norm | None = None,
        activation: Activation = Activation.LINEAR,
        merge: Merge = Merge.REPLACE,
        bits: int = 8,
        may_take_7_bits: bool = False,
        groups_per_scale: int = 1,
    ) -> None:
        """`weights` is [outputs, inputs]. With 2 `bits` they are 0 to 3, and stand for -1.5 to 1.5.

        `may_take_7_bits` allows that for the activations, on processors where it is quicker. Otherwise, up to four
        groups of them may share a scale. Both together would be too coarse.
        """
        self._workers = workers
        self.outputs, self.inputs = weights.shape
        require(0 < self.inputs <= workers.library.layout.most_inputs, f"a layer has {self.inputs} inputs")
        require(self.outputs and (norm is None or norm.width == self.inputs), "a layer does not fit its normalisation")
        takes_7_bits = may_take_7_bits and workers.library.layout.gains_from_7_bits
        tiles = _tiles(workers, weights, bits, 128 if takes_7_bits else workers.library.layout.weight_offset)
        if not 1 <= groups_per_scale <= _MOST_GROUPS_PER_SCALE:
            raise ValueError(f"{groups_per_scale} groups cannot share a scale")
        extra_groups = 0 if takes_7_bits else groups_per_scale - 1
        self._kept_alive = (tiles, scales, bias, norm)
        matrix = library.Matrix(
            *(tiles.ctypes.data, address(scales, self.outputs), None if bias is None else address(bias, self.outputs)),
            *(self.outputs, self.inputs, bits, activation, merge, None, takes_7_bits, extra_groups),
        )
        self.structure = library.Layer(norm.structure if norm else library.Norm(), matrix)

    def __call__(self, x: Floats, y: Floats, stride: int = 1) -> Floats:
        """Fills `y`. Where `x` has fewer channels than the layer has inputs, it is a convolution with this stride."""
        length, channels = x.shape
        rows = len(y)
        if self.inputs % channels or stride < 1 or (length - self.inputs // channels) // stride + 1 != rows:
            raise ValueError(f"a layer of {self.inputs} inputs cannot make {rows} rows of {x.shape}")
        source = address(x, length, channels)
        target = address(y, rows, self.outputs)
        pool = self._workers.awake()
        self._workers.library.call.linear(pool, ctypes.byref(self.structure), source, stride * channels, rows, target)
        return y

    def feed_forward(self, contract: "Layer", x: Floats) -> None:
        """This layer and then `contract`, whose result merges with `x`."""
        if (contract.inputs, contract.outputs) != (self.outputs, self.inputs) or contract.structure.norm.gain:
            raise ValueError("the two layers do not fit each other")
        layers = (ctypes.byref(each.structure) for each in (self, contract))
        rows = len(x)
        self._workers.library.call.feed_forward(self._workers.awake(), *layers, address(x, rows, self.inputs), rows)


def _tiles(workers: Workers, weights: NDArray[np.int8], bits: int, offset: int) -> NDArray[np.uint32]:
    outputs, inputs = weights.shape
    layout = workers.library.layout
    columns = layout.columns
    padded_inputs = math.ceil(inputs / layout.group) * layout.group
    steps = padded_inputs // 4  # an instruction takes four inputs at a time
    shape = (math.ceil(outputs / columns), steps * bits // 8, columns)
    tiles = workers.for_weights(4 * math.prod(shape)).view(np.uint32).reshape(shape)
    for first in range(0, len(tiles), _TILES_AT_ONCE):
        part = weights[first * columns : (first + _TILES_AT_ONCE) * columns]
        part = np.pad(part, [(0, -len(part) % columns), (0, 4 * steps - inputs)])
        fours: NDArray[Any] = np.ascontiguousarray(part).view(np.uint32).reshape(-1, columns, steps)
        if bits == 8:
            fours ^= np.uint32(0x01010101 * offset)
        else:
            fours = fours[..., 0::4] | fours[..., 1::4] << 2 | fours[..., 2::4] << 4 | fours[..., 3::4] << 6
        tiles[first : first + _TILES_AT_ONCE] = fours.transpose(0, 2, 1)
    return tiles


class Distances:
    """Relative attention's keys for each distance, as a layer for each head from a query to its scores."""

    def __init__(self, workers: Workers, table: Table, query_shifts: Floats) -> None:
        """`query_shifts` is [heads, head size], and is added to the queries that meet these keys."""
        self.count = len(table)
        self.heads = query_shifts.shape
        keys = table.integers.reshape(self.count, *self.heads).swapaxes(0, 1)
        self._layers = [
            Layer(workers, own, table.scales, np.einsum("dc,c->d", own, shift) * table.scales)
            for own, shift in zip(keys, query_shifts, strict=True)
        ]
        self.matrices = (library.Matrix * len(keys))(*(layer.structure.matrix for layer in self._layers))


class Memory:
    """The keys and values of some layers over one piece of audio, in INT8."""

    def __init__(self, workers: Workers, layers: int, heads: int, head_size: int, positions: int) -> None:
        layout = workers.library.layout
        if not (0 < positions <= layout.most_positions and 0 < head_size <= layout.most_head_size):
            raise ValueError(f"the kernels cannot attend to {positions} positions with heads of {head_size}")
        self._workers = workers
        self.positions = positions
        self._width = heads * head_size
        self.layout = (layers, heads, head_size)
        self._bytes = aligned_empty((layers, heads, workers.library.call.head_bytes(positions, head_size)), np.uint8)

    def fill(self, layer: int, projected: Floats) -> None:
        """Each row of `projected` ends with a position's keys and then its values."""
        stride = max(2 * self._width, projected.shape[-1])
        width = self._width
        keys = address(projected, self.positions, stride) + projected.itemsize * (stride - 2 * width)
        values = keys + projected.itemsize * width
        target = self._bytes[layer].ctypes.data
        call = self._workers.library.call
        pool = self._workers.awake()
        call.remember(pool, keys, values, stride, self.positions, *self.layout[1:], target)

    def span(self, key_bias: Floats, first: int, count: int) -> library.Span:
        """It holds only addresses: keep this object and `key_bias` while it is in use."""
        return library.Span(self._bytes.ctypes.data, address(key_bias, self.positions), self.positions, first, count)

    def attend(
        self, projected: Floats, key_bias: Floats, y: Floats, distances: Distances | None = None, same_position: int = 0
    ) -> Floats:
        """With the first layer. Each row of `projected` begins with a query.

        `same_position` is the one of `distances` for a key that is at the query's own position.
        """
        rows = len(y)
        stride = max(self._width, projected.shape[-1])
        if distances and not (
            distances.heads == self.layout[1:] and rows - 1 <= same_position <= distances.count - self.positions
        ):
            raise ValueError(f"{distances.count} distances do not fit {self.positions} positions, or these heads")
        starts = range(0, rows, _QUERIES_IN_A_TASK)
        spans = spans_array([self.span(key_bias, first, min(_QUERIES_IN_A_TASK, rows - first)) for first in starts])
        queries = address(projected, rows, stride)
        target = address(y, rows, self._width)
        call = self._workers.library.call
        pool = self._workers.awake()
        matrices = distances and distances.matrices
        call.attend(pool, queries, stride, spans, len(spans), *self.layout[1:], target, matrices, same_position)
        return y


def spans_array(spans: Sequence[library.Span]) -> "ctypes.Array[library.Span]":
    return (library.Span * len(spans))(*spans)
