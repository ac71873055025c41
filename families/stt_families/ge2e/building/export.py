"""Writes one step of the LSTM as a graph, and the layers before and after it as an asset."""

from collections.abc import Mapping

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from stt_families.building.onnx_builder import FLOAT
from stt_families.building.onnx_layers import Layers
from stt_families.ge2e.building.checkpoint import mel_filters, weights_of
from stt_families.ge2e.settings import LSTM_STEP, OUTER_LAYERS_FILE, ROWS, Ge2eSettings
from stt_workflows.plugin import Model, PassContext, save_onnx

Floats = NDArray[np.float32]


def export(model: Model[Ge2eSettings], context: PassContext, opset: int) -> Model:
    weights = weights_of(model)
    input_weight = weights["lstm.weight_ih_l0"]
    np.savez(
        context.asset(OUTER_LAYERS_FILE),
        mel_filters=mel_filters(input_weight.shape[1]),
        input_weight=_sigmoid_gates_first(input_weight).T.copy(),
        output_weight=weights["linear.weight"].T.copy(),
        output_bias=weights["linear.bias"],
    )
    graph = save_onnx(_step_graph(opset, weights, model.settings), context.output, LSTM_STEP)
    return model.changed(graphs=(graph,))


def _step_graph(opset: int, weights: Mapping[str, Floats], settings: Ge2eSettings) -> ir.Model:
    """The LSTM is written as its products, since quantisers pass over the LSTM operator."""
    g = Layers(LSTM_STEP, opset, weights)
    width = settings.width

    def part(value: ir.Value, first: int, stop: int) -> ir.Value:
        return g.op("Slice", value, [first * width], [stop * width], [1])

    below = g.input("input_gates", FLOAT, ROWS, 4 * width)
    for layer in range(settings.layers):
        hidden = g.input(f"hidden_{layer}", FLOAT, ROWS, width)
        cell = g.input(f"cell_{layer}", FLOAT, ROWS, width)
        bias = _sigmoid_gates_first(weights[f"lstm.bias_ih_l{layer}"] + weights[f"lstm.bias_hh_l{layer}"])
        recurrent = _sigmoid_gates_first(weights[f"lstm.weight_hh_l{layer}"])
        if layer == 0:
            gates = g.op("Add", g.affine(hidden, "lstm_0", recurrent, bias), below)
        else:
            weight = np.hstack([_sigmoid_gates_first(weights[f"lstm.weight_ih_l{layer}"]), recurrent])
            gates = g.affine(g.op("Concat", below, hidden, axis=1), f"lstm_{layer}", weight, bias)
        sigmoids = g.op("Sigmoid", part(gates, 0, 3))
        entering, kept, shown = (part(sigmoids, index, index + 1) for index in range(3))
        cell = g.op("Add", g.op("Mul", kept, cell), g.op("Mul", entering, g.op("Tanh", part(gates, 3, 4))))
        below = g.op("Mul", shown, g.op("Tanh", cell))
        g.output(f"new_cell_{layer}", cell, ROWS, width)
        g.output(f"new_hidden_{layer}", below, ROWS, width)
    return g.model()


def _sigmoid_gates_first(gates: Floats) -> Floats:
    """So that one operation serves all three."""
    entering, kept, candidate, shown = np.split(gates, 4)
    return np.concatenate([entering, kept, shown, candidate])
