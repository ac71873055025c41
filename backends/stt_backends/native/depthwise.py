"""The kernels' depthwise convolution, on NumPy arrays. Every size is checked here."""

import ctypes

from stt_backends.native import library
from stt_backends.native.library import Activation, require
from stt_backends.native.operations import Floats, address
from stt_backends.native.workers import Workers


class Depthwise:
    def __init__(self, workers: Workers, taps: Floats, bias: Floats, stride: int, activation: Activation) -> None:
        """`taps` is [height, width, channels]. The input has zeros all around it, for half of each."""
        self._workers = workers
        self._kept_alive = (taps, bias)
        self.stride = stride
        self.height, width, self.channels = taps.shape
        require(self.height % 2 and width % 2 and self.channels and stride > 0, "a convolution is unusual")
        arrays = (address(taps, *taps.shape), address(bias, self.channels))
        self._structure = library.Depthwise(*arrays, self.height, width, stride, self.channels, activation)

    def reduced(self, size: int) -> int:
        return -(-size // self.stride)

    def __call__(self, x: Floats, y: Floats, centre: int = 0) -> Floats:
        """Fills `y`, whose first row lies over the row `centre` of `x`. Both are [rows, columns, channels].

        Where `x` has one channel, all read it.
        """
        rows, columns, channels = x.shape
        source = address(x, rows, columns, 1 if channels == 1 else self.channels)
        target = address(y, len(y), self.reduced(columns), self.channels)
        self._structure.has_one_input = channels == 1
        call = self._workers.library.call
        pool = self._workers.awake()
        top = centre - self.height // 2
        call.depthwise(pool, ctypes.byref(self._structure), source, rows, columns, top, target, len(y))
        return y
