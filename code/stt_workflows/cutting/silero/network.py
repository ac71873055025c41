"""Silero's network in NumPy, so that it runs beside any backend: a spectrum, four convolutions and an LSTM."""

import functools
from importlib.resources import files

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from stt_workflows.audio.samples import Samples
from stt_workflows.audio.spectra import spectra
from stt_workflows.blas import one_blas_thread

FRAME = 512  # samples: 32 ms
CONTEXT = 64  # samples before a frame that are read with it
WEIGHTS_FILE = files(__package__) / "weights.npz"

_WINDOW = np.hanning(257)[:256].astype(np.float32)
_HOP = 128
_STRIDES = (1, 2, 2, 1)
_WIDTH = 128
# A sigmoid is tanh(x / 2) / 2 + 1 / 2, so one tanh serves the three gates and the candidate between them.
_SLOPE = np.repeat(np.array([0.5, 0.5, 1, 0.5], np.float32), _WIDTH)
_OFFSET = 1 - _SLOPE
Floats = NDArray[np.float32]


class Silero:
    """Follows one recording. It is causal, so the answer does not depend on how the frames are grouped."""

    def __init__(self) -> None:
        self._hidden = np.zeros(_WIDTH, np.float32)
        self._cell = np.zeros(_WIDTH, np.float32)

    def probabilities(self, frames: Samples) -> Floats:
        """That each of [frames, CONTEXT + FRAME] holds speech."""
        weights = _weights()
        with one_blas_thread():
            padded = np.pad(frames, [(0, 0), (0, CONTEXT)], mode="reflect")
            states = np.abs(spectra(sliding_window_view(padded, len(_WINDOW), axis=1)[:, ::_HOP], _WINDOW))
            states = states.reshape(len(frames), -1)
            for matrix, bias in _convolutions():
                states = np.maximum(states @ matrix + bias, 0)
            bias = weights["lstm_cell.bias_ih"] + weights["lstm_cell.bias_hh"]
            hidden = self._lstm((states @ weights["lstm_cell.weight_ih"].T + bias) * _SLOPE)
            logits = np.maximum(hidden, 0) @ weights["final_conv.weight"].ravel() + weights["final_conv.bias"]
        return np.asarray(np.tanh(logits / 2) / 2 + 0.5)

    def _lstm(self, inputs: Floats) -> Floats:
        """From [frames, 4 gates * width] to [frames, width]. Its loop is most of the network's time."""
        recurrent = _weights()["lstm_cell.weight_hh"]
        outputs = np.empty((len(inputs), _WIDTH), np.float32)
        gates = np.empty(4 * _WIDTH, np.float32)
        hidden = self._hidden
        cell = self._cell
        input_gate, forget_gate, candidate, output_gate = gates.reshape(4, _WIDTH)  # views of `gates`
        for row, output in zip(inputs, outputs, strict=True):
            np.dot(hidden, recurrent, out=gates)
            gates += row
            np.tanh(gates, out=gates)
            gates *= _SLOPE
            gates += _OFFSET
            cell *= forget_gate
            cell += input_gate * candidate
            hidden = np.multiply(output_gate, np.tanh(cell), out=output)
        self._hidden = hidden
        return outputs


@functools.cache
def _convolutions() -> list[tuple[Floats, Floats]]:
    """A frame has so few steps that each convolution over them is quickest as one matrix, with its bias."""
    steps = (2 * CONTEXT + FRAME - len(_WINDOW)) // _HOP + 1
    layers = []
    for layer, stride in enumerate(_STRIDES, 1):
        kernel, bias = (_weights()[f"conv{layer}.{part}"] for part in ("weight", "bias"))  # [outputs, inputs, 3]
        starts = range(0, steps, stride)
        matrix = np.zeros((steps + 2, kernel.shape[1], len(starts), len(kernel)), np.float32)  # with a step of padding
        for index, start in enumerate(starts):
            matrix[start : start + 3, :, index] = kernel.T
        layers.append((matrix[1:-1].reshape(steps * kernel.shape[1], -1), np.tile(bias, len(starts))))
        steps = len(starts)
    return layers


def silero_weights() -> dict[str, Floats]:
    """By the names in its makers' checkpoint."""
    with WEIGHTS_FILE.open("rb") as file, np.load(file) as stored:
        return {name: stored[name].astype(np.float32) for name in stored.files}


@functools.cache
def _weights() -> dict[str, Floats]:
    weights = silero_weights()
    return weights | {"lstm_cell.weight_hh": np.ascontiguousarray(weights["lstm_cell.weight_hh"].T * _SLOPE)}
