"""Silero's speech detector, as the graph that sherpa-onnx's VoiceActivityDetector loads."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx_ir as ir

from stt_families.building.onnx_builder import FLOAT, INT64
from stt_families.building.onnx_layers import Layers
from stt_workflows.plugin import silero_weights

_CONTEXT = 64  # samples before a frame that are read with it
_FFT_SIZE = 256
_HOP = 128
_STRIDES = (1, 2, 2, 1)
_WIDTH = 128


def detector_graph() -> ir.Model:
    """sherpa-onnx checks the names of the inputs and outputs, and their order."""
    weights = silero_weights()
    g = Layers("silero", 17, weights)
    samples = g.input("input", FLOAT, 1, "samples")
    state = g.input("state", FLOAT, 2, 1, _WIDTH)
    g.input("sr", INT64, 1)

    x = _magnitudes(g, g.op("Pad", samples, [0, 0, 0, _CONTEXT], mode="reflect"))
    for layer, stride in enumerate(_STRIDES, 1):
        x = g.op("Relu", g.convolution(x, f"conv{layer}", pads=[1, 1], strides=[stride]))
    hidden, cell = _lstm_step(g, g.op("Reshape", x, [1, _WIDTH]), state, weights)
    g.output("output", g.op("Sigmoid", g.linear(g.op("Relu", hidden), "final_conv")), 1, 1)
    both = g.op("Concat", hidden, cell, axis=0)
    g.output("stateN", g.op("Unsqueeze", both, [1]), 2, 1, _WIDTH)
    return g.model()


def _magnitudes(g: Layers, samples: ir.Value) -> ir.Value:
    """The spectra, as [1, bins, steps]."""
    bins = _FFT_SIZE // 2 + 1
    angles = 2 * np.pi * np.outer(np.arange(bins), np.arange(_FFT_SIZE)) / _FFT_SIZE
    basis = np.concatenate([np.cos(angles), np.sin(angles)]) * np.hanning(_FFT_SIZE + 1)[:-1]
    parts = g.op("Conv", g.op("Unsqueeze", samples, [1]), basis[:, None].astype(np.float32), strides=[_HOP])
    return g.op("ReduceL2", g.op("Reshape", parts, [1, 2, bins, -1]), axes=[1], keepdims=0)


def _lstm_step(g: Layers, x: ir.Value, state: ir.Value, weights: Mapping[str, Any]) -> tuple[ir.Value, ir.Value]:
    hidden = g.op("Gather", state, 0)
    cell = g.op("Gather", state, 1)
    from_input = g.affine(x, "ih", weights["lstm_cell.weight_ih"], weights["lstm_cell.bias_ih"])
    from_hidden = g.affine(hidden, "hh", weights["lstm_cell.weight_hh"], weights["lstm_cell.bias_hh"])
    gates = g.op("Add", from_input, from_hidden)

    def gate(index: int, activation: str) -> ir.Value:
        return g.op(activation, g.op("Slice", gates, [index * _WIDTH], [(index + 1) * _WIDTH], [1]))

    entering = g.op("Mul", gate(0, "Sigmoid"), gate(2, "Tanh"))
    cell = g.op("Add", g.op("Mul", gate(1, "Sigmoid"), cell), entering)
    return g.op("Mul", gate(3, "Sigmoid"), g.op("Tanh", cell)), cell
